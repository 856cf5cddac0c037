#!/usr/bin/env python3
"""Sets an evolved prompt, and insights, against the built-in prompt. Each call goes on until a wave
of requests awaits answers, and prints their files. The last writes the figures."""

import argparse
import hashlib
import json
import random
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import yaml

sys.path.append(str(Path(__file__).resolve().parents[1]))

from arm_figures import CONTROL, Json, figures_of_arms
from search import ROOT, Landrace, device_tag, environment, write_json

ARMS = (CONTROL, "evolved", "insights")
TRAINING = "training"
SEARCH_FLAGS = ("--target", "opencl", "--no-early-stop", "--no-counters", "--no-sanitizer")
# Only the model proposes, so that a kernel's time is that of its answer as it was written.
MODEL_FLAGS = ("--emitters", "llm", "--repairs", "0", "--no-reflection", "--llm-patience", "0.3s")
ANSWER_END = "END OF ANSWER"
CALL_AGAIN = 3

# A step runs landrace once, may be repeated after a kill, and gives the requests that it leaves.
Step = tuple[str, Callable[[], list[str]]]


def is_answered(request: str) -> bool:
    """Without its last line, an answer might be taken only after the run has stopped waiting."""
    answer = Path(request.replace(".prompt.md", ".answer.md"))
    ending = answer.read_text(errors="replace").strip() if answer.exists() else ""
    return ending.rpartition("\n")[2].strip(" \t`*.") == ANSWER_END


def busy_share() -> float:
    """Of all cores, over a fifth of a second."""

    def ticks() -> tuple[int, int]:
        counts = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
        return sum(counts), counts[3] + counts[4]

    total, idle = ticks()
    time.sleep(0.2)
    later_total, later_idle = ticks()
    return 1 - (later_idle - idle) / max(later_total - total, 1)


def copy_whole(source: Path, copy: Path) -> None:
    """A copy that is there is complete, and is left as it is."""
    if not copy.exists():
        draft = copy.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(source, draft).rename(copy)


