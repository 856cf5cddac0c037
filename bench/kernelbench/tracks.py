"""The processes in which a sweep has PyTorch's work done. This one does without PyTorch."""

import fcntl
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from processes import in_child
from table import Row

STEP_TIMEOUT = 120


class Children:
    """Processes for PyTorch's work, so that a kernel which ruins its context costs one problem."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"))

    def start(self, function: str, *arguments: Any) -> Any:
        try:
            return self._pool.submit(in_child, "duel", function, *arguments)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(in_child, "duel", function, *arguments)

    def stop(self) -> None:
        for process in list((self._pool._processes or {}).values()):
            process.kill()
        self._pool.shutdown(cancel_futures=True)


class Track:
    """A setting of PyTorch's. Each has its own process, as cuDNN keeps the first choice it made."""

    def __init__(self, name: str, device: str, with_compiler: bool, turns: Path) -> None:
        self.name, self.device, self.with_compiler = name, device, with_compiler
        self.entries: dict[str, dict[str, Any]] = {}
        self._turns, self._one_problem = turns, threading.Lock()
        self._start()

    def _start(self) -> None:
        self.measurer = Children(1)
        self.card = self.measurer.start("device_name", self.device)
        settings = self.device, self.with_compiler, self.name == "tf32"
        self.prepared = self.measurer.start("prepare", *settings)

    def traced(self, problem: str) -> Path:
        return Path(self.entries[problem]["traced_file"])

    def measure(self, problem: str, folder: Path, own_check: bool) -> Row:
        """`folder` has the export. It waits for a turn, and `measuring_s` is that turn's length."""
        arguments = self.traced(problem), folder, self.device, self.with_compiler
        with self._one_problem, self._turns.open("a") as turn:
            try:
                try:
                    undone = self.measurer.start("rehearse", *arguments).result(STEP_TIMEOUT)
                finally:  # A new measurer, too, uses the device.
                    fcntl.flock(turn, fcntl.LOCK_EX)
                start = time.monotonic()
                timing = self.measurer.start("measure", *arguments, own_check)
                row: Row = timing.result(STEP_TIMEOUT)
            except Exception as error:
                self.measurer.stop()
                self._start()
                self.prepared.result(STEP_TIMEOUT)
                return {"verdict": f"failed: {type(error).__name__}: {error}"[:500]}
            row["measuring_s"] = time.monotonic() - start
        return row | ({"not_rehearsed": undone[:300]} if undone else {})
