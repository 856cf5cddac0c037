"""The processes in which a sweep has PyTorch's work done. This one does without PyTorch."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from table import Row

STEP_TIMEOUT = 120


def in_child(function: str, *arguments: Any) -> Any:
    import duel

    return getattr(duel, function)(*arguments)


class Children:
    """Processes for PyTorch's work, so that a kernel which ruins its context costs one problem."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"))

    def start(self, function: str, *arguments: Any) -> Any:
        try:
            return self._pool.submit(in_child, function, *arguments)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(in_child, function, *arguments)

    def stop(self) -> None:
        for process in list((self._pool._processes or {}).values()):
            process.kill()
        self._pool.shutdown(cancel_futures=True)


class Track:
    """A setting of PyTorch's. Each has its own process, as cuDNN keeps the first choice it made."""

    def __init__(self, name: str, device: str, with_compiler: bool) -> None:
        self.name, self.device, self.with_compiler = name, device, with_compiler
        self.entries: dict[str, dict[str, Any]] = {}
        self._start()

    def _start(self) -> None:
        self.measurer = Children(1)
        self.card = self.measurer.start("device_name", self.device)
        settings = self.device, self.with_compiler, self.name == "tf32"
        self.prepared = self.measurer.start("prepare", *settings)

    def traced(self, problem: str) -> Path:
        return Path(self.entries[problem]["traced_file"])

    def measure(self, problem: str, folder: Path, own_check: Path | None) -> Row:
        """`folder` has the export, and `own_check` is the problem's file."""
        arguments = self.traced(problem), folder, self.device
        try:
            timing = self.measurer.start("measure", *arguments, self.with_compiler)
            row: Row = timing.result(STEP_TIMEOUT)
            if own_check:
                passes = self.measurer.start("passes_own_check", own_check, *arguments)
                row["kernelbench_pass"] = "yes" if passes.result(STEP_TIMEOUT) else "no"
        except Exception as error:
            self.measurer.stop()
            self._start()
            self.prepared.result(STEP_TIMEOUT)  # It uses the device, so it is part of this turn.
            return {"verdict": f"failed: {type(error).__name__}: {error}"[:500]}
        return row
