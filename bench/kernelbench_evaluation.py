"""Gives exported files to KernelBench's own evaluation, and compares its times with ours.

It needs a GPU, a checkout of KernelBench, and the packages requests and tqdm.
"""

import argparse
import contextlib
import importlib
import importlib.util
import json
import subprocess
import sys
import tempfile
import types
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from landrace.program import program_path
from search import write_csv

# Memory-bound problems of level 1. None has parameters: KernelBench times with gradients on, and
# an export then falls back to its original.
PROBLEMS = [88, 98, 99, 100, 44, 43, 41, 47, 49, 89, 94, 19]
TOLERANCE = 0.05
# KernelBench draws gigabytes on the CPU for each trial, which takes most of its time.
INPUTS_ON_GPU = """
def get_inputs(on_any_device=get_inputs):
    with torch.device("cuda"):
        return on_any_device()
"""


def landrace(*arguments: object) -> Any:
    """A run in which some of the tasks failed still has the others."""
    command = [str(program_path()), *map(str, arguments), "--json"]
    done = subprocess.run(command, check=False, stdout=subprocess.PIPE)
    report = json.loads(done.stdout)
    if done.returncode and "tasks" not in report:
        raise RuntimeError(f"landrace {arguments[0]}: {report.get('error')}")
    return report


def import_evaluation(checkout: Path) -> Any:
    """Its package imports clients for LLMs, which evaluating does not use, and pydantic, which only
    holds its result's fields."""
    for name in ("dotenv", "openai", "litellm", "pydantic"):
        if name not in sys.modules and importlib.util.find_spec(name) is None:
            sys.modules[name] = mock.Mock(BaseModel=types.SimpleNamespace)
    sys.path.insert(0, str(checkout / "src"))
    return importlib.import_module("kernelbench.eval")


def evaluate(evaluation: Any, original: str, exported: Path, trials: int) -> dict[str, Any]:
    with warnings.catch_warnings(), contextlib.redirect_stdout(sys.stderr):
        warnings.filterwarnings("error", "landrace.*falls back")
        result = evaluation.eval_kernel_against_ref(
            original,
            exported.read_text(),
            num_correct_trials=5,
            num_perf_trials=trials,
            measure_performance=True,
            check_for_excessive_speedup=False,
        )
    if not result.correctness or result.runtime < 0:
        print(result.metadata, file=sys.stderr)
    return {
        "accepted": bool(result.compiled and result.correctness),
        "kernelbench_ms": result.runtime,  # The mean, to three digits.
        "kernelbench_least_ms": result.runtime_stats.get("min"),
    }


def compare(options: argparse.Namespace, scratch: Path) -> Iterator[dict[str, Any]]:
    """A row for each problem, but for those that fail before they are evaluated."""
    evaluation = import_evaluation(options.kernelbench)
    level = options.kernelbench / "KernelBench/level1"
    files = [next(level.glob(f"{number}_*.py")) for number in options.problems]
    runs = options.runs or [scratch / "run"]
    if not options.runs:
        flags = ["--knowledge", "none", "--no-peers", "--no-counters", "--no-sanitizer"]
        landrace("run", *files, "--out", runs[0], "--budget", options.budget, *flags)
    tasks = {task["name"]: (run, task) for run in runs for task in landrace("show", run)["tasks"]}
    for file in files:
        if file.stem not in tasks or not tasks[file.stem][1]["best"]:
            print(f"{file.stem} has no kernel", flush=True)
            continue
        run, task = tasks[file.stem]
        exported, ours = scratch / file.name, task["best"]["ms"]
        original = file.read_text() + INPUTS_ON_GPU * (not options.inputs_on_cpu)
        try:
            landrace("export", run, "--format", "torch", "--task", file.stem, "--out", exported)
            row = evaluate(evaluation, original, exported, options.trials)
        except Exception as error:
            print(f"{file.stem} failed: {error!r}", flush=True)
            continue
        ratio = round(row["kernelbench_ms"] / ours, 4)
        yield {"problem": file.stem, **row, "landrace_ms": round(ours, 4), "ratio": ratio}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernelbench", type=Path, help="its checkout")
    parser.add_argument("--problems", type=int, nargs="+", default=PROBLEMS, help="of level 1")
    parser.add_argument("--runs", type=Path, nargs="+", help="that have them, in place of a search")
    parser.add_argument("--budget", default="2s")
    parser.add_argument("--trials", type=int, default=100, help="KernelBench's timed calls")
    parser.add_argument("--inputs-on-cpu", action="store_true", help="draw them there, as it does")
    parser.add_argument("--out", type=Path, help="a CSV file")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in compare(options, Path(scratch)):
            rows.append(row)
            print(row, flush=True)
            if options.out:
                write_csv(rows, options.out)
    good = sum(row["accepted"] and abs(row["ratio"] - 1) <= TOLERANCE for row in rows)
    print(f"{good} of {len(options.problems)} are accepted, within {TOLERANCE:.0%} of our time")
    return 0 if good == len(options.problems) else 1


if __name__ == "__main__":
    sys.exit(main())
