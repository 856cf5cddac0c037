#!/usr/bin/env python3
"""Times `landrace resume` on a run of many candidates, and reads the coordinator's peak memory.

A short search with stand-in workers is grown with made-up results, and ends as in a crash,
before its knowledge base has learnt anything. The workers wait for the coordinator, as they would
on a cluster. A resume counts until the first new result is acknowledged. Its memory counts until it
has exited, after further results, the finals of every task, teaching the knowledge base every
attempt, and its report. The store is in the page cache.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from processes import running
from search import ROOT, Landrace, environment, write_json

TARGET_SECONDS = 5
TARGET_MEGABYTES = 1000


def stand_ins(program: Path, run: Path, workers: int) -> AbstractContextManager[Any]:
    run.mkdir(exist_ok=True)
    run.with_suffix(".acks").write_text("")
    flags = ["--connect", str(run), "--acks", str(run.with_suffix(".acks"))]
    flags += ["--workers", str(workers), "--seconds-each", "0.001"]
    return running(program.with_name("stand_in_workers"), *flags, stdout=subprocess.DEVNULL)


def make_run(program: Path, run: Path, tasks: int, candidates: int) -> dict[str, Any]:
    campaign = run.with_suffix(".yaml")
    sizes = [4096 + 128 * index for index in range(tasks)]
    entry = {"file": str(ROOT / "configs/tasks/rmsnorm.yaml"), "set": {"tokens": sizes}}
    campaign.write_text(json.dumps({"tasks": [entry], "budget": {"evals": 3}}))
    with stand_ins(program, run, workers=8):
        flags = ["--local-workers", "0", "--no-early-stop"]
        Landrace(program, run.with_suffix(".log")).search(campaign, run, *flags)
    growth = Landrace(program.with_name("store_bench")).call("grow", run, str(candidates))
    return dict(json.loads(growth))


def leave_note(knowledge: Path, run: Path) -> None:
    """What a killed run leaves in its knowledge base."""
    (knowledge / "pending").mkdir(parents=True)
    (knowledge / "pending/killed.run").write_text(str(run.absolute()))


def count_attempts(program: Path, knowledge: Path) -> int:
    # Or `kb` itself would take in what the coordinator has not.
    if any((knowledge / "pending").iterdir()):
        raise RuntimeError("the coordinator left lessons unwritten")
    stats = Landrace(program).call("kb", "stats", "--knowledge", knowledge, "--json")
    return int(json.loads(stats)["attempts"])


def time_resume(run: Path, evals: int, options: argparse.Namespace) -> dict[str, float]:
    knowledge = "none" if options.no_knowledge else run.with_name("knowledge")
    flags = ["--evals", str(evals), "--local-workers", "0", "--knowledge", str(knowledge)]
    flags += ["--no-starter"]
    log, acks = run.with_suffix(".log"), run.with_suffix(".acks")
    with stand_ins(options.landrace, run, options.workers), log.open("w") as said:
        start = time.monotonic()
        with running(options.landrace, "resume", run, *flags, stdout=said, stderr=said) as resume:
            while acks.stat().st_size == 0:
                if resume.poll() is not None:
                    raise RuntimeError(f"resume gave no result:\n{log.read_text()}")
                time.sleep(0.01)
            first = time.monotonic() - start
            _, status, usage = os.wait4(resume.pid, 0)
    if status != 0:
        raise RuntimeError(f"resume failed:\n{log.read_text()}")
    return {
        "first_result_seconds": round(first, 2),
        "exit_seconds": round(time.monotonic() - start, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "further_results": acks.read_text().count("\n"),
        "peak_mb": round(usage.ru_maxrss * 1024 / 1e6),
    }


def measure(tasks: int, candidates: int, options: argparse.Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="landrace-bench-", dir=options.work) as work:
        run = Path(work) / "run"
        growth = make_run(options.landrace, run, tasks, candidates)
        disk = sum(file.stat().st_size for file in (run / "store").iterdir())
        evals = math.ceil((candidates + options.further) / tasks)
        knowledge = run.with_name("knowledge")
        if not options.no_knowledge:
            leave_note(knowledge, run)
        resume = time_resume(run, evals, options)
        attempts = None if options.no_knowledge else count_attempts(options.landrace, knowledge)
    row = {"candidates": candidates, "tasks": tasks, **resume, "disk_mb": round(disk / 1e6)}
    return row | {"evaluations": evals * tasks, "attempts": attempts, "growth": growth}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landrace", type=Path, default=ROOT / "build/bin/landrace")
    parser.add_argument("--candidates", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--tasks", type=int, nargs="+", default=[1, 300])
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--further", type=int, default=2000, help="results after the resume")
    parser.add_argument("--no-knowledge", action="store_true")
    parser.add_argument("--work", type=Path, help="a folder on the disk to measure")
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results/resume.json")
    options = parser.parse_args()
    options.landrace = options.landrace.absolute()

    trials = []
    for candidates in options.candidates:
        for tasks in options.tasks:
            trials.append(measure(tasks, candidates, options))
            print(json.dumps(trials[-1]), flush=True)
    slowest = max(trial["first_result_seconds"] for trial in trials)
    targets = {
        f"resumed in under {TARGET_SECONDS} s": slowest < TARGET_SECONDS,
        "under 1 GB": all(trial["peak_mb"] < TARGET_MEGABYTES for trial in trials),
    }
    if not options.no_knowledge:
        once = all(trial["attempts"] == trial["evaluations"] for trial in trials)
        targets["every attempt learnt once"] = once
    record = {"environment": environment(options.landrace), "knowledge": not options.no_knowledge}
    record |= {"workers": options.workers, "trials": trials, "targets": targets}
    write_json(record, options.out)
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'NOT MET'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
