#!/usr/bin/env python3
"""Searches each task of configs/tasks/, then sets its exported winner against PyTorch eager,
torch.compile and the copy bandwidth. Needs an NVIDIA GPU, nvcc, PyTorch and PyYAML."""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import contest
import scoreboard
from exported import nvcc_command
from scoreboard import Row
from search import ROOT, Landrace, argument_parser, device_tag, environment, write_json

TASK_FILES = {file.stem: file for file in sorted((ROOT / "configs/tasks").glob("*.yaml"))}
MAX_WARMING_PROCESSES = 10  # Each holds a task's tensors on the device.


def log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Children:
    """Processes for PyTorch's work, so that a kernel which ruins its context costs one task."""

    def __init__(self, count: int) -> None:
        self.pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))

    def stop(self) -> None:
        """Returns once they have left the device, even if one hangs."""
        processes = list((self.pool._processes or {}).values())
        for process in processes:
            process.kill()
        self.pool.shutdown()


@dataclass
class Entry:
    """A task between its search and its measurement."""

    row: Row
    nvcc: subprocess.Popen[str] | None = None


class Sweep:
    """The device does one thing at a time. nvcc compiles each winner during the next search."""

    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options = options
        self.work = work
        self.kept = work / "kept"  # What goes into the archive.
        self.kept.mkdir()
        self.measurer = Children(1)
        self.rows: list[Row] = []
        self.environment = environment(options.landrace)
        self.start = time.monotonic()

    def run(self, names: list[str]) -> None:
        preparing = self.measurer.pool.submit(contest.prepare, not self.options.skip_pytorch)
        if not self.options.skip_pytorch:
            self.warm_caches(names)
        self.environment |= preparing.result(self.options.timeout)
        log(f"Ready after {time.monotonic() - self.start:.0f} s")

        previous = None
        for name in names:
            entry = Entry({"task": name})
            self.attempt(self.search, entry)
            if previous is not None:
                self.finish(previous)
            previous = entry
        if previous is not None:
            self.finish(previous)

    def warm_caches(self, names: list[str]) -> None:
        children = Children(min(len(names), MAX_WARMING_PROCESSES, os.cpu_count() or 1))
        futures = {name: children.pool.submit(contest.warm, TASK_FILES[name]) for name in names}
        wait(futures.values(), self.options.timeout)
        for name, future in futures.items():
            if problem := future.exception() if future.done() else "out of time":
                log(f"{name}: torch.compile was not warmed: {str(problem)[:300]}")
        children.stop()

    def attempt(self, step: Callable[[Entry], None], entry: Entry) -> None:
        try:
            step(entry)
        except Exception as error:
            entry.row["failure"] = f"{type(error).__name__}: {error}"

    def files(self, entry: Entry) -> tuple[Path, Path, Path]:
        """The task file, the export and its library."""
        name = entry.row["task"]
        return TASK_FILES[name], self.kept / f"{name}.export.cu", self.work / f"{name}.so"

    def search(self, entry: Entry) -> None:
        name = entry.row["task"]
        task_file, source, library = self.files(entry)
        folder = self.work / name
        landrace = Landrace(self.options.landrace, self.kept / f"{name}.log", self.options.timeout)
        options = ["--target", "cuda", "--budget", self.options.budget, "--candidates"]
        task = landrace.search(task_file, folder, *options)
        if task["best"]["constant_task"]:
            raise RuntimeError("the task is constant, and belongs in no average")
        (self.kept / f"{name}.json").write_text(json.dumps(task))
        shutil.copy(task["best"]["file"], self.kept / f"{name}.cu")
        copied = "compulsory_bytes evaluations cells search_seconds wall_seconds stop_reason"
        entry.row |= {column: task[column] for column in copied.split()} | {
            "reported_ms": task["best"]["ms"],
            "schedule": task["best"]["schedule"],
            "landrace_copy_bytes_per_second": task["ceilings"]["copy_bytes_per_second"],
        }
        landrace.call("export", folder, "--format", "cuda", "--out", source)
        entry.nvcc = subprocess.Popen(
            nvcc_command(source, library), stderr=subprocess.PIPE, text=True
        )

    def measure(self, entry: Entry) -> None:
        assert entry.nvcc is not None
        _, messages = entry.nvcc.communicate()
        if entry.nvcc.returncode != 0:
            raise RuntimeError(f"nvcc failed: {messages}")
        try:
            figures = self.measurer.pool.submit(
                contest.measure, *self.files(entry), not self.options.skip_pytorch
            ).result(self.options.timeout)
        except Exception:
            self.measurer.stop()
            self.measurer = Children(1)
            raise
        entry.row = scoreboard.with_ratios(entry.row | figures)

    def finish(self, entry: Entry) -> None:
        if "failure" not in entry.row:
            self.attempt(self.measure, entry)
        self.rows.append(entry.row)
        self.save()
        log(f"{time.monotonic() - self.start:4.0f} s  {scoreboard.format_row(entry.row)[:76]}")

    def summary(self) -> dict[str, Any]:
        return scoreboard.summarise(self.rows, list(TASK_FILES))

    def save(self) -> None:
        stem = self.options.out / f"memory-bound-{device_tag(self.environment['device'])}"
        record = {
            "environment": self.environment,
            "budget": self.options.budget,
            "wall_seconds": round(time.monotonic() - self.start),
            "summary": self.summary(),
        }
        write_json(record, stem.with_suffix(".json"))
        scoreboard.write_csv(self.rows, stem.with_suffix(".csv"))
        with tarfile.open(stem.with_suffix(".tar.gz"), "w:gz", compresslevel=1) as archive:
            archive.add(self.kept, stem.name)


def main() -> int:
    parser = argument_parser(__doc__, budget="10s")
    parser.add_argument("--only", metavar="A,B", help="these tasks, in this order")
    parser.add_argument(
        "--skip-pytorch", action="store_true", help="check against PyTorch, but do not time it"
    )
    parser.add_argument(
        "--timeout", type=float, default=90, help="seconds for a search or other step (default 90)"
    )
    options = parser.parse_args()
    names = list(dict.fromkeys(options.only.split(",") if options.only else TASK_FILES))
    if unknown := [name for name in names if name not in TASK_FILES]:
        parser.error(f"no such task: {', '.join(unknown)}; there are {', '.join(TASK_FILES)}")
    for program in (options.landrace.absolute(), "nvcc"):
        if shutil.which(program) is None:
            parser.error(f"{program} was not found")

    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
        sweep = Sweep(options, Path(work))
        try:
            sweep.run(names)
        finally:
            sweep.measurer.stop()
    summary = sweep.summary()
    print(scoreboard.HEADING, *map(scoreboard.format_row, sweep.rows), sep="\n")
    print(scoreboard.format_summary(summary))
    return 1 if summary["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
