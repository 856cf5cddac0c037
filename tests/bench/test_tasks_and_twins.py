import inspect
import math
import os
import subprocess
from pathlib import Path

import pytest
import torch
import yaml

from memory_bound import TASK_FILES
from search import ROOT
from task_data import compare, make_inputs, parse_type
from twins import TWINS

H100_L2_BYTES = 50 << 20
INTERPRETER = Path(os.environ.get("LANDRACE_BIN", ROOT / "build/bin")) / "interpret_task"
# The channels still make whole groups, and the rest differ from each other.
SMALL = {"batch": 2, "heads": 3, "rows": 4, "sequences": 5, "pairs": 6, "width": 10, "height": 9}
SMALL |= {"tokens": 40, "hidden": 33, "vocab": 37, "cols": 41, "channels": 64}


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


def interpret(task, inputs, folder):
    """The task's outputs from landrace's fp64 interpreter, each rounded to its type."""
    (folder / "task.yaml").write_text(yaml.safe_dump(task, sort_keys=False))
    for name, value in inputs.items():
        data = torch.as_tensor(value).flatten().view(torch.uint8)
        (folder / f"{name}.in").write_bytes(data.numpy().tobytes())
    printed = subprocess.run([INTERPRETER, folder], stdout=subprocess.PIPE, text=True, check=True)
    outputs = {}
    for line in printed.stdout.splitlines()[:-1]:
        name, type_text = line.split(maxsplit=1)
        dtype, shape = parse_type(type_text, {})
        wide = torch.float64 if dtype.is_floating_point else torch.int64
        data = bytearray((folder / f"{name}.out").read_bytes())
        outputs[name] = torch.frombuffer(data, dtype=wide).reshape(shape).to(dtype)
    return outputs


@pytest.mark.parametrize("name", TASK_FILES)
def test_a_twin_computes_what_its_task_does(name, tmp_path):
    task = yaml.safe_load(TASK_FILES[name].read_text())
    task["dims"] = {dim: SMALL[dim] for dim in task["dims"]}
    inputs = make_inputs(TASK_FILES[name], "cpu", task["dims"])
    interpreted = interpret(task, inputs, tmp_path)
    results = [*TWINS[name](**inputs), *(inputs[update] for update in task.get("updates", []))]
    for (output, value), result in zip(interpreted.items(), results, strict=True):
        compare(output, value, result)
