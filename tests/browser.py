"""Headless Chromium, driven over its debugging pipe, so that clicks and keys are real input."""

import base64
import json
import os
import select
import shutil
import subprocess

_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --remote-debugging-pipe"""


class Browser:
    def __init__(self, profile):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "Chromium is not on PATH; install it."
        flags = [*_FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        self._process = subprocess.Popen(  # It reads descriptor 3 and writes 4.
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
        )  # fmt: skip
        self._unread, self._session, self.events = b"", {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Log", "Runtime", "Network"):
            self.send(f"{domain}.enable")

    def close(self):
        self._process.communicate(timeout=60)  # It exits when the pipe closes.

    def send(self, method, **params):
        self._process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": params, **self._session}).encode() + b"\0"
        )
        while "id" not in (message := self._receive()):
            pass
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 120)[0], "Chromium does not answer."
            data = self._process.stdout.read(1 << 20)
            assert data, "Chromium has exited."
            self._unread += data
        raw, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(raw))
        return self.events[-1]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, scheme="light", width=1300):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=1000, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def ask(self, selector, expression="it.innerText"):
        """The expression's value for each matching element."""
        code = f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})"
        return self.send("Runtime.evaluate", expression=code, returnByValue=True)["result"]["value"]

    def click(self, selector):
        (box,) = self.ask(selector, "(it.scrollIntoView({block: 'center'}), it.getBoundingClientRect().toJSON())")
        for kind in ("mousePressed", "mouseReleased"):
            self.send(
                "Input.dispatchMouseEvent", type=kind, x=box["x"] + 9, y=box["y"] + 9, button="left", clickCount=1
            )

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=kind, key=key)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))

    def complaints(self):
        """Script errors, and whatever the page's policy blocked."""
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")
