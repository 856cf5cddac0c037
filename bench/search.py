"""Runs the landrace program for a benchmark, and records what it ran on."""

import argparse
import csv
import json
import os
import platform
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


def argument_parser(description: str | None, budget: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--landrace", type=Path, default=ROOT / "build/bin/landrace")
    parser.add_argument("--budget", default=budget, help=f"for each search (default {budget})")
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results")
    return parser


@dataclass(frozen=True)
class Landrace:
    program: Path
    log: Path | None = None  # Standard error is appended here, or else passed on.
    timeout: float | None = None

    def call(self, *arguments: str | Path) -> str:
        """Returns standard output."""
        command = [self.program.absolute(), *arguments]
        with self.log.open("a") if self.log else nullcontext() as log:
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, timeout=self.timeout)
        if done.returncode != 0:
            ending = self.log.read_text().splitlines()[-1:] if self.log else []
            failure = f"landrace {arguments[0]} exited with {done.returncode}"
            raise RuntimeError(": ".join([failure, *ending]))
        return done.stdout.decode()

    def search(self, task_file: Path, folder: Path, *options: str) -> dict[str, Any]:
        """A cold search: the task's entry in the run's JSON, with the whole command's time as
        `wall_seconds`."""
        start = time.monotonic()
        cold = ["--knowledge", "none", "--no-counters"]
        output = self.call("run", task_file, "--out", folder, "--json", *cold, *options)
        task: dict[str, Any] = json.loads(output)["tasks"][0]
        return task | {"wall_seconds": time.monotonic() - start}


def environment(landrace: Path) -> dict[str, Any]:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "landrace": Landrace(landrace).call("--version").strip(),
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "system": platform.freedesktop_os_release().get("PRETTY_NAME"),
    }


def device_tag(device: str) -> str:
    """For file names: "h100" for an NVIDIA H100 80GB HBM3, and "cpu" for PoCL's devices."""
    if re.match("pthread|cpu", device):
        return "cpu"
    model = re.search(r"\b[A-Z]{1,2}\d{1,4}[A-Z]?\b", device)
    return (model[0] if model else re.sub(r"\W+", "-", device).strip("-")).lower()


def write_json(content: dict[str, Any], file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content, indent=2) + "\n")


def write_csv(rows: Sequence[dict[str, Any]], file: Path, columns: Sequence[str] = ()) -> None:
    """Without `columns`, those of the first row."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, columns or list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
