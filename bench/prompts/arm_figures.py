"""The figures of arms.py. A task is the unit of every interval, as its answers share a search."""

import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any

Json = dict[str, Any]
CONTROL = "control"


def student_quantile(freedom: int) -> float:
    """At 97.5%. With t = sqrt(freedom) * tan(a), the density of a is that of cos(a)^(freedom-1)."""
    steps = 20_000
    weights = [math.cos((k + 0.5) / steps * math.pi / 2) ** (freedom - 1) for k in range(steps)]
    left = 0.95 * sum(weights)
    for k, weight in enumerate(weights):
        if left <= weight:
            return math.sqrt(freedom) * math.tan((k + left / weight) / steps * math.pi / 2)
        left -= weight
    raise AssertionError("the weights sum to more than their 95%")


def mean_of(values: Iterable[float], back: Callable[[float], float] = float) -> Json:
    """With Student's interval at 95%, which takes two values. `back` undoes a transform."""
    known = list(values)
    figure: Json = {"mean": None, "interval": None, "tasks": len(known)}
    if known:
        figure["mean"] = back(mean := statistics.fmean(known))
    if len(known) > 1:
        margin = student_quantile(len(known) - 1) * statistics.stdev(known) / math.sqrt(len(known))
        figure["interval"] = [back(mean - margin), back(mean + margin)]
    return figure


def geometric_mean_of(values: Iterable[float | None]) -> Json:
    return mean_of((math.log(value) for value in values if value), math.exp)


def wilson_interval(hits: int, count: int) -> list[float]:
    """Student's would have no width where all are correct. This takes answers as independent."""
    z = statistics.NormalDist().inv_cdf(0.975)
    margin = z * math.sqrt(hits * (count - hits) / count + z * z / 4)
    return [(hits + z * z / 2 + sign * margin) / (count + z * z) for sign in (-1, 1)]


def share_correct(search: Json) -> float:
    return statistics.fmean(answer["verdict"] == "correct" for answer in search["answers"])


def best_so_far(search: Json, answers: int) -> float:
    """The plain program stands until an answer beats it."""
    return max(1.0, *(float(answer["speedup"] or 0) for answer in search["answers"][:answers]))


def typical_speedup(search: Json) -> float | None:
    speedups = [answer["speedup"] for answer in search["answers"] if answer["speedup"]]
    return statistics.geometric_mean(speedups) if speedups else None


def figures_of_arm(searches: list[Json]) -> Json:
    answers = [answer for search in searches for answer in search["answers"]]
    correct = sum(answer["verdict"] == "correct" for answer in answers)
    turns = range(1, len(searches[0]["answers"]) + 1)
    return {
        "answers": len(answers),
        "with_evolved_prompt": sum(answer["has_evolved_prompt"] for answer in answers),
        "with_insights": sum(answer["insights"] > 0 for answer in answers),
        "correct_at_once": {
            "count": correct,
            "share": correct / len(answers),
            "interval": wilson_interval(correct, len(answers)),
        },
        "speedup_of_correct_answers": geometric_mean_of(map(typical_speedup, searches)),
        "best_so_far": [
            geometric_mean_of(best_so_far(x, turn) for x in searches) for turn in turns
        ],
        "final_speedup": geometric_mean_of(search["final_speedup"] for search in searches),
        "prompt_tokens": mean_of(
            statistics.fmean(answer["prompt_tokens"] for answer in search["answers"])
            for search in searches
        ),
    }


def verdict_of(ratio: Json) -> str:
    low, high = ratio["interval"] or (1, 1)
    return "better" if low > 1 else "worse" if high < 1 else "undecided"


def against_control(searches: list[Json], controls: list[Json]) -> Json:
    """Both lists have the same tasks in the same order. Above 1, the arm is ahead."""
    pairs = list(zip(searches, controls, strict=True))

    def ratio(figure: Callable[[Json], float | None]) -> Json:
        values = ((figure(own), figure(control)) for own, control in pairs)
        return geometric_mean_of(own / control for own, control in values if own and control)

    final = ratio(lambda search: search["final_speedup"])
    first = ratio(lambda search: search["answers"][0]["speedup"])
    return {
        "verdict": verdict_of(final),
        "first_answer_verdict": verdict_of(first),
        "final_speedup": final,
        "first_answer_if_both_correct": first,
        "speedup_of_correct_answers": ratio(typical_speedup),
        "share_correct_difference": mean_of(share_correct(a) - share_correct(b) for a, b in pairs),
    }


def figures_of_arms(searches: dict[str, list[Json]]) -> Json:
    return {
        "arms": {arm: figures_of_arm(own) for arm, own in searches.items()},
        "over_control": {
            arm: against_control(own, searches[CONTROL])
            for arm, own in searches.items()
            if arm != CONTROL
        },
    }
