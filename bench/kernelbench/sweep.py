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
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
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
# Checking one kernel of the largest products takes seconds, so these are limited by a count too.
PRODUCT_BUDGET = "9.5s"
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
            return {"verdict": f"failed: {type(error).__name__}: {error}"[:500]}
        return row


class Sweep:
    """The device does one thing at a time: a shard's searches, and then its measurements."""

    def __init__(self, options: argparse.Namespace, work: Path, files: dict[str, Path]) -> None:
        self.options, self.work, self.files, self.start = options, work, files, time.monotonic()
        self.program = options.landrace.absolute()
        self.device = "cuda" if options.target == "cuda" else "cpu"
        names = list(TRACKS) if options.track == "both" else [options.track]
        self.tracks = [Track(name, self.device, not options.skip_compile) for name in names]
        self.classes: dict[str, str] = {}
        self.environment = environment(self.program)

    def log(self, text: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s  {text}", file=sys.stderr, flush=True)

    def trace(self) -> list[str]:
        """Gives the problems of the suite."""

        def trace_one(track: Track) -> None:
            folder = self.work / "traced" / track.name
            track.entries = trace_all(self.program, self.files, folder, TRACKS[track.name])
            if errors := [entry["error"] for entry in track.entries.values() if "error" in entry]:
                raise SystemExit("\n".join(errors))

        with ThreadPoolExecutor() as pool:
            list(pool.map(trace_one, self.tracks))
        self.log(f"traced {len(self.files)} problems")
        self.classes = {name: class_of(x["task"]) for name, x in self.tracks[0].entries.items()}
        return [
            name for name, each in self.classes.items() if self.options.problems in ("all", each)
        ]

    def shards(self, problems: list[str]) -> Iterator[list[str]]:
        """Those of development first, and the others mixed, so that any part is a fair sample."""
        waiting = sorted(
            problems, key=lambda x: (x.split("_")[0] not in DEVELOPMENT, zlib.crc32(x.encode()))
        )
        while waiting:
            memory = self.classes[waiting[0]] == "memory"
            shard = [x for x in waiting if (self.classes[x] == "memory") == memory][
                : self.options.shard
            ]
            waiting = [name for name in waiting if name not in shard]
            yield shard

    def search(self, track: Track, shard: list[str], run: Path) -> dict[str, Row]:
        """What each problem's search gave, with its export. One's failure leaves the others'."""
        start = time.monotonic()
        limits = ["--budget", self.options.budget]
        if self.classes[shard[0]] != "memory":
            limits = ["--budget", PRODUCT_BUDGET, "--evals", str(self.options.product_evals)]
        cold = ["--knowledge", "none", "--no-counters", "--no-sanitizer", "--no-peers"]
        settings = ["--out", run, "--json", "--target", self.options.target, *limits, *cold]
        command = [self.program, "run", *map(track.traced, shard), *settings]
        with run.with_suffix(".log").open("w") as log:
            report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, stderr=log).stdout)
        if "tasks" not in report:
            raise SystemExit(report["error"])
        self.environment["device"] = report["tasks"][0]["device"]
        rows = {
            name: self.export(run, task) for name, task in zip(shard, report["tasks"], strict=True)
        }
        searching = sum(row["search_s"] for row in rows.values())
        set_up = time.monotonic() - start - searching
        self.log(f"searched {len(shard)}: {searching:.1f} s, and {set_up:.1f} s around that")
        return {
            name: row | {"total_s": row["search_s"] + set_up / len(shard)}
            for name, row in rows.items()
        }

    def export(self, run: Path, task: dict[str, Any]) -> Row:
        row = {key: task[key] for key in ("evaluations", "stop_reason")}
        row |= {"search_s": task["search_seconds"], "collapsed": "no"}
        if not task["best"]:
            return row | {"verdict": f"no kernel: {task['error']}"}
        folder = self.work / "exported" / run.name / Path(task["folder"]).name
        folder.mkdir(parents=True)
        which = ["--task", task["folder"], "--format", "torch", "--out", folder / "exported.py"]
        try:
            Landrace(self.program, folder / "log").call("export", run, *which)
        except Exception as error:
            return row | {"verdict": f"failed: {type(error).__name__}: {error}"[:500]}
        return row | describe_kernel(task["best"]) | {"folder": folder}

    def measure(self, track: Track, name: str, found: Row) -> Row:
        self.environment |= track.prepared.result(STEP_TIMEOUT)
        start = time.monotonic()
        row = {"problem": name, "track": track.name, "class": self.classes[name], **found}
        if folder := row.pop("folder", None):
            row |= track.measure(
                name, folder, self.files[name] if self.options.problems == "all" else None
            )
        row["total_s"] += time.monotonic() - start
        row = {key: float(f"{x:.5g}") if type(x) is float else x for key, x in row.items()}
        self.log(" ".join(f"{key}={value}" for key, value in row.items()))
        return row

    def run_shard(self, shard: list[str], number: int) -> list[Row]:
        """A task that is the same on both tracks is searched once."""
        first, *others = self.tracks
        found = self.search(first, shard, self.work / f"run{number}")
        rows = [self.measure(first, name, found[name]) for name in shard]
        for track in others:
            if self.classes[shard[0]] == "memory":  # Neither setting applies to these.
                rows += [row | {"track": track.name} for row in rows]
                continue
            changed = [x for x in shard if track.entries[x]["task"] != first.entries[x]["task"]]
            if changed:
                found |= self.search(track, changed, self.work / f"run{number}-{track.name}")
            rows += [self.measure(track, name, found[name]) for name in shard]
        return rows


