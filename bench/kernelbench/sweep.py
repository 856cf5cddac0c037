#!/usr/bin/env python3
"""Searches KernelBench's problems, compares each exported module with its original, and times it
beside PyTorch eager and torch.compile. Run it again to go on from the rows that it has written."""

import argparse
import csv
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

sys.path.extend(str(Path(__file__).resolve().parents[2] / name) for name in ("bench", "python"))

from problems import chosen, find_problems, trace_all
from search import Landrace, argument_parser, device_tag, environment, write_json

Row = dict[str, Any]
COLUMNS = (
    "problem track verdict speedup eager_ms compile_ms landrace_ms search_s total_s evaluations "
    "stop_reason schedule"
)
TRACKS = {"default": [], "tf32": ["--tf32"]}
PRODUCT = re.compile(r"= (matmul|b?mm|addmm|linear|conv\w+|scaled_dot_product_attention)\(")
WARMING_PROCESSES = 6
STEP_TIMEOUT = 120


def in_child(function: str, *arguments: Any) -> Any:
    import duel  # This process does without PyTorch.

    return getattr(duel, function)(*arguments)


class Children:
    """Processes for PyTorch's work, so that a kernel which ruins its context costs one problem."""

    def __init__(self, count: int) -> None:
        self._pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))

    def start(self, function: str, *arguments: Any) -> Any:
        return self._pool.submit(in_child, function, *arguments)

    def stop(self) -> None:
        for process in list((self._pool._processes or {}).values()):
            process.kill()
        self._pool.shutdown(cancel_futures=True)


class Sweep:
    """The device does one thing at a time: a shard's searches, and then its measurements."""

    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options, self.work, self.start = options, work, time.monotonic()
        self.program = options.landrace.absolute()
        self.device = "cuda" if options.target == "cuda" else "cpu"
        self.start_measurer()
        self.environment = environment(self.program)

    def start_measurer(self) -> None:
        self.measurer = Children(1)
        self.card = self.measurer.start("device_name", self.device)
        self.prepared = self.measurer.start("prepare", self.device, not self.options.skip_compile)

    def log(self, text: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s  {text}", file=sys.stderr, flush=True)

    def trace(self, problems: dict[str, Path]) -> dict[str, Path]:
        entries = trace_all(
            self.program, problems, self.work / "traced", TRACKS[self.options.track]
        )
        if errors := [entry["error"] for entry in entries.values() if "error" in entry]:
            raise SystemExit("\n".join(errors))
        self.log(f"traced {len(entries)} problems")
        return {
            name: Path(entry["traced_file"])
            for name, entry in entries.items()
            if self.options.problems == "all" or not PRODUCT.search(entry["task"])
        }

    def search(self, shard: dict[str, Path], run: Path) -> dict[str, dict[str, Any]]:
        """Each problem's entry in the run's JSON. One problem's failure leaves the others'."""
        cold = ["--knowledge", "none", "--no-counters", "--no-sanitizer", "--no-peers"]
        settings = ["--target", self.options.target, "--budget", self.options.budget, *cold]
        command = [self.program, "run", *shard.values(), "--out", run, "--json", *settings]
        with run.with_suffix(".log").open("w") as log:
            report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, stderr=log).stdout)
        if "tasks" not in report:
            raise SystemExit(report["error"])
        self.environment["device"] = report["tasks"][0]["device"]
        return dict(zip(shard, report["tasks"], strict=True))

    def measure(self, traced: Path, run: Path, task: dict[str, Any]) -> Row:
        if not task["best"]:
            return {"verdict": f"no kernel: {task['error']}"}
        folder = self.work / "exported" / traced.stem
        folder.mkdir(parents=True)
        arguments = traced, folder, self.device, not self.options.skip_compile
        try:
            which = ["--task", task["folder"], "--format", "torch", "--out", folder / "exported.py"]
            Landrace(self.program, folder / "log").call("export", run, *which)
            row: Row = self.measurer.start("measure", *arguments).result(STEP_TIMEOUT)
        except Exception as error:
            self.measurer.stop()
            self.start_measurer()
            return {"verdict": f"failed: {type(error).__name__}: {error}"[:500]}
        return row | {"schedule": task["best"]["schedule"]}

    def run_shard(self, shard: dict[str, Path], run: Path) -> list[Row]:
        start = time.monotonic()
        tasks = self.search(shard, run)
        searching = sum(task["search_seconds"] for task in tasks.values())
        set_up = time.monotonic() - start - searching
        self.log(f"searched {len(shard)}: {searching:.1f} s, and {set_up:.1f} s around that")
        self.environment |= self.prepared.result(STEP_TIMEOUT)
        rows = []
        for name, task in tasks.items():
            start = time.monotonic()
            row = {"problem": name, "track": self.options.track} | self.measure(
                shard[name], run, task
            )
            row |= {key: task[key] for key in ("evaluations", "stop_reason")}
            row["search_s"] = task["search_seconds"]
            row["total_s"] = row["search_s"] + set_up / len(shard) + time.monotonic() - start
            rows.append({k: float(f"{x:.5g}") if type(x) is float else x for k, x in row.items()})
            self.log(" ".join(f"{key}={value}" for key, value in rows[-1].items()))
        return rows


