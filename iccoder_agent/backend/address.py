"""The backend's URL, and the proxy that leads to it."""

import ipaddress
import urllib.request

from yarl import URL

from iccoder_agent.errors import UsageError


def parse_backend_url(text: str) -> URL:
    try:
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    except ValueError:
        pass
    raise UsageError("--backend must be a URL such as https://backend.example.")


def proxy_for(url: URL) -> str | None:
    """From the usual variables. aiohttp's own look-up also takes loopback traffic, and passwords from .netrc."""
    host = url.host or ""
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or _is_loopback(host) or urllib.request.proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
