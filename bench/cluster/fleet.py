#!/usr/bin/env python3
"""How busy one `landrace serve` keeps many workers, and how many results it can store a second.

The coordinator, its generator, its store and the TLS connections are real. Stand-ins replace the
workers' compilers and devices with a wait and a made-up result, and run on the same machine.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from processes import await_address, running
from search import ROOT, Landrace, environment, write_json

CEILING_SECONDS_EACH = 0.05


def write_campaign(file: Path, sizes: int) -> None:
    """Every task of configs/tasks, with that many sizes of its first dim."""
    tasks = []
    for task in sorted((ROOT / "configs/tasks").glob("*.yaml")):
        if first := re.search(r"dims: \{(\w+): (\d+)", task.read_text()):
            size = int(first[2])
            values = [size + step * max(1, size // 16) for step in range(sizes)]
            tasks.append({"file": str(task), "set": {first[1]: values}})
    file.write_text(json.dumps({"tasks": tasks, "budget": {"evals": 10**8}}))


def cpu_seconds(stat: str) -> float:
    fields = Path(stat).read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def watch(
    coordinator: int, stand_ins: "subprocess.Popen[str]", workers: int, options: argparse.Namespace
) -> dict[str, float]:
    """How much each count grew in the measured stretch, which begins after a warm-up."""
    assert stand_ins.stdout is not None
    joined_at = first = None
    for line in stand_ins.stdout:
        counts: dict[str, float] = json.loads(line) | {
            "coordinator_cpu": cpu_seconds(f"/proc/{coordinator}/stat"),
            "loop_cpu": cpu_seconds(f"/proc/{coordinator}/task/{coordinator}/stat"),
            "stand_ins_cpu": cpu_seconds(f"/proc/{stand_ins.pid}/stat"),
        }
        if joined_at is None and counts["joined"] == workers:
            joined_at = counts["seconds"]
        if first is None:
            if joined_at is not None and counts["seconds"] >= joined_at + options.warm_up:
                first = counts
        elif counts["seconds"] >= first["seconds"] + options.seconds:
            return {key: counts[key] - first[key] for key in counts}
    raise RuntimeError("the stand-ins ended early")


def measure(workers: int, seconds_each: float, options: argparse.Namespace) -> dict[str, Any]:
    program = options.landrace.absolute()
    with tempfile.TemporaryDirectory(prefix="landrace-bench-", dir=options.work) as name:
        work, served = Path(name), Path(name) / "served"
        write_campaign(work / "campaign.yaml", sizes=max(1, workers // 100))
        token = ["--token-file", str(work / "token")]
        knowledge = "none" if options.no_knowledge else str(work / "knowledge")
        serve = ["serve", "--out", str(served), "--listen", "127.0.0.1:0", "--knowledge", knowledge]
        serve += ["--no-starter"]
        with running(program, *serve, *token) as coordinator:
            await_address(served, coordinator)
            client = ["--connect", str(served), *token]
            flags = ["--no-early-stop", "--no-counters", "--json"]
            submitted = Landrace(program).call("submit", work / "campaign.yaml", *client, *flags)
            fleet = ["--workers", str(workers), "--seconds-each", str(seconds_each)]
            stand_in_program = program.with_name("stand_in_workers")
            with running(stand_in_program, *client, *fleet, stdout=subprocess.PIPE) as stand_ins:
                grown = watch(coordinator.pid, stand_ins, workers, options)
            memory = peak_megabytes(coordinator.pid)
    stored = max(grown["stored"], 1)
    return {
        "workers": workers,
        "seconds_each": seconds_each,
        "tasks": len(json.loads(submitted)["tasks"]),
        "seconds": grown["seconds"],
        "busy": grown["busy_seconds"] / grown["seconds"] / workers,
        "stored_per_second": grown["stored"] / grown["seconds"],
        "report_ms": 1e3 * grown["report_seconds"] / stored,
        "workers_taken_for_lost": grown["rejoins"],
        "coordinator_cpu_ms_each": 1e3 * grown["coordinator_cpu"] / stored,
        "loop_cpu_ms_each": 1e3 * grown["loop_cpu"] / stored,
        "stand_ins_cpu_ms_each": 1e3 * grown["stand_ins_cpu"] / stored,
        "coordinator_peak_mb": memory,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landrace", type=Path, default=ROOT / "build/bin/landrace")
    parser.add_argument("--workers", type=int, nargs="+", default=[1000, 100])
    parser.add_argument("--seconds", type=float, default=20, help="measured in each trial")
    parser.add_argument("--warm-up", type=float, default=8, help="after all have joined")
    parser.add_argument("--no-knowledge", action="store_true")
    parser.add_argument("--work", type=Path, help="a folder on the disk to measure")
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results/fleet.json")
    options = parser.parse_args()

    trials = []
    for workers in options.workers:
        for seconds_each in (1, CEILING_SECONDS_EACH):
            trials.append(measure(workers, seconds_each, options))
            print(", ".join(f"{key} {value:.4g}" for key, value in trials[-1].items()), flush=True)
    paced, flat_out = trials[:2]
    targets = {
        f"{paced['workers']} workers at least 95% busy": paced["busy"] >= 0.95,
        "over 2,000 durable results a second": flat_out["stored_per_second"] > 2000,
        "under 1 GB": all(trial["coordinator_peak_mb"] < 1000 for trial in trials),
    }
    record = {"environment": environment(options.landrace), "knowledge": not options.no_knowledge}
    write_json(record | {"trials": trials, "targets": targets}, options.out)
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'NOT MET'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
