"""Times `landrace resume` on a run of many candidates, and reads the coordinator's peak memory.

    python bench/store/resume.py --bin build/bin --out bench/store/results/resume.json

A short search with stand-in workers is grown with made-up results, and ends as in a crash. A resume
counts until a stand-in's first new result is acknowledged, and its memory until it has taken 2,000
more. The store's files are in the page cache.
"""

import argparse
import json
import os
import platform
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FURTHER_RESULTS = 2000


def start_stand_ins(bin_folder: Path, run: Path, *flags: str | Path) -> subprocess.Popen[bytes]:
    run.mkdir(exist_ok=True)
    words = ["--connect", str(run), "--workers", "8", "--seconds-each", "0.001", *map(str, flags)]
    return subprocess.Popen([bin_folder / "stand_in_workers", *words], stdout=subprocess.DEVNULL)


def make_run(bin_folder: Path, run: Path, tasks: int, candidates: int) -> dict[str, Any]:
    campaign = run.with_suffix(".yaml")
    sizes = [4096 + 128 * index for index in range(tasks)]
    entry = {"file": str(ROOT / "configs/tasks/rmsnorm.yaml"), "set": {"tokens": sizes}}
    campaign.write_text(json.dumps({"tasks": [entry], "budget": {"evals": 3}}))
    flags = ["--local-workers", "0", "--knowledge", "none", "--no-early-stop", "--no-counters"]
    with start_stand_ins(bin_folder, run) as workers:
        try:
            command = [str(bin_folder / "landrace"), "run", str(campaign), "--out", str(run)]
            subprocess.run([*command, *flags], check=True, capture_output=True)
        finally:
            workers.kill()
    grown = subprocess.check_output([bin_folder / "store_bench", "grow", run, str(candidates)])
    return dict(json.loads(grown))


def peak_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def time_resume(bin_folder: Path, run: Path, further: int) -> dict[str, float]:
    acks = run.with_suffix(".acks")
    acks.write_text("")
    command = [str(bin_folder / "landrace"), "resume", str(run), "--evals", "1000000000"]
    start = time.monotonic()
    coordinator = subprocess.Popen([*command, "--local-workers", "0"], stderr=subprocess.DEVNULL)

    def seconds_until(file: Path, lines: int) -> float:
        while not file.exists() or file.read_text().count("\n") < lines:
            if coordinator.poll() is not None:
                raise RuntimeError(f"resume ended with status {coordinator.returncode}")
            time.sleep(0.01)
        return time.monotonic() - start

    workers = None
    try:
        listening = seconds_until(run / ".coordinator/address", 0)
        workers = start_stand_ins(bin_folder, run, "--acks", acks)
        first = seconds_until(acks, 1)
        last = seconds_until(acks, further)
        return {
            "listening_seconds": round(listening, 2),
            "first_result_seconds": round(first, 2),
            "further_results_per_second": round(further / max(last - first, 0.01)),
            "peak_mb": round(peak_megabytes(coordinator.pid)),
        }
    finally:
        for process in filter(None, (coordinator, workers)):
            process.kill()
            process.wait()


def measure(args: argparse.Namespace, tasks: int, candidates: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        growth = make_run(args.bin, run, tasks, candidates)
        disk = sum(file.stat().st_size for file in (run / "store").iterdir())
        resume = time_resume(args.bin, run, args.further)
    row = {"candidates": candidates, "tasks": tasks, **resume, "disk_mb": round(disk / 1e6)}
    return {**row, "growth": growth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--candidates", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--tasks", type=int, nargs="+", default=[1, 300])
    parser.add_argument("--further", type=int, default=FURTHER_RESULTS)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    rows = []
    for candidates in args.candidates:
        for tasks in args.tasks:
            rows.append(measure(args, tasks, candidates))
            print(json.dumps(rows[-1]), flush=True)
    if args.out:
        machine = {"cores": os.cpu_count(), "architecture": platform.machine()}
        args.out.parent.mkdir(parents=True, exist_ok=True)
        args.out.write_text(json.dumps({"machine": machine, "runs": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