def summarise(rows: list[Row], expected: int) -> dict[str, Any]:
    speedups = {row["problem"]: float(row["speedup"]) for row in rows if row.get("speedup")}
    return {
        "problems": expected,
        "measured": len(speedups),
        "failed": [row["problem"] for row in rows if row["verdict"] != "correct"],
        "geometric_mean": statistics.geometric_mean(speedups.values()) if speedups else None,
        "least": min(speedups.values(), default=None),
        "below_0.97": {name: speedup for name, speedup in speedups.items() if speedup < 0.97},
        "longest_search_s": max((float(row["search_s"]) for row in rows), default=None),
    }


class Table:
    """The results on disk, with a row for each problem and track."""

    def __init__(self, options: argparse.Namespace, tag: str) -> None:
        suite = "kernelbench" if options.problems == "all" else f"kernelbench-{options.problems}"
        self.file = options.out / f"{suite}-{tag}.csv"
        lines = self.file.read_text().splitlines(keepends=True) if self.file.exists() else []
        self.rows = {(row["problem"], row["track"]): row for row in csv.DictReader(lines)}

    def add(self, rows: list[Row]) -> None:
        self.rows |= {(row["problem"], row["track"]): row for row in rows}
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("w") as file:
            writer = csv.DictWriter(file, COLUMNS.split(), "", "ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.rows.values())

    def of(self, names: Any, track: str) -> list[Row]:
        return [self.rows[name, track] for name in names if (name, track) in self.rows]


def sweep(options: argparse.Namespace, work: Path) -> dict[str, Any]:
    problems = chosen(find_problems(options.kernelbench), options.only)
    if options.problems == "memory":
        problems = {name: file for name, file in problems.items() if name.startswith("level1/")}
    state, warmers = Sweep(options, work), Children(min(WARMING_PROCESSES, os.cpu_count() or 1))
    try:
        traced = state.trace(problems)
        table = Table(options, device_tag(state.card.result(STEP_TIMEOUT)))
        done = [row["problem"] for row in table.of(traced, options.track) if row["speedup"]]
        waiting = [name for name in traced if options.again or name not in done]
        warming = [] if options.skip_compile else waiting
        warmed = [warmers.start("warm", traced[name], state.device) for name in warming]
        for first in range(0, len(waiting), options.shard):
            if time.monotonic() - state.start > options.seconds:
                break
            shard = {name: traced[name] for name in waiting[first : first + options.shard]}
            table.add(state.run_shard(shard, work / f"run{first}"))
        for name, future in zip(warming, warmed, strict=True):
            if future.done() and future.exception():
                state.log(f"{name} was not warmed: {str(future.exception())[:300]}")
    finally:
        warmers.stop()
        state.measurer.stop()
    summary = summarise(table.of(traced, options.track), len(traced))
    if waiting:
        record = {"environment": state.environment, "budget": options.budget, "summary": summary}
        write_json(record, table.file.with_name(f"{table.file.stem}-{options.track}.json"))
    return summary


def main() -> int:
    parser = argument_parser(__doc__, budget="4.5s")
    parser.add_argument("kernelbench", type=Path, help="a checkout of KernelBench")
    parser.add_argument(
        "--problems",
        choices=["memory", "all"],
        default="memory",
        help="level 1's with no matmul, convolution or attention (default), or levels 1 and 2",
    )
    parser.add_argument("--only", metavar="level1/19,level1/23")
    parser.add_argument("--track", choices=list(TRACKS), default="default")
    parser.add_argument("--target", choices=["cuda", "opencl"], default="cuda")
    parser.add_argument("--shard", type=int, default=8, help="problems for each run (default 8)")
    parser.add_argument("--seconds", type=float, default=480, help="start no shard after these")
    parser.add_argument("--again", action="store_true", help="replace rows that are there")
    parser.add_argument("--skip-compile", action="store_true", help="time eager PyTorch alone")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="a new folder for runs and exports"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
        summary = sweep(options, (options.keep or Path(work)).absolute())
    print(json.dumps(summary, indent=2))
    return 1 if summary["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
