#!/usr/bin/env python3
"""Says how a model's answers fared in runs: how many were correct, and how fast.

    bench/prompts/figures.py RUN... [--landrace build/bin/landrace]

A first answer is one to a request to write, edit or cross. It counts once its fate is known, and a
failed one whose repair was never answered counts as failed.
"""

import argparse
import json
import subprocess
from typing import Any

Json = dict[str, Any]


def show(landrace: str, run: str) -> Json:
    command = [landrace, "show", run, "--json", "--calls", "--prompts", "--candidates"]
    report: Json = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    return report


def has_fate(call: Json) -> bool:
    return bool(call["settled"] and (call["candidate"] is None or call["verdict"]))


def count_answers(calls: list[Json]) -> Json:
    """`calls` are one task's calls for kernels."""
    answered = [call for call in calls if has_fate(call)]
    first = [call for call in answered if not call["label"].startswith("repair")]
    mended = {call["label"] for call in answered if call["verdict"] == "correct"}
    correct = sum(call["verdict"] == "correct" for call in first)
    return {
        "candidates": sum(call["candidate"] is not None for call in answered),
        "first_answers": len(first),
        "correct": correct,
        "within_one_repair": correct + sum(f"repair of {call['id']}" in mended for call in first),
    }


def task_figures(task: Json, calls: list[Json]) -> Json:
    own = [call for call in calls if call["task"] == task["folder"] and call["purpose"] == "kernel"]
    best = task["best"] or {}
    return {
        "name": task["name"],
        "device": task["device"],
        **count_answers(own),
        "evaluations": task["evaluations"],
        "baseline": task["baseline"],
        "best_ms": best.get("ms"),
        "speedup": best.get("speedup"),
        "stop_reason": task["stop_reason"],
    }


def run_figures(report: Json) -> Json:
    calls = report["calls"]
    tasks = [task_figures(task, calls) for task in report["tasks"]]
    counts = ("candidates", "first_answers", "correct", "within_one_repair")
    return {
        "tasks": tasks,
        **{count: sum(task[count] for task in tasks) for count in counts},
        "evolved_prompts": sum(prompt["origin"] == "evolved" for prompt in report["prompts"]),
        "reflections": sum(call["purpose"] == "reflection" and call["settled"] for call in calls),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--landrace", default="build/bin/landrace")
    arguments = parser.parse_args()
    figures = [run_figures(show(arguments.landrace, run)) for run in arguments.runs]
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
