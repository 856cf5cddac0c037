"""The processes that run beside a benchmark: coordinators, workers and PyTorch's."""

import importlib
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


def in_child(module: str, function: str, *arguments: Any) -> Any:
    """For a pool's process. Only that imports the module, and PyTorch with it."""
    try:
        return getattr(importlib.import_module(module), function)(*arguments)
    except Exception as error:
        # One that cannot be pickled, such as an export's or Dynamo's, would lose its message.
        raise RuntimeError(f"{type(error).__name__}: {error}") from None


def await_address(folder: Path, coordinator: "subprocess.Popen[str]") -> str:
    while not (file := folder / ".coordinator/address").exists():
        if coordinator.poll() is not None:
            raise RuntimeError(f"the coordinator exited with {coordinator.returncode}")
        time.sleep(0.02)
    return file.read_text().split()[0]
