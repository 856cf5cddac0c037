"""Follows a page of the manual in a folder of its own, with no GPU.

A command runs as it is written, but for these changes:

- It is shrunk. A search gets four more evaluations than it has, and waits 0.2 s for a model. On a
  real device it gets one more, and no dim is over 32.
- A kernel file is evaluated on the OpenCL device, with a `.cu` file's `.cl` twin in its place.
  Other searches get stand-in workers, which make up a CUDA card and its times.
- `serve` listens on a free port of loopback, and `--connect` gets that address.
"""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import yaml
from landrace_processes import BIN, LANDRACE, read_until

SEARCHES = ("run", "resume", "tune", "submit")
LARGEST_DIM = 32
HANG_SECONDS = 240


def value_of(flag, words):
    return words[words.index(flag) + 1] if flag in words else None


def with_value(flag, value, words):
    if flag not in words:
        return [*words, flag, str(value)]
    at = words.index(flag) + 1
    return [*words[:at], str(value), *words[at + 1 :]]


def twin_of(word):
    return re.sub(r"\.cu$", ".cl", word)


class Reader(ExitStack):
    """Ends every process that it started when it is closed."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.address = None  # Of the page's own `serve`.
        theirs = re.compile(r"OPENAI_|ANTHROPIC_|LANDRACE_EMBEDDER")
        self.environment = {k: v for k, v in os.environ.items() if not theirs.match(k)}
        self.environment |= {"XDG_DATA_HOME": str(folder / "data"), "LANDRACE_STARTER": ""}
        self.environment.setdefault("LANDRACE_PYTHON", sys.executable)

    def start(self, *command):
        """Its standard output and errors are one pipe."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen(command, cwd=self.folder, env=self.environment, **pipes)
        self.enter_context(process)
        watchdog = threading.Timer(HANG_SECONDS, process.kill)
        watchdog.start()
        self.callback(watchdog.cancel)
        self.callback(process.wait)
        self.callback(process.send_signal, signal.SIGTERM)
        return process

    def start_stand_ins(self, address, *flags):
        program = BIN / "stand_in_workers"
        return self.start(program, "--connect", address, "--seconds-each", "0.001", *flags)

    def ask(self, *words):
        process = subprocess.run(
            [LANDRACE, *words, "--json"],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
        )
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    def call(self, words):
        """The exit status and all that it printed. Stand-ins come if it listens for workers."""
        process = self.start(LANDRACE, *words)
        said, stand_ins = "", None
        for line in process.stdout:
            said += line
            if line.startswith("listening on "):
                stand_ins = self.start_stand_ins(line.split()[2])
        if stand_ins:
            stand_ins.kill()
        return process.wait(), said

    def leave_running(self, words, ready):
        """What it has printed, up to the line that has `ready`."""
        return read_until(self.start(LANDRACE, *words), ready)

    def uses_device(self, words):
        if words[0] == "resume":
            return any((self.folder / words[1]).glob("*/best.cl"))
        return words[0] in ("check", "add", "tune") and "--replay" not in words

    def small_dims(self, words):
        for file in (word for word in words if word.endswith(".yaml")):
            for dim, size in yaml.safe_load((self.folder / file).read_text())["dims"].items():
                if isinstance(size, int) and size > LARGEST_DIM:
                    yield from ("--set", f"{dim}={LARGEST_DIM}")

    def adapted(self, words):
        more = 1 if self.uses_device(words) else 4
        if self.uses_device(words):
            words = [*map(twin_of, words), *self.small_dims(words)]
        elif words[0] in ("run", "resume"):
            words = with_value("--local-workers", 0, words)
        if words[0] in SEARCHES:
            tasks = self.ask("show", words[1])["tasks"] if words[0] == "resume" else []
            done = max((task["evaluations"] for task in tasks), default=0)
            words = with_value("--evals", done + more, words)
        if words[0] == "worker":
            words = with_value("--target", "opencl", words)
        if value_of("--llm", words):
            words = with_value("--llm-patience", "0.2s", words)
        changes = {"--tune": more, "--listen": "127.0.0.1:0", "--connect": self.address}
        for flag, value in changes.items():
            if flag in words:
                assert value, "--connect needs a `serve --listen` earlier on the page"
                words = with_value(flag, value, words)
        return words
