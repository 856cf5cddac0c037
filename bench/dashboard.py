#!/usr/bin/env python3
"""Times how long the dashboard and a report take to open in headless Chromium.

A short search with stand-in workers is grown with made-up results. A page counts from the start of
its navigation until all of its views are drawn. Each trial of the live page has a new server, which
has yet to read the run. The store is in the page cache.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent / "store"))

from chromium import Tab, chromium_tab
from processes import running
from resume import make_run
from search import ROOT, Landrace, environment, write_json

TARGET_SECONDS = 2
# Tasks, and candidates in all.
SHAPES = [(200, 100_000), (1, 100_000)]


def seconds_to_open(tab: Tab, url: str) -> float:
    tab.open(url)
    seconds = float(tab.value("performance.now()")) / 1000
    if tab.complaints or tab.value("document.querySelector('p.alarm') !== null"):
        raise RuntimeError(f"{url} has errors: {tab.complaints}")
    tab.leave()
    return seconds


def seconds_to_open_live(tab: Tab, program: Path, run: Path) -> float:
    with running(program, "dashboard", run, stderr=subprocess.PIPE) as server:
        assert server.stderr is not None
        return seconds_to_open(tab, server.stderr.readline().split()[-1])


def spread(seconds: list[float]) -> dict[str, float]:
    return {"median": round(statistics.median(seconds), 2), "longest": round(max(seconds), 2)}


def measure(tab: Tab, tasks: int, candidates: int, options: argparse.Namespace) -> dict[str, Any]:
    program, trials = options.landrace, range(options.trials)
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
        run, page = Path(work) / "run", Path(work) / "report.html"
        make_run(program, run, tasks, candidates)
        start = time.monotonic()
        Landrace(program, run.with_suffix(".log")).call("report", run, "--out", page)
        return {
            "tasks": tasks,
            "candidates": candidates,
            "writing_seconds": round(time.monotonic() - start, 1),
            "report_mb": round(page.stat().st_size / 1e6, 1),
            "report_seconds": spread([seconds_to_open(tab, page.as_uri()) for _ in trials]),
            "live_seconds": spread([seconds_to_open_live(tab, program, run) for _ in trials]),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landrace", type=Path, default=ROOT / "build/bin/landrace")
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results/dashboard.json")
    options = parser.parse_args()
    options.landrace = options.landrace.absolute()

    rows = []
    with chromium_tab() as tab:
        browser = tab.call("Browser.getVersion")["product"]
        for tasks, candidates in SHAPES:
            rows.append(measure(tab, tasks, candidates, options))
            print(json.dumps(rows[-1]), flush=True)
    longest = max(
        row[kind]["longest"] for row in rows for kind in ("report_seconds", "live_seconds")
    )
    target = f"opens in under {TARGET_SECONDS} s"
    record = {"environment": environment(options.landrace), "browser": browser, "runs": rows}
    write_json(record | {"targets": {target: longest < TARGET_SECONDS}}, options.out)
    print(f"{target}: {'met' if longest < TARGET_SECONDS else 'NOT MET'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
