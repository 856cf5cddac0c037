"""Coordinators and workers that run beside a benchmark."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def running(*command: str | Path, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def await_address(folder: Path, coordinator: "subprocess.Popen[str]") -> str:
    while not (file := folder / ".coordinator/address").exists():
        if coordinator.poll() is not None:
            raise RuntimeError(f"the coordinator exited with {coordinator.returncode}")
        time.sleep(0.02)
    return file.read_text().split()[0]
