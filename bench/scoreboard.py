"""The memory-bound benchmark's rows: what follows from them, and how they print."""

import statistics
from pathlib import Path
from typing import Any

import search

Row = dict[str, Any]

MIN_TASKS = 16
MIN_MEAN_SHARE = 0.85
MAX_TIME_OVER_PYTORCH = 1.03
MAX_SOFTMAX_LONG_MS = 5.0

COLUMNS = [
    "task",
    "share_of_limit",
    "speedup_over_pytorch",
    *(
        f"{who}_{field}"
        for who in ("landrace", "eager", "compile")
        for field in ("ms", "low_ms", "high_ms")
    ),
    "l2_error",
    "compulsory_bytes",
    "torch_copy_bytes_per_second",
    "landrace_copy_bytes_per_second",
    "reported_ms",
    "evaluations",
    "cells",
    "search_seconds",
    "wall_seconds",
    "stop_reason",
    "schedule",
    "failure",
]


def with_ratios(row: Row) -> Row:
    """The limit is taken at the faster of the two copies, which gives the lower share."""
    rate = max(row["torch_copy_bytes_per_second"], row["landrace_copy_bytes_per_second"])
    ratios = {"share_of_limit": row["compulsory_bytes"] / rate * 1e3 / row["landrace_ms"]}
    if "eager_ms" in row:
        ratios["speedup_over_pytorch"] = (
            min(row["eager_ms"], row["compile_ms"]) / row["landrace_ms"]
        )
    return row | ratios


def summarise(rows: list[Row], all_tasks: list[str]) -> dict[str, Any]:
    """A target over all tasks is met only if every one was measured; None is no verdict."""
    shares = {row["task"]: row["share_of_limit"] for row in rows if "share_of_limit" in row}
    speedups = {r["task"]: r["speedup_over_pytorch"] for r in rows if "speedup_over_pytorch" in r}
    failed = [row["task"] for row in rows if "failure" in row]
    slower = [task for task, speedup in speedups.items() if speedup * MAX_TIME_OVER_PYTORCH < 1]
    mean_share = statistics.geometric_mean(shares.values()) if shares else None
    long_ms = next((r.get("landrace_ms") for r in rows if r["task"] == "softmax_long"), None)

    def verdict(measured: dict[str, float], holds: bool) -> bool | None:
        return False if failed else holds if set(measured) == set(all_tasks) else None

    return {
        "measured": len(shares),
        "failed": failed,
        "slower_than_pytorch": slower,
        "geomean_share_of_limit": mean_share,
        "geomean_speedup_over_pytorch": (
            statistics.geometric_mean(speedups.values()) if speedups else None
        ),
        "targets": {
            f"at least {MIN_TASKS} tasks": verdict(shares, len(shares) >= MIN_TASKS),
            f"geometric mean of at least {MIN_MEAN_SHARE:.0%} of the limit": verdict(
                shares, (mean_share or 0) >= MIN_MEAN_SHARE
            ),
            f"none over {MAX_TIME_OVER_PYTORCH - 1:.0%} slower than PyTorch": (
                False if slower else verdict(speedups, True)
            ),
            f"softmax_long in at most {MAX_SOFTMAX_LONG_MS} ms": (
                None if long_ms is None else long_ms <= MAX_SOFTMAX_LONG_MS
            ),
        },
    }


def write_csv(rows: list[Row], file: Path) -> None:
    rounded = [{k: f"{v:.5g}" if isinstance(v, float) else v for k, v in r.items()} for r in rows]
    search.write_csv(rounded, file, COLUMNS)


HEADING = (
    f"{'task':18} {'ms':>7} {'eager':>7} {'compile':>7} {'limit':>6} {'speedup':>7} "
    f"{'evals':>5} {'wall s':>6}  schedule"
)


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def format_row(row: Row) -> str:
    if "failure" in row:
        return f"{row['task']:18} FAILED: {' '.join(row['failure'].split())[:200]}"
    times = (_cell(row.get(f"{who}_ms"), ".4f") for who in ("landrace", "eager", "compile"))
    return (
        f"{row['task']:18} {' '.join(time.rjust(7) for time in times)} "
        f"{row['share_of_limit']:6.1%} {_cell(row.get('speedup_over_pytorch'), '.3f'):>7} "
        f"{row['evaluations']:5} {row['wall_seconds']:6.1f}  {row['schedule'][:110]}"
    )


def format_summary(summary: dict[str, Any]) -> str:
    words = {True: "met", False: "NOT MET", None: "not judged"}
    lines = [
        f"Geometric means of {summary['measured']} tasks: "
        f"{_cell(summary['geomean_share_of_limit'], '.1%')} of the bandwidth limit, "
        f"a speed-up of {_cell(summary['geomean_speedup_over_pytorch'], '.3f')} "
        "over the better of eager and torch.compile"
    ]
    lines += [f"{words[met]:>10}: {target}" for target, met in summary["targets"].items()]
    return "\n".join(lines)
