import inspect
import math

import pytest
import yaml

from memory_bound import TASK_FILES
from task_data import parse_type
from twins import TWINS

H100_L2_BYTES = 50 << 20


def test_every_task_has_a_twin_and_every_twin_a_task():
    assert sorted(TWINS) == sorted(TASK_FILES)


@pytest.mark.parametrize("name", TASK_FILES)
def test_a_twin_takes_its_tasks_inputs(name):
    task = yaml.safe_load(TASK_FILES[name].read_text())
    assert task["name"] == name
    assert list(inspect.signature(TWINS[name]).parameters) == list(task["inputs"])


@pytest.mark.parametrize("name", TASK_FILES)
def test_a_tasks_inputs_are_far_larger_than_l2(name):
    task = yaml.safe_load(TASK_FILES[name].read_text())
    types = [form if isinstance(form, str) else form["type"] for form in task["inputs"].values()]
    parsed = [parse_type(text, task["dims"]) for text in types]
    assert sum(dtype.itemsize * math.prod(shape) for dtype, shape in parsed) > 5 * H100_L2_BYTES
