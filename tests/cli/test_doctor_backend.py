import http.server
import os
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager

import pytest

from iccoder_agent.backend import client
from iccoder_agent.cli.doctor_backend import check_backend
from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.workspace.settings import Limits


@contextmanager
def serving(status, tls=None):
    """The server's URL, and the path and the login of each request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["Authorization"]))
            self.send_error(status)

    seen = []
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


@pytest.mark.parametrize(("status", "finding"), [(405, "ok"), (404, "ok"), (403, "warning")])
def test_it_asks_the_dialog_route_with_the_token_and_starts_no_turn(monkeypatch, status, finding):
    monkeypatch.setenv("ICCODER_TOKEN", "s3cret")
    with serving(status) as (url, seen):
        assert check_backend(url, Limits())[0] == finding
    assert seen == [(client.DIALOG, "Bearer s3cret")]


@pytest.mark.parametrize(("status", "advice"), [(401, "ICCODER_TOKEN"), (308, "redirects"), (502, "later")])
def test_an_answer_that_would_end_a_turn_is_a_problem(status, advice):
    with serving(status) as (url, _), pytest.raises(EnvironmentFault, match=advice):
        check_backend(url, Limits())


def test_a_port_that_never_answers_is_not_ok(monkeypatch):
    monkeypatch.setattr(client, "_PROBE_SECONDS", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        status, detail = check_backend(f"http://127.0.0.1:{silent.getsockname()[1]}", Limits())
    assert status == "warning" and "no answer" in detail


def test_a_certificate_must_be_trusted(project, tmp_path):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=tmp_path, capture_output=True, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with serving(405, tls) as (url, _):
        with pytest.raises(EnvironmentFault, match=r"certificate.*SSL_CERT_FILE"):
            check_backend(url, Limits())
        trusting = project.run("doctor", "--backend", url, env=os.environ | {"SSL_CERT_FILE": str(tmp_path / "cert")})
    assert f"{url} answers" in trusting.stdout
