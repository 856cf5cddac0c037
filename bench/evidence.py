#!/usr/bin/env python3
"""Measures whether each mechanism pays: the search's parts, the starter pack's knowledge, and
landrace beside its peers. Run it again to go on after a stop. See docs/ablations.md."""

import argparse
import json
import math
import signal
import subprocess
import sys
import time
from pathlib import Path

from search import ROOT, Landrace, device_tag, environment, write_json

PARTS = ("ablation", "knowledge", "peers")
OUT_OF_TIME = 3


class Evidence:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.landrace: Path = options.landrace.absolute()
        self.deadline: float = time.monotonic() + options.seconds

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def bench(self, program: str, results_name: str, *flags: str) -> bool:
        """Results that leave a task out are kept apart, and count as a failure."""
        options = self.options
        shared = [
            f"--recordings={options.work / 'recordings'}",
            f"--evals={options.evals}",
            f"--seeds={options.seeds}",
        ]
        done = subprocess.run(
            [self.landrace.with_name(program), *shared, *flags],
            stdout=subprocess.PIPE,
            timeout=None if math.isinf(self.deadline) else self.seconds_left(),
        )
        if done.stdout:
            results = json.loads(done.stdout)
            partial = "-partial" if done.returncode else ""
            file = options.out / f"{results_name}-{device_tag(results['device'])}{partial}.json"
            write_json(environment(self.landrace) | results, file)
            print(file, flush=True)
        return done.returncode == 0

    def ablation(self) -> bool:
        flags = (f"--tasks={self.options.tasks}", f"--live={self.options.live}")
        return self.bench("ablation_bench", "ablation", *flags)

    def knowledge(self) -> bool:
        base = self.options.work / "starter"
        Landrace(self.landrace).call("kb", "starter", "--knowledge", base)
        flags = (f"--unseen={self.options.tasks}", f"--knowledge={base}")
        return self.bench("warm_start_bench", "warm-start", *flags)

    def peers(self) -> bool:
        command: list[str | Path] = [
            *(sys.executable, ROOT / "bench/beside_peers/compare.py"),
            self.options.kernelbench.absolute(),
            *(f"--landrace={self.landrace}", f"--out={self.options.out}"),
            # It stops by itself, and ends its compilers.
            f"--seconds={self.seconds_left()}",
        ]
        complete = subprocess.run(command, stdout=sys.stderr).returncode == 0
        if not complete and self.seconds_left() == 0:
            raise subprocess.TimeoutExpired(command, self.options.seconds)
        return complete

    def completes(self, part: str) -> bool:
        try:
            self.options.work.mkdir(parents=True, exist_ok=True)
            return bool(getattr(self, part)())
        except (OSError, RuntimeError) as error:
            print(f"{part}: {error}", file=sys.stderr)
            return False

    def failed_parts(self) -> list[str]:
        parts = [part for part in PARTS if part in self.options.only]
        failed = [part for part in parts if not self.completes(part)]
        # A warm search can lower a best known time. This second pass measures nothing.
        again = {"ablation", "knowledge"} <= set(parts) - set(failed)
        return [*failed, "ablation"] if again and not self.completes("ablation") else failed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernelbench", type=Path, nargs="?", help="a checkout, for the peers")
    parser.add_argument("--only", default=",".join(PARTS), help="some of %(default)s")
    parser.add_argument("--landrace", type=Path, default=ROOT / "build/bin/landrace")
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results")
    parser.add_argument("--work", type=Path, default=ROOT / "runs/evidence", help="for one card")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after these")
    parser.add_argument("--tasks", default=ROOT / "bench/ablation/tasks.yaml")
    parser.add_argument("--evals", type=int, default=100, help="for each search (default 100)")
    parser.add_argument("--seeds", type=int, default=5, help="for each method (default 5)")
    parser.add_argument("--live", type=int, default=3, help="tasks to search live too (default 3)")
    options = parser.parse_args()
    options.only = options.only.split(",")
    if unknown := [part for part in options.only if part not in PARTS]:
        parser.error(f"--only has no part '{unknown[0]}', only {', '.join(PARTS)}")
    if "peers" in options.only and options.kernelbench is None:
        parser.error("the peers need a checkout of KernelBench; or give --only ablation,knowledge")
    if options.kernelbench is not None and not options.kernelbench.is_dir():
        parser.error(f"{options.kernelbench} is not a folder")
    if not options.seconds > 0:
        parser.error("--seconds must be above 0")
    return options


def main() -> int:
    options = parse_options()
    # An exception ends the child too, which would otherwise go on adding to the recordings.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        failed = Evidence(options).failed_parts()
    except subprocess.TimeoutExpired:
        print("out of time; the same command goes on from here", file=sys.stderr)
        return OUT_OF_TIME
    if failed:
        print(f"not complete: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
