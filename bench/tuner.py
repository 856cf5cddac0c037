#!/usr/bin/env python3
"""How near the optimum landrace's tuner, random search and Kernel Tuner get on recorded spaces.

Each gets the same number of distinct configurations, failed ones included. Needs kernel_tuner
(PyPI), unless --no-peer is given. docs/tuning.md says where the recorded spaces come from.
"""

import argparse
import csv
import json
import math
import os
import random
import statistics
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path

import tuner_peer
from search import ROOT, Landrace

OURS, RANDOM = "landrace", "random"
TARGETS = {100: 0.88, 200: 0.94}
ALL_SPACES = "all"


@dataclass(frozen=True)
class Run:
    strategy: str
    file: Path
    evaluations: int
    seed: int


@dataclass(frozen=True)
class Row:
    strategy: str
    space: str
    evaluations: int
    seeds: int
    mean: float
    margin: float  # Half of a 95% interval over seeds.


def share_reached(run: Run, landrace: Landrace) -> float:
    space = tuner_peer.read_space(run.file)
    if run.strategy == OURS:
        flags = ["--evals", str(run.evaluations), "--seed", str(run.seed), "--json"]
        report = json.loads(landrace.call("tune", "--replay", run.file, *flags, "--candidates"))
        tried = [tuple(each["params"][n] for n in space.values) for each in report["candidates"]]
    elif run.strategy == RANDOM:
        count = min(run.evaluations, len(space.times))
        tried = random.Random(run.seed).sample(list(space.times), count)
    else:
        tried = tuner_peer.search(run.file, run.strategy, run.evaluations, run.seed)
    return space.share(tried, run.evaluations)


def summarise(shares: dict[Run, float]) -> list[Row]:
    """A row for each space, and one for their mean, of one strategy."""
    by_seed: dict[tuple[str, str, int], dict[int, list[float]]] = {}
    for run, share in shares.items():
        for space in run.file.name.partition(".json")[0], ALL_SPACES:
            seeds = by_seed.setdefault((run.strategy, space, run.evaluations), {})
            seeds.setdefault(run.seed, []).append(share)
    rows = []
    for key, seeds in sorted(by_seed.items()):
        means = [statistics.fmean(each) for each in seeds.values()]
        spread = statistics.stdev(means) / math.sqrt(len(means)) if len(means) > 1 else math.nan
        rows.append(Row(*key, len(means), statistics.fmean(means), 1.96 * spread))
    return rows


def overall(rows: Sequence[Row]) -> dict[int, float]:
    return {row.evaluations: row.mean for row in rows if row.space == ALL_SPACES}


class Bench:
    def __init__(self, options: argparse.Namespace, pool: ProcessPoolExecutor) -> None:
        self.options, self.pool = options, pool
        self.files = sorted(file.resolve() for file in options.folder.glob("*.json*"))
        self.shares: dict[Run, float] = {}

    def measure(self, strategy: str, seeds: int) -> list[Row]:
        cases = product(self.files, self.options.evals, range(1, seeds + 1))
        runs = [Run(strategy, *case) for case in cases]
        new = [run for run in runs if run not in self.shares]
        reach = partial(share_reached, landrace=Landrace(self.options.landrace))
        self.shares.update(zip(new, self.pool.map(reach, new), strict=True))
        rows = summarise({run: self.shares[run] for run in runs})
        means = ", ".join(f"{mean:.3f} at {count}" for count, mean in overall(rows).items())
        print(f"{strategy}, {seeds} seeds: {means}", flush=True)
        return rows

    def measure_peer(self) -> list[Row]:
        """Screens every strategy on a few seeds, and gives the best at each budget all seeds."""
        print(f"Kernel Tuner {version('kernel_tuner')}")
        screened = {}
        for strategy in tuner_peer.strategies():
            try:
                screened[strategy] = self.measure(strategy, self.options.screen)
            except Exception as error:
                print(f"{strategy} does not run: {type(error).__name__}: {error}", flush=True)
        finalists = set()
        for count in self.options.evals:
            ranked = sorted((overall(rows)[count], name) for name, rows in screened.items())
            finalists |= {name for _, name in ranked[-self.options.finalists :]}
        for strategy in sorted(finalists):
            screened[strategy] = self.measure(strategy, self.options.seeds)
        return [row for rows in screened.values() for row in rows]


def write_rows(rows: Sequence[Row], file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["strategy", "space", "evaluations", "seeds", "mean", "low", "high"])
        for row in rows:
            shares = row.mean, row.mean - row.margin, row.mean + row.margin
            head = row.strategy, row.space, row.evaluations, row.seeds
            writer.writerow([*head, *(f"{share:.4f}" for share in shares)])


def verdicts(ours: Sequence[Row], peers: Sequence[Row]) -> list[str]:
    lines = []
    for count, mean in overall(ours).items():
        bars = {"the target": TARGETS[count]} if count in TARGETS else {}
        level = [row for row in peers if (row.space, row.evaluations) == (ALL_SPACES, count)]
        if level:
            best = max(level, key=lambda row: (row.seeds, row.mean))
            bars[f"Kernel Tuner's {best.strategy}"] = best.mean
        for name, bar in bars.items():
            verdict = "met" if mean >= bar else "NOT MET"
            lines.append(f"{count} evaluations: {mean:.3f} against {name}, {bar:.3f}: {verdict}")
    return lines


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of Kernel Tuner cache files")
    parser.add_argument("--landrace", type=Path, default=ROOT / "build/bin/landrace")
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results/tuner.csv")
    parser.add_argument("--evals", type=int, nargs="+", default=list(TARGETS))
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--screen", type=int, default=4, help="seeds for each of the peer's")
    parser.add_argument("--finalists", type=int, default=4, help="of the peer's, at each budget")
    parser.add_argument("--no-peer", action="store_true", help="leave Kernel Tuner out")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if not any(options.folder.glob("*.json*")):
        parser.error(f"{options.folder} has no .json or .json.gz file")
    return options


def main() -> int:
    options = parse_options()
    os.environ["OMP_NUM_THREADS"] = "1"  # The runs are parallel already.
    with ProcessPoolExecutor(options.jobs) as pool:
        bench = Bench(options, pool)
        peers = [] if options.no_peer else bench.measure_peer()
        ours = bench.measure(OURS, options.seeds)
        write_rows([*ours, *bench.measure(RANDOM, options.seeds), *peers], options.out)
    print("\n".join(verdicts(ours, peers)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
