#!/usr/bin/env python3
"""Times each launch of a sweep's slowest exports, and of eager PyTorch, with PyTorch's profiler."""

import argparse
import statistics
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

sys.path.extend(str(Path(__file__).resolve().parents[2] / name) for name in ("bench", "python"))

import torch

from landrace.original import random_call, settings
from search import ROOT, device_tag, write_json
from sides import load_export, load_problem
from table import Table, number_of, worst_of

CALLS = 7


def launches_of(module: Any, args: Any) -> list[dict[str, Any]]:
    """Each kernel's median time, in the order of their first launches."""
    module(*args)
    flush = torch.zeros(1 << 27, dtype=torch.uint8, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(CALLS):
            flush.bitwise_not_()
            torch.cuda._sleep(1_000_000)
            module(*args)
        torch.cuda.synchronize()
    times = defaultdict(list)
    for event in sorted(profile.events(), key=lambda event: event.time_range.start):
        own = "bitwise_not" not in event.name and "spin_kernel" not in event.name
        if own and event.device_type == torch.autograd.DeviceType.CUDA:
            times[event.name].append(event.time_range.elapsed_us() / 1e3)
    return [
        {"kernel": name[:120], "count": len(ms) / CALLS, "ms": round(statistics.median(ms), 4)}
        for name, ms in times.items()
    ]


def profile_problem(folder: Path) -> dict[str, Any]:
    problem, export = load_problem(folder / "traced.json"), load_export(folder)
    original, exported = problem.pair(export, "cuda")
    args, _ = random_call(problem.manifest, {}, "cuda", 0)
    with settings(problem.manifest.precision), torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("error", export.FallbackWarning)
        return {"landrace": launches_of(exported, args), "eager": launches_of(original, args)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kept", type=Path, help="the folder that sweep.py had as --keep")
    parser.add_argument("--track", choices=["default", "tf32"], default="tf32")
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results", help="as for sweep.py")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA device")
    torch.backends.cudnn.benchmark = options.track == "tf32"
    device = str(torch.cuda.get_device_name())
    table = Table(options.out, "all", device_tag(device))
    found = {}
    for row in worst_of(table.of(table.problems(), options.track)):
        folder = options.kept / options.track / number_of(row)
        if not folder.exists():  # A task that is the same on both tracks was searched once.
            folder = options.kept / "default" / number_of(row)
        if (folder / "exported.py").exists():
            found[row["problem"]] = profile_problem(folder)
        else:
            print(f"{row['problem']} is left out: {folder} has no export", file=sys.stderr)
    if not found:
        raise SystemExit(f"{options.kept} has none of the slowest problems of {table.file}")
    record = {"device": device, "torch": str(torch.__version__), "problems": found}
    write_json(record, table.file.with_name(f"{table.file.stem}-{options.track}-launches.json"))


if __name__ == "__main__":
    main()
