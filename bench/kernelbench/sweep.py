#!/usr/bin/env python3
"""Searches KernelBench's problems, compares each exported module with its original, and times it
beside PyTorch eager and torch.compile. Run it again to go on from the rows that it has written."""

import argparse
import json
import multiprocessing
import os
import re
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
from table import DEVELOPMENT, Row, Table, speedup_of, summarise, summarise_level

TRACKS = {"default": [], "tf32": ["--tf32"]}
# A task is of the first class whose operators it has, and is otherwise bound by memory.
CLASSES = {
    "attention": re.compile(r"= scaled_dot_product_attention\("),
    "convolution": re.compile(r"= conv\w+\("),
    "matmul": re.compile(r"= (matmul|b?mm|addmm|linear)\("),
}
WARMING_PROCESSES = 6
STEP_TIMEOUT = 120


def class_of(task: str) -> str:
    return next((name for name, operators in CLASSES.items() if operators.search(task)), "memory")


def describe_kernel(best: dict[str, Any]) -> Row:
    engines = sorted(set(re.findall(r"(?:product|attention) by (\w+)", best["schedule"])))
    genome = best.get("genome") or {}
    collapsed = any(gene.endswith(".sum") and genome[gene] == "early" for gene in genome)
    return {
        "schedule": best["schedule"],
        "engine": "+".join(engines) or "threads",
        "collapsed": "yes" if collapsed else "no",
    }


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
        self.files: dict[str, Path] = {}
        self.classes: dict[str, str] = {}
        self.start_measurer()
        self.environment = environment(self.program)

    def start_measurer(self) -> None:
        self.measurer = Children(1)
        self.card = self.measurer.start("device_name", self.device)
        settings = not self.options.skip_compile, self.options.track == "tf32"
        self.prepared = self.measurer.start("prepare", self.device, *settings)

    def log(self, text: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s  {text}", file=sys.stderr, flush=True)

    def trace(self, problems: dict[str, Path]) -> dict[str, Path]:
        entries = trace_all(
            self.program, problems, self.work / "traced", TRACKS[self.options.track]
        )
        if errors := [entry["error"] for entry in entries.values() if "error" in entry]:
            raise SystemExit("\n".join(errors))
        self.log(f"traced {len(entries)} problems")
        self.files = problems
        self.classes = {name: class_of(entry["task"]) for name, entry in entries.items()}
        return {
            name: Path(entry["traced_file"])
            for name, entry in entries.items()
            if self.options.problems == "all" or self.classes[name] == "memory"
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

    def measure(self, name: str, traced: Path, run: Path, task: dict[str, Any]) -> Row:
        if not task["best"]:
            return {"verdict": f"no kernel: {task['error']}"}
        folder = self.work / "exported" / traced.stem
        folder.mkdir(parents=True)
        arguments = traced, folder, self.device, not self.options.skip_compile
        try:
            which = ["--task", task["folder"], "--format", "torch", "--out", folder / "exported.py"]
            Landrace(self.program, folder / "log").call("export", run, *which)
            row: Row = self.measurer.start("measure", *arguments).result(STEP_TIMEOUT)
            if self.options.problems == "all":
                own = self.files[name], traced, folder, self.device
                passes = self.measurer.start("passes_own_check", *own).result(STEP_TIMEOUT)
                row["kernelbench_pass"] = "yes" if passes else "no"
        except Exception as error:
            self.measurer.stop()
            self.start_measurer()
            return {"verdict": f"failed: {type(error).__name__}: {error}"[:500]}
        return row | describe_kernel(task["best"])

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
            row = {"problem": name, "track": self.options.track, "class": self.classes[name]}
            row |= {"collapsed": "no"} | self.measure(name, shard[name], run, task)
            row |= {key: task[key] for key in ("evaluations", "stop_reason")}
            row["search_s"] = task["search_seconds"]
            row["total_s"] = row["search_s"] + set_up / len(shard) + time.monotonic() - start
            rows.append({k: float(f"{x:.5g}") if type(x) is float else x for k, x in row.items()})
            self.log(" ".join(f"{key}={value}" for key, value in rows[-1].items()))
        return rows


def sweep(options: argparse.Namespace, work: Path) -> dict[str, Any]:
    only = ",".join(sorted(DEVELOPMENT)) if options.only == "development" else options.only
    problems = chosen(find_problems(options.kernelbench), only)
    if options.problems == "memory":
        problems = {name: file for name, file in problems.items() if name.startswith("level1/")}
    state, warmers = Sweep(options, work), Children(min(WARMING_PROCESSES, os.cpu_count() or 1))
    try:
        traced = state.trace(problems)
        table = Table(options.out, options.problems, device_tag(state.card.result(STEP_TIMEOUT)))
        done = [row["problem"] for row in table.of(traced, options.track) if speedup_of(row)]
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
    for level in ("level1", "level2") if options.problems == "all" else ():
        names = [name for name in traced if name.startswith(level)]
        summary[level] = summarise_level(table.of(names, options.track))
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
    parser.add_argument("--only", metavar="level1/19,level1/23", help="or `development`")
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
