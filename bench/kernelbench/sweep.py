#!/usr/bin/env python3
"""Searches KernelBench's problems, compares each exported module with its original, and times it
beside PyTorch eager and torch.compile. Run it again to go on from the rows that it has written."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from pathlib import Path
from typing import Any

sys.path.extend(str(Path(__file__).resolve().parents[2] / name) for name in ("bench", "python"))

from problems import PRODUCT_BUDGET, PRODUCT_EVALS, chosen, class_of, find_problems, trace_all
from search import Landrace, argument_parser, device_tag, environment, write_json
from table import DEVELOPMENT, Row, Table, speedup_of, summarise, summarise_level
from tracks import STEP_TIMEOUT, Children, Track

TRACKS = {"default": [], "tf32": ["--tf32"]}
WAITED = re.compile(r"landrace: waited ([\d.]+) s for a turn")


def describe_kernel(best: dict[str, Any]) -> Row:
    engines = sorted(set(re.findall(r"(?:product|attention) by (\w+)", best["schedule"])))
    genome = best.get("genome") or {}
    collapsed = any(gene.endswith(".sum") and genome[gene] == "early" for gene in genome)
    return {
        "schedule": best["schedule"],
        "engine": "+".join(engines) or "threads",
        "collapsed": "yes" if collapsed else "no",
    }


class Sweep:
    """Several problems are under way at once, and take turns on the device."""

    def __init__(self, options: argparse.Namespace, work: Path, files: dict[str, Path]) -> None:
        self.options, self.work, self.files, self.start = options, work, files, time.monotonic()
        self.program = options.landrace.absolute()
        self.device = "cuda" if options.target == "cuda" else "cpu"
        work.mkdir(parents=True, exist_ok=True)
        turns = Path(os.environ.setdefault("LANDRACE_TURNS", str(work / "turns")))
        names = list(TRACKS) if options.track == "both" else [options.track]
        self.tracks = [Track(name, self.device, not options.skip_compile, turns) for name in names]
        self.warmers = Children(min(options.lanes, os.cpu_count() or 1))
        self.classes: dict[str, str] = {}
        self.environment = environment(self.program)

    def stop(self) -> None:
        for children in (self.warmers, *(track.measurer for track in self.tracks)):
            children.stop()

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

    def search(self, track: Track, name: str) -> Row:
        """What the search gave, with its export's `folder` unless that failed."""
        start = time.monotonic()
        folder = self.work / track.name / name.split("_")[0]
        folder.mkdir(parents=True)
        shutil.copy(track.traced(name), folder / "traced.json")  # For launches.py.
        limits = ["--budget", self.options.budget]
        if self.classes[name] != "memory":
            limits = ["--budget", PRODUCT_BUDGET, "--evals", str(self.options.product_evals)]
        limits += ["--target", self.options.target, "--no-sanitizer", "--no-peers"]
        landrace, run = Landrace(self.program, folder / "log"), folder / "run"
        try:
            task = landrace.search(track.traced(name), run, *limits)
            landrace.call("export", run, "--format", "torch", "--out", folder / "exported.py")
        except RuntimeError as error:
            return {"verdict": f"failed: {error}"[:500], "collapsed": "no"}
        self.environment["device"] = task["device"]
        waited = sum(map(float, WAITED.findall((folder / "log").read_text())))
        row = {key: task[key] for key in ("evaluations", "stop_reason")}
        row |= {"search_s": task["search_seconds"], "total_s": time.monotonic() - start - waited}
        return row | describe_kernel(task["best"]) | {"folder": folder}

    def warm(self, *call: Any) -> Any:
        """Only saves time in a turn, so it may fail."""

        def report(done: Any) -> None:
            if not done.cancelled() and done.exception():
                self.log(f"{call} failed: {done.exception()}"[:400])

        future = self.warmers.start(*call)
        future.add_done_callback(report)
        return future

    def measure(self, track: Track, name: str, found: Row) -> Row:
        self.environment |= track.prepared.result(STEP_TIMEOUT)
        row = {"problem": name, "track": track.name, "class": self.classes[name], **found}
        if folder := row.pop("folder", None):
            row |= track.measure(name, folder, own_check=self.options.problems == "all")
            row["total_s"] += row.get("measuring_s", 0)
        row = {key: float(f"{x:.5g}") if type(x) is float else x for key, x in row.items()}
        self.log(" ".join(f"{key}={value}" for key, value in row.items()))
        return row

    def solve(self, name: str) -> list[Row]:
        """A task that is the same on both tracks is searched once."""
        tracks = self.tracks[: 1 if self.classes[name] == "memory" else None]
        warming = [
            self.warm("warm", track.traced(name), self.device)
            for track in tracks
            if track.with_compiler
        ]
        tasks = [track.entries[name]["task"] for track in tracks]
        found: dict[str, Row] = {}
        for track, task in zip(tracks, tasks, strict=True):
            if task not in found:
                found[task] = self.search(track, name)
                if "folder" in found[task] and self.device == "cuda":
                    warming.append(self.warm("warm_export", found[task]["folder"], self.device))
        wait(warming, STEP_TIMEOUT)
        rows = [self.measure(x, name, found[task]) for x, task in zip(tracks, tasks, strict=True)]
        # Neither setting applies to a problem that is bound by memory.
        return rows + [rows[0] | {"track": track.name} for track in self.tracks[len(tracks) :]]