class Experiment:
    def __init__(self, program: Path, plan_file: Path, work: Path) -> None:
        work.mkdir(parents=True, exist_ok=True)
        self.work, self.landrace = work, Landrace(program, work / "log")
        self.plan: Json = yaml.safe_load(plan_file.read_text())
        self.state: Json = {"plan": self.plan, "salt": secrets.token_hex(), "steps": {}}
        if (work / "state.json").exists():
            self.state = json.loads((work / "state.json").read_text())
        if self.state["plan"] != self.plan:
            raise SystemExit(f"{work} was begun with another plan than {plan_file}")
        self.tasks = [task["name"] for task in self.plan["trial"]]
        self.save()

    def save(self) -> None:
        write_json(self.state, self.work / "state.draft")
        (self.work / "state.draft").replace(self.work / "state.json")

    def model(self, search: str) -> str:
        """Each search has a folder of requests, whose name tells nothing of it."""
        name = hashlib.sha256(f"{self.state['salt']} {search}".encode()).hexdigest()[:10]
        return f"dir:{self.work / 'mail' / name}"

    def report(self, *arguments: str | Path) -> Json:
        report: Json = json.loads(self.landrace.call(*arguments, "--json"))
        return report

    def show(self, run: str) -> Json:
        return self.report("show", self.work / "runs" / run, "--calls", "--candidates", "--prompts")

    def search(self, run: str, tasks: list[Json], *flags: str | Path) -> Json:
        """Begins the run, or resumes it."""
        folder = self.work / "runs" / run
        if (folder / "store").exists():
            return self.report("resume", folder, *flags)
        files = [self.work / "tasks" / f"{task['name']}.yaml" for task in tasks]
        for file, task in zip(files, tasks, strict=True):
            file.parent.mkdir(exist_ok=True)
            file.write_text(yaml.safe_dump(task | {"outputs": ["y"]}, sort_keys=False))
        return self.report("run", *files, "--out", folder, *flags)

    def open_task(self, place: int) -> list[str]:
        """The arms go on from copies of this run, so they share its baseline, ceilings and seed."""
        flags = ["--evals", "1", "--knowledge", "none", "--seed", str(place + 1), *SEARCH_FLAGS]
        self.search(f"opening/{self.tasks[place]}", [self.plan["trial"][place]], *flags)
        return []

    def train(self, turn: int) -> list[str]:
        """Takes the last turn's answers, and asks for this turn's if there is one."""
        tasks, turns = self.plan["training"], self.plan["training_answers"]
        flags = ["--llm", self.model(TRAINING), "--llm-concurrency", "64", "--insights"]
        flags += [
            "--evals",
            str(1 + sum(turns[:turn])),
            "--evolve-every",
            str(len(tasks) * turns[0]),
        ]
        flags += ["--knowledge", str(self.work / "knowledge" / TRAINING), "--no-starter"]
        flags += ["--seed", "0"]
        if turn > len(turns):
            flags += ["--max-calls", str(len(self.show(TRAINING)["calls"]))]
        report = self.search(TRAINING, tasks, *flags, *SEARCH_FLAGS, *MODEL_FLAGS)
        return list(report["llm"]["waiting"])

    def choose_prompt(self) -> list[str]:
        """The pool's best if that is an evolved one, and otherwise its newest."""
        evolved = [each for each in self.show(TRAINING)["prompts"] if each["origin"] == "evolved"]
        if not evolved:
            run = self.work / "runs" / TRAINING
            raise SystemExit(f"no prompt evolved; `landrace show {run} --prompts` says why")
        self.state["prompt"] = max(evolved, key=lambda each: (each["best"], each["id"]))
        (self.work / "texts").mkdir(exist_ok=True)
        for name, text in self.state["prompt"]["sections"].items():
            (self.work / "texts" / f"{name}.md").write_text(text + "\n")
        return []

    def try_arm(self, arm: str, task: str) -> list[str]:
        """Takes the search's answer if it has one, and asks for the next if any is left."""
        search = f"{arm}/{task}"
        run, knowledge = self.work / "runs" / search, self.work / "knowledge" / search
        copy_whole(self.work / "runs/opening" / task, run)
        copy_whole(self.work / "knowledge" / TRAINING, knowledge)
        answers = self.plan["trial_answers"]
        flags = ["--llm", self.model(search), "--llm-concurrency", "1", "--no-evolution"]
        flags += ["--max-calls", str(answers), "--evals", str(1 + answers)]
        flags += [
            "--knowledge",
            str(knowledge),
            "--insights" if arm == "insights" else "--no-insights",
        ]
        flags += ["--prompts", str(self.work / "texts")] if arm == "evolved" else []
        return list(self.report("resume", run, *flags, *MODEL_FLAGS)["llm"]["waiting"])

    def trial_steps(self, turn: int) -> Iterator[Step]:
        """A task's arms are measured one after another, in a drawn order, so drift favours none."""
        for task in self.tasks:
            for arm in random.Random(f"{turn} {task}").sample(ARMS, len(ARMS)):
                yield f"{arm}/{task}/{turn}", partial(self.try_arm, arm, task)

    def stages(self) -> Iterator[list[Step]]:
        """Each but the last ends in a wave of requests."""
        turns = len(self.plan["training_answers"])
        training: list[Step] = [
            (f"{TRAINING}/all/{turn}", partial(self.train, turn)) for turn in range(1, turns + 2)
        ]
        openings: list[Step] = [
            (f"opening/{task}", partial(self.open_task, place))
            for place, task in enumerate(self.tasks)
        ]
        for turn in range(turns):
            yield [*openings[turn::turns], training[turn]]
        yield [training[-1], ("prompt", self.choose_prompt), *self.trial_steps(1)]
        for turn in range(2, self.plan["trial_answers"] + 2):
            yield list(self.trial_steps(turn))

    def treatment_of(self, request: str) -> Json:
        """Read from the request itself, and not from the flags that were meant to cause it."""
        text, sections = Path(request).read_text(), self.state["prompt"]["sections"]
        guidance = text.partition("\n# How to work\n")[2].partition("\n# ")[0]
        evolved = "".join(f"## {name.title()} {section}" for name, section in sections.items())
        insights = text.partition("\n# From earlier searches\n")[2].partition("\n# ")[0]
        return {
            "has_evolved_prompt": "".join(guidance.split()) == "".join(evolved.split()),
            "insights": insights.count("\n- ") + text.count("\n# The winner of a similar task\n"),
        }

    def record_of(self, arm: str, name: str) -> Json:
        report = self.show(f"{arm}/{name}")
        (task,) = report["tasks"]
        candidates = {candidate["id"]: candidate for candidate in task["candidates"]}
        answers = []
        for call in report["calls"]:
            verdict = call["verdict"] or "no_kernel"
            timed = candidates[call["candidate"]] if verdict == "correct" else {}
            answers.append(
                {"job": call["label"], "verdict": verdict, "idea": call["outcome"]}
                | {key: timed.get(key) for key in ("ms", "low_ms", "high_ms", "speedup")}
                | {"prompt_tokens": call["input_tokens"], **self.treatment_of(call["file"])}
            )
        if len(answers) != self.plan["trial_answers"] or not task["finished"]:
            raise SystemExit(f"{report['folder']} did not take all of its answers")
        best = task["best"]
        return {
            "task": name,
            "answers": answers,
            "plain_ms": task["baseline"]["ms"],
            "final_ms": best["ms"],
            "final_speedup": best["speedup"],
        }

    def results(self) -> Json:
        searches = {arm: [self.record_of(arm, task) for task in self.tasks] for arm in ARMS}
        training = self.show(TRAINING)
        calls = training["calls"]
        host = environment(self.landrace.program) | {"device": training["tasks"][0]["device"]}
        return {
            "environment": host,
            "busiest_before_a_step": max(step["busy"] for step in self.state["steps"].values()),
            "most_requests_for_one_context": self.state.get("batch", 1),
            **figures_of_arms(searches),
            "training": {
                "kernel_answers": sum(call["purpose"] == "kernel" for call in calls),
                "correct": sum(call["verdict"] == "correct" for call in calls),
                "evolution_answers": sum(call["purpose"] == "evolution" for call in calls),
                "rounds": training["rounds"],
                "chosen_prompt": self.state["prompt"],
            },
            "searches": searches,
            "plan": self.plan,
        }

    def announce(self, wave: int, stage: list[Step], batch: int) -> bool:
        """Prints the unanswered requests, and says whether there are any.

        A line never mixes arms, or a context would carry one arm's advice into another's answers.
        """
        by_arm: dict[str, list[str]] = {}
        for name, _ in stage:
            by_arm.setdefault(name.split("/")[0], []).extend(self.state["steps"][name]["requests"])
        lines = []
        for arm, requests in by_arm.items():
            size = batch if arm in ARMS else 1
            groups = (requests[start : start + size] for start in range(0, len(requests), size))
            lines += [" ".join(x for x in group if not is_answered(x)) for group in groups]
        if not any(lines):
            return False
        for arm, mark in (("evolved", "has_evolved_prompt"), ("insights", "insights")):
            if lacking := sum(not self.treatment_of(x)[mark] for x in by_arm.get(arm, [])):
                tell(f"warning: {lacking} requests of the arm `{arm}` lack what it tests")
        if CONTROL in by_arm:
            self.state["batch"] = max(batch, self.state.get("batch", 1))
            self.save()
        waiting = sum(len(line.split(".prompt.md")) - 1 for line in lines)
        tell(f"wave {wave}: {waiting} requests await answers that end with `{ANSWER_END}`")
        print("\n".join(sorted(filter(None, lines))))
        return True


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def advance(experiment: Experiment, options: argparse.Namespace) -> int:
    start, done = time.monotonic(), experiment.state["steps"]
    for wave, stage in enumerate(experiment.stages(), 1):
        for name, step in stage:
            if name in done:
                continue
            if (busy := min(busy_share(), busy_share())) > options.most_busy:
                tell(f"the cores are {busy:.0%} busy, which would move the times; call again")
                return CALL_AGAIN
            done[name] = {"requests": step(), "busy": round(busy, 2)}
            experiment.save()
            if time.monotonic() - start > options.seconds and name != stage[-1][0]:
                tell(f"{sum(x not in done for x, _ in stage)} steps are left for now; call again")
                return CALL_AGAIN
        if experiment.announce(wave, stage, options.batch):
            return 0
    results = experiment.results()
    file = options.out / f"prompt-arms-{device_tag(results['environment']['device'])}.json"
    write_json(results, file)
    tell(f"{json.dumps(results['over_control'], indent=1)}\nfinished: {file}")
    return 0


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the experiment's folder, which must not move")
    parser.add_argument("--landrace", type=Path, default=ROOT / "build/bin/landrace")
    parser.add_argument("--plan", type=Path, default=Path(__file__).with_suffix(".yaml"))
    parser.add_argument("--out", type=Path, default=ROOT / "bench/results")
    parser.add_argument("--batch", type=int, default=1, help="the trial's requests on a line")
    parser.add_argument("--seconds", type=float, default=90, help="start no step after these")
    parser.add_argument("--most-busy", type=float, default=0.25, help="share of the cores in use")
    options = parser.parse_args(arguments)
    if options.batch < 1:
        parser.error("--batch must be at least 1")
    return advance(Experiment(options.landrace, options.plan, options.work.resolve()), options)


if __name__ == "__main__":
    sys.exit(main())
