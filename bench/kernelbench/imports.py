#!/usr/bin/env python3
"""Imports KernelBench's levels 1 and 2 at full size. Then holds each problem's graph, at reduced
sizes and in fp64, against PyTorch on signed inputs and random parameters. Needs no GPU."""

import argparse
import json
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

sys.path.extend(str(Path(__file__).resolve().parents[2] / name) for name in ("bench", "python"))

import torch
from torch.utils._pytree import tree_leaves

from interpreted import error_against_pytorch, in_float64, worst_error
from landrace.manifest import Manifest
from landrace.original import load_original, random_call, randomise_parameters
from problems import chosen, find_problems, trace_all
from search import ROOT, write_csv
from shrinking import shrunk

BOUND = 1e-9
COLUMNS = ["problem", "verdict", "eval", "reduced_inputs", "worst_error", "varies"]


def compare(interpreter: Path, file: Path, entry: dict[str, Any]) -> dict[str, Any]:
    reading = {"task": entry["task"], "manifest": json.dumps(entry["manifest"])}
    manifest = Manifest.from_json(reading["manifest"])
    module = load_original(manifest, file.read_bytes())
    results = []
    for seed in (1000, 0):
        randomise_parameters(module, manifest, seed + 1)
        call = random_call(manifest, {}, "cpu", seed)
        wide, (args, kwargs) = in_float64(module, call)
        with torch.no_grad():
            results.append(wide(*args, **kwargs))
    error = error_against_pytorch(interpreter, reading, module, call)
    # A NaN on both sides, or a result that no input moves, would agree with a wrong graph too.
    finite = all(x.isfinite().all() for x in tree_leaves(results[-1]))
    shapes = (x.shape for x in manifest.tensors if x.kind == "argument")
    return {
        "verdict": "disagrees" if error > BOUND else "agrees" if finite else "not finite",
        "eval": manifest.original.eval,
        "reduced_inputs": " ".join("x".join(map(str, shape)) for shape in shapes),
        "worst_error": f"{error:.1e}",
        "varies": worst_error(*results) > 1000 * BOUND,
    }


def run(landrace: Path, problems: dict[str, Path], work: Path) -> list[dict[str, Any]]:
    start = time.monotonic()
    full = trace_all(landrace, problems, work / "full")
    imported = sum("error" not in entry for entry in full.values())
    print(f"{imported} of {len(full)} import at full size, in {time.monotonic() - start:.0f} s")
    small = {name: work / f"{name.replace('/', '_')}.py" for name in problems}
    for name, file in small.items():
        try:
            file.write_text(shrunk(problems[name].read_text()))
        except ValueError as error:
            file.write_text(f"raise ValueError({str(error)!r})")
    rows = []
    for name, entry in trace_all(landrace, small, work / "small").items():
        row = {"problem": name, "verdict": full[name].get("error") or entry.get("error")}
        if not row["verdict"]:
            row |= compare(landrace.with_name("interpret_task"), small[name], entry)
        print(*row.values(), file=sys.stderr, flush=True)
        rows.append(row)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernelbench", type=Path, help="a checkout of KernelBench")
    parser.add_argument("--landrace", type=Path, default=ROOT / "build/bin/landrace")
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results")
    parser.add_argument("--only", metavar="level1/19,level2/3")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    problems = chosen(find_problems(options.kernelbench), options.only)
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
        rows = run(options.landrace.absolute(), problems, Path(work))
    write_csv(rows, options.out / "kernelbench-imports.csv", COLUMNS)
    agreeing = sum(row["verdict"] == "agrees" for row in rows)
    print(f"{agreeing} of {len(rows)} agree with PyTorch {torch.__version__} within {BOUND}")
    if constant := [row["problem"] for row in rows if row.get("varies") is False]:
        print(f"The same for other inputs and parameters: {', '.join(constant)}")
    return 0 if agreeing == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
