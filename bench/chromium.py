"""Drives one headless Chromium through its DevTools pipe."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from select import select
from typing import Any

PATIENCE_SECONDS = 30
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # It has none as root, or in most containers.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-first-run",
    "--disable-extensions",
    # It reaches loopback and nothing else.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def find_chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


class Tab:
    def __init__(self, commands: int, answers: int) -> None:
        self.complaints: list[str] = []  # Exceptions, and errors in the console.
        self.requests: list[str] = []
        self._commands, self._answers = commands, answers
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1366, 768)

    def call(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (message := self._read()).get("id") != self._last_id:
            self._note(message.get("method"), message.get("params"))
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']['message']}")
        return message["result"]

    def _read(self) -> Any:
        while b"\0" not in self._unread:
            if not select([self._answers], [], [], PATIENCE_SECONDS)[0]:
                raise TimeoutError("Chromium does not answer")
            if not (more := os.read(self._answers, 1 << 20)):
                raise EOFError("Chromium has ended")
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def _note(self, event: str | None, params: Any) -> None:
        if event == "Runtime.exceptionThrown":
            self.complaints.append(json.dumps(params["exceptionDetails"]))
        elif event == "Log.entryAdded" and params["entry"]["level"] == "error":
            self.complaints.append(params["entry"]["text"])
        elif event == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])

    def value(self, expression: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def wait_for(self, condition: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.value(f"Boolean({condition})"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{condition}, with:\n{self.value('document.body.innerText')}")
            time.sleep(0.01)

    def settle(self) -> None:
        """Waits until the dashboard's page has drawn all that its address asks for."""
        self.wait_for("document.body?.ariaBusy === 'false'")
        self.value("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")

    def leave(self) -> None:
        self.value("document.body.ariaBusy = 'true'")
        self.call("Page.navigate", url="about:blank")
        self.wait_for("location.href === 'about:blank' && document.body")

    def open(self, url: str) -> None:
        self.leave()
        self.call("Page.navigate", url=url)
        self.settle()

    def go(self, fragment: str) -> None:
        self.value(f"""new Promise((changed) => {{
            addEventListener('hashchange', () => changed(), {{once: true}});
            location.hash = {json.dumps(fragment)};
        }})""")
        self.settle()

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def prefer(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])


@contextmanager
def chromium_tab() -> Iterator[Tab]:
    program = find_chromium()
    if program is None:
        raise FileNotFoundError("chromium is not installed")
    (its_input, commands), (answers, its_output) = os.pipe(), os.pipe()
    with tempfile.TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True) as profile:
        # It reads descriptor 3, and writes 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command = [*shell, program, *FLAGS, f"--user-data-dir={profile}"]
        with subprocess.Popen(command, stdin=its_input, stdout=its_output) as process:
            os.close(its_input)
            os.close(its_output)
            try:
                yield Tab(commands, answers)
            finally:
                os.close(commands)
                os.close(answers)
                process.terminate()
