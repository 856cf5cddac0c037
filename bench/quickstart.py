#!/usr/bin/env python3
"""The quickstart's search with no GPU: its wall time, its cells and its winner's speed-up."""

import os
import sys
import tempfile
from pathlib import Path

from search import ROOT, Landrace, argument_parser, device_tag, environment, write_json

TASK_FILE = "configs/examples/quickstart.yaml"
MAX_WALL_SECONDS = 60
MIN_CELLS = 3


def main() -> int:
    options = argument_parser(__doc__, budget="15s").parse_args()
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
        # A first run finds nothing in PoCL's cache of compiled kernels.
        os.environ["POCL_CACHE_DIR"] = f"{work}/pocl"
        flags = ["--budget", options.budget, "--target", "opencl"]
        task = Landrace(options.landrace).search(ROOT / TASK_FILE, Path(work) / "run", *flags)

    best, baseline = task["best"], task["baseline"]
    low, high = best["speedup_low"], best["speedup_high"]
    targets = {
        f"under {MAX_WALL_SECONDS} s": task["wall_seconds"] < MAX_WALL_SECONDS,
        f"at least {MIN_CELLS} cells": task["cells"] >= MIN_CELLS,
        f"measurably faster than the {baseline['name']}": best["faster_than_baseline"],
    }
    kept = "wall_seconds search_seconds stop_reason evaluations cells baseline"
    record = {
        "environment": environment(options.landrace) | {"device": task["device"]},
        "task": TASK_FILE,
        "budget": options.budget,
        **{key: task[key] for key in kept.split()},
        "best": {key: best[key] for key in ("ms", "low_ms", "high_ms", "speedup", "schedule")},
        "speedup_interval": [low, high],
        "targets": targets,
    }
    write_json(record, options.out / f"quickstart-{device_tag(task['device'])}.json")
    print(
        f"{task['wall_seconds']:.1f} s, {task['evaluations']} evaluations and {task['cells']} "
        f"cells on {task['device']}; a speed-up of {best['speedup']:.2f} ({low:.2f} to {high:.2f})"
    )
    for target, met in targets.items():
        print(f"{'met' if met else 'NOT MET':>7}: {target}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
