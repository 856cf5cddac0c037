"""The sweep's results on disk, and what they come to."""

import csv
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Each suite's files, by the end of their names, and their columns after the problem and the track.
SUITES = {
    "memory": {
        "": "verdict speedup eager_ms compile_ms landrace_ms search_s total_s evaluations "
        "stop_reason schedule"
    },
    "all": {
        "": "verdict eager_ms compile_ms landrace_ms search_s total_s evaluations engine "
        "kernelbench_pass",
        "-schedules": "class collapsed stop_reason schedule",
    },
}
# The generator is developed on these, so the others show how it does on what it has not met.
DEVELOPMENT = {
    *(f"level1/{number}" for number in (6, 7, 50, 54, 57, 70, 82, 87, 97)),
    *(f"level2/{number}" for number in (1, 2, 3, 7, 9, 14, 24, 25, 35, 42, 56, 57, 58, 65, 74)),
}
# Their results do not depend on their inputs, so no mean counts them.
CONSTANT = {"level2/23", "level2/80", "level2/83"}


class Table:
    """It has a row for each problem and track."""

    def __init__(self, folder: Path, suite: str, tag: str) -> None:
        stem = f"kernelbench-{tag}" if suite == "all" else f"kernelbench-{suite}-{tag}"
        self.file = folder / f"{stem}.csv"
        self._files = {folder / f"{stem}{end}.csv": names for end, names in SUITES[suite].items()}
        self._rows: dict[tuple[str, str], Row] = {}
        for file in filter(Path.exists, self._files):
            for row in csv.DictReader(file.read_text().splitlines(keepends=True)):
                self._rows.setdefault((row["problem"], row["track"]), {}).update(row)

    def add(self, rows: list[Row]) -> None:
        self._rows |= {(row["problem"], row["track"]): row for row in rows}
        self.file.parent.mkdir(parents=True, exist_ok=True)
        for path, names in self._files.items():
            with path.open("w") as file:
                columns = ["problem", "track", *names.split()]
                writer = csv.DictWriter(file, columns, "", "ignore", lineterminator="\n")
                writer.writeheader()
                writer.writerows(self._rows.values())

    def problems(self) -> list[str]:
        return sorted({problem for problem, _ in self._rows})

    def of(self, names: Iterable[str], track: str) -> list[Row]:
        return [self._rows[name, track] for name in names if (name, track) in self._rows]


def number_of(row: Row) -> str:
    return str(row["problem"]).split("_")[0]


def speedup_of(row: Row) -> float | None:
    if row["verdict"] != "correct":
        return None
    baseline = min(float(row[key]) for key in ("eager_ms", "compile_ms") if row.get(key))
    return baseline / float(row["landrace_ms"])


def _mean_of(rows: Iterable[Row]) -> float | None:
    speedups = [speedup for row in rows if (speedup := speedup_of(row))]
    return statistics.geometric_mean(speedups) if speedups else None


def worst_of(rows: Iterable[Row]) -> list[Row]:
    """The ten with the least speed-up, of those that a mean counts."""
    counted = [row for row in rows if number_of(row) not in CONSTANT and speedup_of(row)]
    return sorted(counted, key=lambda row: speedup_of(row) or 0)[:10]


def summarise(rows: list[Row], expected: int) -> dict[str, Any]:
    counted = [row for row in rows if number_of(row) not in CONSTANT]
    speedups = {row["problem"]: speedup for row in counted if (speedup := speedup_of(row))}
    return {
        "problems": expected,
        "measured": len(speedups),
        "failed": [row["problem"] for row in rows if row["verdict"] != "correct"],
        "geometric_mean": _mean_of(counted),
        "least": min(speedups.values(), default=None),
        "below_0.97": {name: speedup for name, speedup in speedups.items() if speedup < 0.97},
        "longest_search_s": max((float(row.get("search_s") or 0) for row in rows), default=None),
    }


def summarise_level(rows: list[Row]) -> dict[str, Any]:
    """For rows of the whole suite. A failure counts against each fast_p."""
    rows = [row for row in rows if number_of(row) not in CONSTANT]
    speedups = {row["problem"]: speedup for row in rows if (speedup := speedup_of(row))}
    if not speedups:
        return {}
    return {
        "geometric_mean": _mean_of(rows),
        "median": statistics.median(speedups.values()),
        "by_class": {
            name: _mean_of(row for row in rows if row["class"] == name)
            for name in sorted({row["class"] for row in rows})
        },
        "without_collapsed": _mean_of(row for row in rows if row["collapsed"] != "yes"),
        "not_developed_on": _mean_of(row for row in rows if number_of(row) not in DEVELOPMENT),
        "fast_p": {
            str(p): sum(speedup >= p for speedup in speedups.values()) / len(rows)
            for p in (0.97, 1, 1.5, 2)
        },
        "worst": {row["problem"]: speedup_of(row) for row in worst_of(rows)},
    }
