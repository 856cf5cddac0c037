"""Finds KernelBench's problems in a checkout of it, and traces them."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any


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
