"""An OpenAI-compatible server on a loopback port, which plays back scripted replies."""

import json
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-0123456789"
HANG, CUT = object(), object()  # Among a reply's deltas: wait for the client to leave; end the stream there.


@dataclass
class Refusal:
    status: int
    body: object = ""
    headers: tuple = ()


def says(text):
    return [{"content": piece} for piece in text.partition(" ")]


def calls(tool, arguments=None, index=0, **named):
    """In pieces, as real servers send them."""
    text = arguments if isinstance(arguments, str) else json.dumps(named)
    head = {"index": index, "id": f"call{index}", "type": "function", "function": {"name": tool, "arguments": ""}}
    pieces = [{"index": index, "function": {"arguments": text[at : at + 9]}} for at in range(0, len(text), 9)]
    return [{"tool_calls": [it]} for it in (head, *pieces)]


class ScriptedModel(ThreadingHTTPServer):
    """A reply is a list of deltas, a `Refusal`, or a function from the request to one. The last is repeated."""

    daemon_threads = True

    def __init__(self, *replies, tokens=None, certificate=None, served=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.tokens, self.served, self.requests = list(replies), tokens, served, []
        self.hanging, self.left = threading.Event(), threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}/v1"
        self.options = ["--model", "m", "--model-url", self.url]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def results(self, number=-1):
        return [it["content"] for it in self.requests[number]["messages"] if it["role"] == "tool"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._refuse(Refusal(200, {"data": self.server.served}) if self.server.served else Refusal(404))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"headers": dict(self.headers), "path": self.path})
        replies = self.server.replies
        reply = replies.pop(0) if replies[1:] else replies[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Refusal):
            return self._refuse(reply)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for delta in reply:
            if delta is HANG:
                self.server.hanging.set()
                self.rfile.read(1)
                return self.server.left.set()
            if delta is CUT:
                return None
            self._chunk(choices=[{"index": 0, "delta": delta}])
        self._chunk(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}])
        if self.server.tokens:
            self._chunk(choices=[], usage={"total_tokens": self.server.tokens})
        return self.wfile.write(b"data: [DONE]\n\n")

    def _chunk(self, **fields):
        self.wfile.write(f"data: {json.dumps(fields)}\n\n".encode())

    def _refuse(self, refusal):
        is_page = isinstance(refusal.body, str)
        self.send_response(refusal.status)
        for name, value in (
            ("Content-Type", "text/html" if is_page else "application/json"),
            ("retry-after-ms", "1"),
            *refusal.headers,
        ):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((refusal.body if is_page else json.dumps(refusal.body)).encode())

    def log_message(self, *_):
        pass
