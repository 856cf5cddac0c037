#!/usr/bin/env python3
"""How many distinct candidates one worker compiles, checks and times in a second."""

import sys
import tempfile
from pathlib import Path

from search import ROOT, Landrace, argument_parser, device_tag, environment, write_json

TASK_FILE = "configs/examples/rmsnorm.yaml"
TARGET_PER_SECOND = 20  # On an H100 host.


def main() -> int:
    options = argument_parser(__doc__, budget="10s").parse_args()
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
        flags = ["--budget", options.budget, "--no-early-stop"]
        task = Landrace(options.landrace).search(ROOT / TASK_FILE, Path(work) / "run", *flags)

    # Only a correct candidate is timed, and every other verdict is taken to be a distinct binary.
    untimed = task["evaluations"] - task["verdicts"].get("correct", 0)
    rate = (task["distinct_binaries"] - untimed) / task["search_seconds"]
    kept = "evaluations distinct_binaries verdicts search_seconds wall_seconds stop_reason"
    record = {
        "environment": environment(options.landrace) | {"device": task["device"]},
        "task": TASK_FILE,
        "budget": options.budget,
        **{key: task[key] for key in kept.split()},
        "distinct_timed_per_second": rate,
        "targets": {f"at least {TARGET_PER_SECOND} a second": rate >= TARGET_PER_SECOND},
    }
    write_json(record, options.out / f"throughput-{device_tag(task['device'])}.json")
    print(
        f"{rate:.1f} distinct candidates timed a second on {task['device']}: "
        f"{task['evaluations']} evaluations, {task['distinct_binaries']} distinct binaries and "
        f"{untimed} not timed, in {task['search_seconds']:.1f} s. "
        f"The target of {TARGET_PER_SECOND} is {'met' if rate >= TARGET_PER_SECOND else 'NOT MET'}."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
