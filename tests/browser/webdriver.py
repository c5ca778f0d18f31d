"""Drives headless Chromium. Needs only chromedriver and Chromium on PATH."""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TAB, ENTER = "\ue004", "\ue007"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
]


class Browser:
    """The few WebDriver commands that the checks need."""

    def __init__(self, port: int, profile: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self.prefix = "/session"
        # Chromium will not start its own sandbox as root.
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        options: dict[str, Any] = {"args": flags}
        if shutil.which("chromium"):
            options["binary"] = shutil.which("chromium")
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
        self.prefix += "/" + self.send("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def send(self, path: str, method: str = "POST", **body: Any) -> Any:
        self.connection.request(method, self.prefix + path, json.dumps(body) if method == "POST" else None)
        response = self.connection.getresponse()
        value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def value(self, expression: str) -> Any:
        """Evaluates it after the events that are waiting, such as a `toggle`."""
        script = f"requestAnimationFrame(() => setTimeout(() => arguments[0]({expression})))"
        return self.send("/execute/async", script=script, args=[])

    def texts(self, selector: str) -> Any:
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => node.textContent)")

    def press(self, keys: str) -> None:
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.send("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def tab_to(self, selector: str) -> None:
        for _ in range(40):
            self.press(TAB)
            if self.value(f"document.activeElement.matches({json.dumps(selector)})"):
                return
        raise AssertionError(f"the keyboard cannot reach {selector}")

    def click(self, selector: str, text: str = "") -> None:
        """Clicks the first match that has `text`."""
        matches = f"[...document.querySelectorAll({json.dumps(selector)})]"
        found = self.value(f"{matches}.find((node) => node.textContent.includes({json.dumps(text)}))")
        assert found, f"no {selector} has {text!r}"
        self.send(f"/element/{next(iter(found.values()))}/click")

    def devtools(self, command: str, **parameters: Any) -> Any:
        return self.send("/goog/cdp/execute", cmd=command, params=parameters)

    def emulate(self, width: int, height: int, scheme: str) -> None:
        """Unlike a real window, an emulated one can be as narrow as a phone."""
        self.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.devtools(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False
        )

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.send("/screenshot", "GET")))


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            assert driver.stdout
            announcements = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            port = int(next(filter(None, announcements))[1])
            with tempfile.TemporaryDirectory() as profile:
                browser = Browser(port, profile)
                try:
                    yield browser
                finally:
                    browser.send("", "DELETE")
        finally:
            driver.terminate()
