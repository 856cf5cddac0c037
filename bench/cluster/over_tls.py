#!/usr/bin/env python3
"""A separate coordinator and worker over TLS, beside a local run of the same search.

Each pair of searches has a seed of its own, and they take turns to go first. A budget's clock
stands while a worker holds no lease, so evaluations are also counted against the wall clock, from
the start of the first process to the report. Both rates must reach the target.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from processes import await_address, running
from search import ROOT, Landrace, argument_parser, device_tag, environment, write_json

TARGET_SHARE = 0.9
RATES = {"per_budget_second": "the budget's clock", "per_wall_second": "the wall clock"}


def search_locally(program: Path, task: Path, work: Path, flags: list[str]) -> tuple[Path, float]:
    """The run's folder, and the seconds until its report."""
    found = Landrace(program, work / "log").search(task, work / "run", *flags)
    return work / "run", found["wall_seconds"]


def search_over_tls(program: Path, task: Path, work: Path, flags: list[str]) -> tuple[Path, float]:
    served, token = work / "served", ["--token-file", str(work / "token")]
    serve = ["serve", "--out", str(served), "--listen", "127.0.0.1:0", "--knowledge", "none"]
    start = time.monotonic()
    with (work / "log").open("a") as log, running(program, *serve, *token, stderr=log) as server:
        client = ["--connect", await_address(served, server), *token]
        with running(program, "worker", *client):
            # With no worker, it would wait for ever.
            submitter = Landrace(program, work / "log", timeout=600)
            submitter.call("submit", task, *client, "--wait", "--json", "--no-counters", *flags)
            return next(served.glob("1-*")), time.monotonic() - start


def figures(task: dict[str, Any], wall_seconds: float) -> dict[str, float]:
    """A worker is bound by its device if `device_share` is near 1."""
    answered = [one for one in task["candidates"] if one["device_seconds"] > 0]
    device = [one["device_seconds"] for one in answered]
    compiling = [one["compile_seconds"] for one in answered]
    return {
        "evaluations": task["evaluations"],
        "wall_seconds": wall_seconds,
        "per_budget_second": task["evaluations"] / task["search_seconds"],
        "per_wall_second": task["evaluations"] / wall_seconds,
        "device_share": sum(device) / task["search_seconds"],
        "device_ms_mean": 1e3 * statistics.mean(device),
        "compile_ms_mean": 1e3 * statistics.mean(compiling),
    }


def main() -> int:
    parser = argument_parser(__doc__, budget="10s")
    parser.add_argument("--task", type=Path, default=ROOT / "configs/examples/rmsnorm.yaml")
    parser.add_argument("--pairs", type=int, default=4)
    options = parser.parse_args()
    program = options.landrace.absolute()
    # A worker would serve every GPU, and a local run only the first.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]

    searches = {"local": search_locally, "tls": search_over_tls}
    trials: dict[str, list[dict[str, float]]] = {manner: [] for manner in searches}
    for seed in range(options.pairs):
        flags = ["--budget", options.budget, "--seed", str(seed)]
        flags += ["--no-early-stop", "--no-sanitizer"]
        for manner in sorted(searches, reverse=seed % 2 == 1):
            with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
                run, seconds = searches[manner](program, options.task, Path(work), flags)
                shown = Landrace(program).call("show", run, "--candidates", "--json")
            task = json.loads(shown)["tasks"][0]
            trials[manner].append(figures(task, seconds))
            row = ", ".join(f"{key} {value:.4g}" for key, value in trials[manner][-1].items())
            print(f"{manner}, seed {seed}: {row}", flush=True)

    shares = {}
    for rate, clock in RATES.items():
        local, tls = (statistics.mean(one[rate] for one in trials[key]) for key in searches)
        shares[rate] = tls / local
        print(f"By {clock}, {tls:.1f} a second over TLS and {local:.1f} locally: {tls / local:.1%}")
    met = min(shares.values()) >= TARGET_SHARE
    record = {
        "environment": environment(program) | {"device": task["device"]},
        "task": options.task.name,
        "budget": options.budget,
        **trials,
        "shares": shares,
        "targets": {f"at least {TARGET_SHARE:.0%} of a local run": met},
    }
    write_json(record, options.out / f"over-tls-{device_tag(task['device'])}.json")
    print(f"The target of {TARGET_SHARE:.0%} is {'met' if met else 'NOT MET'}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
