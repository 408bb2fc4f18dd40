"""The backend's URL and token, and the proxy that leads to it."""

import ipaddress
import os
import urllib.request

from yarl import URL

from iccoder_agent.errors import UsageError


def token_from_environment() -> str:
    return os.environ.get("ICCODER_TOKEN", "").strip()


def parse_backend_url(text: str) -> URL:
    if url := http_url(text):
        return url
    raise UsageError("--backend must be a URL such as https://backend.example.")


def proxy_for(url: URL) -> URL | None:
    """From the usual variables. aiohttp's own look-up also takes loopback traffic, and passwords from .netrc."""
    host = url.host or ""
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or _is_loopback(host) or urllib.request.proxy_bypass(host):
        return None
    parsed = http_url(proxy if "://" in proxy else f"http://{proxy}")
    # A bare / or # in a password would pass its first half off as the port. The value is not quoted, for the same risk.
    if parsed is None or "@" in str(parsed.relative()):
        raise UsageError(
            f"{url.scheme}_proxy must be a URL such as http://user:password@proxy.example:3128, "
            "with any / ? or # in the password percent-encoded."
        )
    return parsed


def http_url(text: str) -> URL | None:
    try:
        url = URL(text.strip())
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
