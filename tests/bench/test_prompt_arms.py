"""Runs bench/prompts/arms.py on a tiny plan with a fake model, and tests its statistics."""

import contextlib
import io
import json
import os
import re
from pathlib import Path

import pytest

import arms
from arm_figures import against_control, figures_of_arm, student_quantile, wilson_interval

LANDRACE = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve() / "landrace"
PLAN = """\
training_answers: [2, 1]
trial_answers: 2
training: [{name: doubled, inputs: {x: "f32[4096]"}, compute: y = 2 * x}]
trial: [{name: tripled, inputs: {x: "f32[4096]"}, compute: y = 3 * x}]
"""
FAKE_ADVICE = "- A fake model's advice."
FAKE_EVOLUTION = f"""\
SUMMARY: adds a line

SECTION: pitfalls
<<<<<<< SEARCH
=======
{FAKE_ADVICE}
>>>>>>> REPLACE
"""
# Its loop makes it far slower than the plain program, so that even noisy times give an insight.
FAKE_KERNEL = """\
IDEA: unroll the loop
```opencl
/* landrace
launch: [{kernel: scale, grid: [4096], block: [1], args: [x, y]}]
*/
__kernel void scale(__global const float* x, __global float* y) {
  for (volatile int k = 0; k < ROUNDS; ++k) y[get_global_id(0)] = FACTOR * x[get_global_id(0)];
}
```
"""


def fake_answer(request, serial):
    """The evolved prompt's answers are wrong, and the others' correct."""
    if "SECTION:" in request:
        return FAKE_EVOLUTION
    factor = 5 if FAKE_ADVICE in request else 2 if "The task: doubled" in request else 3
    return FAKE_KERNEL.replace("FACTOR", str(factor)).replace("ROUNDS", str(2000 + serial))


def call(folder, *flags):
    """The status and the printed requests."""
    fixed = [folder / "work", "--landrace", LANDRACE, "--plan", folder / "plan.yaml"]
    fixed += ["--out", folder, "--most-busy", "1", "--seconds", "inf"]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = arms.main([*map(str, fixed), *flags])
    return status, [Path(name) for name in printed.getvalue().split()]


def answer_file(request):
    return request.with_name(request.name.replace("prompt", "answer"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, waves = tmp_path_factory.mktemp("experiment"), []
    (folder / "plan.yaml").write_text(PLAN)
    while requests := call(folder)[1]:
        waves.append(requests)
        for place, request in enumerate(requests):
            answer = fake_answer(request.read_text(), 10 * len(waves) + place)
            answer_file(request).write_text(answer + "END OF ANSWER\n")
    return folder, waves, json.loads((folder / "prompt-arms-cpu.json").read_text())


def test_requests_come_in_the_planned_waves_and_training_is_counted_apart(finished):
    _, waves, results = finished
    assert [len(wave) for wave in waves] == [2, 2, 3, 3]
    assert [results["training"][f"{kind}_answers"] for kind in ("kernel", "evolution")] == [3, 1]


def test_each_arm_gets_what_it_tests_and_is_credited_with_its_own_answers(finished):
    counts = {
        arm: (each["with_evolved_prompt"], each["with_insights"], each["correct_at_once"]["count"])
        for arm, each in finished[2]["arms"].items()
    }
    assert counts == {"control": (0, 0, 2), "evolved": (2, 0, 0), "insights": (0, 2, 2)}


def test_the_arms_first_requests_differ_in_nothing_else(finished):
    def rest(request):
        text = request.read_text().replace(str(answer_file(request)), "")
        text = re.sub(r"# (From earlier searches|The winner of a).*?\n(?=# )", "", text, flags=re.S)
        return text.replace(FAKE_ADVICE + "\n", "")

    assert len({rest(request) for request in finished[1][2]}) == 1


def test_no_path_names_an_arm(finished):
    folder, waves, _ = finished
    for request in waves[2] + waves[3]:
        assert re.fullmatch(
            r"work/mail/[\da-f]+/[\da-f-]+\.prompt\.md", str(request.relative_to(folder))
        )


def test_an_answer_without_its_last_line_is_still_awaited(finished):
    folder, waves, _ = finished
    answer = answer_file(waves[-1][1])
    whole = answer.read_text()
    answer.write_text(whole.replace("END OF ANSWER", ""))
    outcome = call(folder)
    answer.write_text(whole)
    assert outcome == (0, [waves[-1][1]])


def test_a_plan_cannot_change_once_it_is_begun(finished, tmp_path):
    (tmp_path / "other.yaml").write_text(PLAN.replace("3 * x", "4 * x"))
    with pytest.raises(SystemExit, match="another plan"):
        call(finished[0], "--plan", str(tmp_path / "other.yaml"))


def test_nothing_is_measured_on_busy_cores(tmp_path, monkeypatch):
    (tmp_path / "plan.yaml").write_text(PLAN)
    monkeypatch.setattr(arms, "busy_share", lambda: 0.6)
    assert call(tmp_path, "--most-busy", "0.5") == (arms.CALL_AGAIN, [])
    assert not (tmp_path / "work/runs").exists()


def made_up_search(*speedups):
    marks = {"has_evolved_prompt": False, "insights": 0, "prompt_tokens": 100}
    answers = [{"speedup": x, "verdict": "correct" if x else "wrong", **marks} for x in speedups]
    return {"answers": answers, "final_speedup": max(1, *filter(None, speedups))}


def test_a_failure_leaves_the_plain_program_as_the_best_so_far():
    figures = figures_of_arm([made_up_search(None, 8), made_up_search(4, 2)])
    assert [turn["mean"] for turn in figures["best_so_far"]] == pytest.approx([2, 32**0.5])
    assert figures["correct_at_once"]["share"] == 0.75


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [((1.1, 1.12, 1.09), "better"), ((0.9, 0.88, 0.91), "worse"), ((0.9, 1.5, 1.2), "undecided")],
)
def test_pairing_shows_a_steady_difference_among_unlike_tasks(gains, verdict):
    controls = [2, 30, 400]
    own = [made_up_search(gain * control) for gain, control in zip(gains, controls, strict=True)]
    figures = against_control(own, list(map(made_up_search, controls)))
    assert figures["verdict"] == figures["first_answer_verdict"] == verdict


def test_intervals_agree_with_the_tables():
    assert list(map(student_quantile, (1, 4, 14))) == pytest.approx(
        [12.706, 2.776, 2.145], abs=1e-3
    )
    assert wilson_interval(30, 30) == pytest.approx([0.8865, 1], abs=1e-4)
