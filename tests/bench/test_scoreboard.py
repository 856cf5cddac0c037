import csv

import pytest

import scoreboard
from search import device_tag

TASKS = ["softmax_long", *(f"task_{i}" for i in range(15))]


def made_up_row(task, ms=4.4, eager_ms=9.0, compile_ms=6.0):
    return scoreboard.with_ratios(
        {
            "task": task,
            "compulsory_bytes": 12e9,
            "torch_copy_bytes_per_second": 2.5e12,
            "landrace_copy_bytes_per_second": 3e12,
            "landrace_ms": ms,
            "eager_ms": eager_ms,
            "compile_ms": compile_ms,
        }
    )


def verdicts(rows):
    return list(scoreboard.summarise(rows, TASKS)["targets"].values())


def test_ratios_are_against_the_faster_copy_and_the_faster_pytorch():
    row = made_up_row("a", ms=5.0)
    assert row["share_of_limit"] == pytest.approx(0.8)
    assert row["speedup_over_pytorch"] == pytest.approx(1.2)


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        (made_up_row("softmax_long"), [True, True, True, True]),
        (made_up_row("softmax_long", ms=5.1), [True, True, True, False]),
        (made_up_row("softmax_long", eager_ms=4.28), [True, True, True, True]),
        (made_up_row("softmax_long", eager_ms=4.26), [True, True, False, True]),
        (made_up_row("softmax_long", ms=20), [True, False, False, False]),
        ({"task": "softmax_long", "failure": "wrong"}, [False, False, False, None]),
    ],
)
def test_one_task_can_break_each_target(first, expected):
    assert verdicts([first, *map(made_up_row, TASKS[1:])]) == expected


def test_a_part_of_the_tasks_meets_no_target_that_is_over_all_of_them():
    assert verdicts([made_up_row("task_0")]) == [None] * 4


def test_a_failure_keeps_its_whole_reason_in_the_table(tmp_path):
    reason = 'nvcc failed: "a", b\nc'
    scoreboard.write_csv([made_up_row("a"), {"task": "b", "failure": reason}], tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as stream:
        assert [row["failure"] for row in csv.DictReader(stream)] == ["", reason]


def test_result_files_are_named_for_the_device():
    devices = ["NVIDIA H100 80GB HBM3", "NVIDIA H200", "pthread-skylake-avx512", "NVIDIA RTX 4090"]
    assert list(map(device_tag, devices)) == ["h100", "h200", "cpu", "nvidia-rtx-4090"]