def measure_missing(state: Sweep, table: Table, problems: list[str]) -> bool:
    """Whether there were any."""
    options = state.options
    done = [
        {row["problem"] for row in table.of(problems, track.name) if speedup_of(row)}
        for track in state.tracks
    ]
    shards = list(
        state.shards([x for x in problems if options.again or not all(x in each for each in done)])
    )
    warmers = Children(min(WARMING_PROCESSES, os.cpu_count() or 1))
    try:
        warmed = [
            (name, warmers.start("warm", track.traced(name), state.device))
            for shard in ([] if options.skip_compile else shards)
            for track in state.tracks[: 1 if state.classes[shard[0]] == "memory" else None]
            for name in shard
        ]
        for number, shard in enumerate(shards):
            if time.monotonic() - state.start > options.seconds:
                break
            table.add(state.run_shard(shard, number))
        for name, future in warmed:
            if future.done() and future.exception():
                state.log(f"{name} was not warmed: {str(future.exception())[:300]}")
    finally:
        warmers.stop()
    return bool(shards)


def sweep(options: argparse.Namespace, work: Path) -> dict[str, dict[str, Any]]:
    """Each track's summary."""
    only = ",".join(sorted(DEVELOPMENT)) if options.only == "development" else options.only
    files = chosen(find_problems(options.kernelbench), only)
    if options.problems == "memory":
        files = {name: file for name, file in files.items() if name.startswith("level1/")}
    state = Sweep(options, work, files)
    try:
        problems = state.trace()
        card = state.tracks[0].card.result(STEP_TIMEOUT)
        table = Table(options.out, options.problems, device_tag(card))
        measured = measure_missing(state, table, problems)
    finally:
        for track in state.tracks:
            track.measurer.stop()
    summaries = {}
    for track in state.tracks:
        summary = summaries[track.name] = summarise(table.of(problems, track.name), len(problems))
        record = {"environment": state.environment, "budget": options.budget, "summary": summary}
        if options.problems == "all":
            record |= {"product_budget": PRODUCT_BUDGET, "product_evals": options.product_evals}
            for level in ("level1", "level2"):
                names = [name for name in problems if name.startswith(level)]
                summary[level] = summarise_level(table.of(names, track.name))
        if measured:
            write_json(record, table.file.with_name(f"{table.file.stem}-{track.name}.json"))
    return summaries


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
    parser.add_argument("--track", choices=[*TRACKS, "both"], default="default")
    parser.add_argument(
        "--product-evals",
        type=int,
        default=16,
        help="the limit for a matmul, convolution or attention, in place of --budget (default 16)",
    )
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
        summaries = sweep(options, (options.keep or Path(work)).absolute())
    print(json.dumps(summaries.get(options.track, summaries), indent=2))
    return 1 if any(summary["failed"] for summary in summaries.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
