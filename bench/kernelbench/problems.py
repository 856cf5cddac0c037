"""Finds KernelBench's problems in a checkout of it, traces them, and tells their classes."""

import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# A task is of the first class whose operators it has, and is otherwise bound by memory.
CLASSES = {
    "attention": re.compile(r"= scaled_dot_product_attention\("),
    "convolution": re.compile(r"= conv\w+\("),
    "matmul": re.compile(r"= (matmul|b?mm|addmm|linear)\("),
}
# Products are limited by a count too, as few of them stop at a roofline.
PRODUCT_BUDGET = "9.5s"
PRODUCT_EVALS = 16


def class_of(task: str) -> str:
    return next((name for name, operators in CLASSES.items() if operators.search(task)), "memory")


def find_problems(checkout: Path) -> dict[str, Path]:
    """Those of levels 1 and 2 in order, by names such as "level1/19_ReLU"."""
    root = checkout / "KernelBench" if (checkout / "KernelBench/level1").is_dir() else checkout
    files = sorted(
        root.glob("level[12]/[0-9]*.py"), key=lambda x: (x.parent.name, int(x.name.split("_")[0]))
    )
    if not files:
        raise SystemExit(f"{checkout} has no level1/ or level2/ of KernelBench's")
    return {f"{file.parent.name}/{file.stem}": file for file in files}


def chosen(problems: dict[str, Path], only: str | None) -> dict[str, Path]:
    """`only` is as in "level1/19,level2/3"."""
    by_number = {name.split("_")[0]: name for name in problems}
    wanted = [each.split("_")[0] for each in only.split(",")] if only else list(by_number)
    if unknown := [each for each in wanted if each not in by_number]:
        raise SystemExit(f"no such problem: {', '.join(unknown)}")
    return {by_number[each]: problems[by_number[each]] for each in wanted}


def trace_all(
    landrace: Path, problems: dict[str, Path], folder: Path, flags: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """Each one's entry from `landrace trace --json`. Those with active dropout get --eval."""

    def trace(names: list[str], out: Path, *more: str) -> dict[str, dict[str, Any]]:
        files = [problems[name] for name in names]
        command: list[Any] = [landrace, "trace", "--json", "--out", out, *flags, *more, *files]
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        if "files" not in report and len(names) > 1:
            raise SystemExit(report["error"])
        return dict(zip(names, report.get("files", [report]), strict=True))

    entries = trace(list(problems), folder)
    dropping = [name for name, entry in entries.items() if "--eval" in entry.get("error", "")]
    return entries | (trace(dropping, folder / "eval", "--eval") if dropping else {})
