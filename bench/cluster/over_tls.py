#!/usr/bin/env python3
"""A separate coordinator and worker over TLS, beside a local run of the same search."""

import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from fleet import await_address, running

from search import ROOT, Landrace, argument_parser, device_tag, environment, write_json

TARGET_SHARE = 0.9


def search_over_tls(
    program: Path, task: Path, work: Path, flags: list[str], own: list[str]
) -> None:
    token = ["--token-file", str(work / "token")]
    serve = ["serve", "--out", str(work / "served"), "--listen", "127.0.0.1:0"]
    with running(program, *serve, "--knowledge", "none", *token) as coordinator:
        await_address(work / "served", coordinator)
        address = (work / "served/.coordinator/address").read_text().split()[0]
        with running(program, "worker", "--connect", address, *token, *own):
            submit = ["submit", str(task), "--connect", address, *token, "--wait", "--json"]
            Landrace(program).call(*submit, "--no-counters", *flags)


def figures(task: dict[str, Any], budget_clock: float) -> dict[str, float]:
    """Where the time went: a worker is bound by its device if `device_share` is near 1."""
    answered = [one for one in task["candidates"] if one["device_seconds"] > 0]
    device = [one["device_seconds"] for one in answered]
    compiling = [one["compile_seconds"] for one in answered]
    return {
        "evaluations": task["evaluations"],
        "per_second": task["evaluations"] / budget_clock,
        "device_share": sum(device) / budget_clock,
        "device_ms_median": 1e3 * statistics.median(device),
        "device_ms_mean": 1e3 * statistics.mean(device),
        "device_ms_most": 1e3 * max(device),
        "compilers_busy": sum(compiling) / budget_clock,
        "compile_ms_median": 1e3 * statistics.median(compiling),
        "compile_ms_mean": 1e3 * statistics.mean(compiling),
    }


def main() -> int:
    parser = argument_parser(__doc__, budget="8s")
    parser.add_argument("--task", type=Path, default=ROOT / "configs/examples/rmsnorm.yaml")
    parser.add_argument("--pairs", type=int, default=2, help="each has a seed of its own")
    parser.add_argument("worker_flags", nargs="*", help="after --, for the worker over TLS")
    options = parser.parse_args()
    program = options.landrace.absolute()
    trials: dict[str, list[dict[str, float]]] = {"local": [], "tls": []}
    for seed in range(options.pairs):
        flags = ["--budget", options.budget, "--seed", str(seed), "--no-early-stop"]
        flags.append("--no-sanitizer")
        for manner in sorted(trials, reverse=seed % 2 == 1):
            with tempfile.TemporaryDirectory(prefix="landrace-bench-") as name:
                work = Path(name)
                if manner == "local":
                    Landrace(program).search(options.task, work / "run", *flags)
                else:
                    search_over_tls(program, options.task, work, flags, options.worker_flags)
                run = work / "run" if manner == "local" else next(work.glob("served/1-*"))
                shown = Landrace(program).call("show", run, "--candidates", "--json")
            task = json.loads(shown)["tasks"][0]
            trials[manner].append(figures(task, task["search_seconds"]))
            row = ", ".join(f"{key} {value:.4g}" for key, value in trials[manner][-1].items())
            print(f"{manner}, seed {seed}: {row}", flush=True)

    local, tls = (statistics.mean(one["per_second"] for one in trials[key]) for key in trials)
    met = tls >= TARGET_SHARE * local
    record = {
        "environment": environment(program) | {"device": task["device"]},
        "task": options.task.name,
        "budget": options.budget,
        **trials,
        "share": tls / local,
        "targets": {f"at least {TARGET_SHARE:.0%} of a local run": met},
    }
    write_json(record, options.out / f"over-tls-{device_tag(task['device'])}.json")
    print(
        f"{tls:.1f} evaluations a second over TLS, and {local:.1f} locally: {tls / local:.1%}. "
        f"The target of {TARGET_SHARE:.0%} is {'met' if met else 'NOT MET'}."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
