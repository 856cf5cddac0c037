#!/usr/bin/env python3
"""Searches each task of bench/awkward_tasks.yaml, to show where the generator falls short of the
bandwidth limit. The times are landrace's own confirmed ones. Needs PyYAML."""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from search import ROOT, Landrace, argument_parser, device_tag, write_csv


def describe(task: dict[str, Any]) -> dict[str, Any]:
    limit_ms = 1e3 * task["compulsory_bytes"] / task["ceilings"]["copy_bytes_per_second"]
    return {
        "task": task["name"],
        "ms": round(task["best"]["ms"], 4),
        "limit_share": round(limit_ms / task["best"]["ms"], 3),
        "evaluations": task["evaluations"],
        "not_correct": task["evaluations"] - task["verdicts"]["correct"],
        "schedule": task["best"]["schedule"],
    }


def main() -> int:
    parser = argument_parser(__doc__, budget="3s")
    parser.add_argument("--only", help="task names, with commas between")
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs in")
    options = parser.parse_args()
    tasks = yaml.safe_load((ROOT / "bench/awkward_tasks.yaml").read_text())
    names = options.only.split(",") if options.only else list(tasks)
    if unknown := set(names) - set(tasks):
        parser.error(f"no such task: {', '.join(sorted(unknown))}")

    rows, device = [], ""
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as temporary:
        work = options.keep or Path(temporary)
        work.mkdir(parents=True, exist_ok=True)
        for name in names:
            file = work / f"{name}.yaml"
            file.write_text(yaml.safe_dump({"outputs": ["y"]} | tasks[name], sort_keys=False))
            landrace = Landrace(options.landrace, work / f"{name}.log")
            try:
                flags = ["--budget", options.budget, "--no-sanitizer"]
                task = landrace.search(file, work / name, *flags)
            except RuntimeError as error:
                print(f"{name}: {error}", flush=True)
                continue
            device = task["device"]
            rows.append(describe(task))
            print(*rows[-1].values(), sep="  ", flush=True)
    if not rows:
        return 1

    write_csv(rows, options.out / f"awkward-{device_tag(device)}.csv")
    mean = statistics.geometric_mean(row["limit_share"] for row in rows)
    print(f"Geometric mean of {len(rows)} of {len(names)} tasks on {device}: {mean:.1%}")
    return 0 if len(rows) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