def measure_missing(state: Sweep, table: Table, problems: list[str]) -> bool:
    """Whether there were any."""
    options = state.options
    done = [
        {row["problem"] for row in table.of(problems, track.name) if speedup_of(row)}
        for track in state.tracks
    ]
    missing = [x for x in problems if options.again or not all(x in each for each in done)]
    if not options.only:  # Those of development first, and any part of the rest a fair sample.
        missing.sort(key=lambda x: (x.split("_")[0] not in DEVELOPMENT, zlib.crc32(x.encode())))

    def solve_in_time(name: str) -> list[Row]:
        return state.solve(name) if time.monotonic() - state.start < options.seconds else []

    lanes = ThreadPoolExecutor(options.lanes if state.device == "cuda" else 1)
    try:
        for solved in as_completed([lanes.submit(solve_in_time, name) for name in missing]):
            if rows := solved.result():
                table.add(rows)
    finally:
        lanes.shutdown(cancel_futures=True)
    return bool(missing)


def summary_of(
    table: Table, problems: list[str], track: str, options: argparse.Namespace
) -> dict[str, Any]:
    summary = summarise(table.of(problems, track), len(problems))
    for level in ("level1", "level2") if options.problems == "all" else ():
        names = [name for name in problems if name.startswith(level)]
        summary[level] = summarise_level(table.of(names, track))
    return summary


def sweep(options: argparse.Namespace, work: Path) -> dict[str, dict[str, Any]]:
    """Each track's summary of the chosen problems. The files have that of all the table's."""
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
        state.stop()
    record = {"environment": state.environment, "budget": options.budget}
    if options.problems == "all":
        record |= {"product_budget": PRODUCT_BUDGET, "product_evals": options.product_evals}
    for track in state.tracks if measured else []:
        whole = summary_of(table, sorted({*table.problems(), *problems}), track.name, options)
        file = table.file.with_name(f"{table.file.stem}-{track.name}.json")
        write_json(record | {"summary": whole}, file)
    return {track.name: summary_of(table, problems, track.name, options) for track in state.tracks}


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
        default=PRODUCT_EVALS,
        help="the limit for a matmul, convolution or attention, in place of --budget (default 16)",
    )
    parser.add_argument("--target", choices=["cuda", "opencl"], default="cuda")
    parser.add_argument(
        "--lanes", "--shard", type=int, default=6, help="problems under way at once (default 6)"
    )
    parser.add_argument("--seconds", type=float, default=480, help="start no problem after these")
    parser.add_argument("--again", action="store_true", help="replace rows that are there")
    parser.add_argument("--skip-compile", action="store_true", help="time eager PyTorch alone")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="a new folder for runs and exports"
    )
    options = parser.parse_args()
    os.environ.setdefault("LANDRACE_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
        summaries = sweep(options, (options.keep or Path(work)).absolute())
    print(json.dumps(summaries.get(options.track, summaries), indent=2))
    return 1 if any(summary["failed"] for summary in summaries.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
