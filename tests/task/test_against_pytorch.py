"""Holds every function of `compute` against CPU PyTorch in float64."""

import functools
import math
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
import torch
from pytorch_cases import CASES

PROGRAM = Path(os.environ.get("LANDRACE_BIN", "build/bin")) / "interpret_task"
TYPE_NAMES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bool: "bool",
}


@pytest.fixture(autouse=True)
def float64_by_default():
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(before)


def make_inputs():
    torch.manual_seed(0)
    inf, nan = math.inf, math.nan
    rough = torch.randn(8, 7)
    rough[0, 2] = rough[0, 5] = nan
    rough[1, 1] = rough[5, 1] = inf
    rough[2, 3:5] = rough[3] = -inf
    rough[6, 4] = rough[6, 0] = 9
    rough[7, 6] = 0
    sizes = [0, 1e-9, 0.3, 0.5, 1, 1.5, 2.5, 3, 7.25, 25, 300, 800, inf]
    return {
        "x": torch.randn(5, 7),
        "y": torch.randn(5, 7),
        "v": torch.randn(7),
        "p": torch.rand(5, 7),
        "i": torch.randint(-9, 10, (5, 7)),
        "j": torch.tensor([3, -2, 7, 1, -1, 2**31 - 1, -5], dtype=torch.int32).repeat(5, 1),
        "mask": torch.rand(5, 7) < 0.5,
        "labels": torch.tensor([3, 0, 6, 3, 1]),
        "some_labels": torch.tensor([2, -100, 6, 0, -100]),
        "image": torch.randn(2, 4, 7, 9),
        "channel": torch.randn(4),
        "filters": torch.randn(6, 2, 3, 2),
        "edge": torch.tensor([*sizes, *(-size for size in sizes), nan]),
        "rough": rough,
    }


def pytorch_names():
    names = {**vars(torch), **vars(torch.nn.functional), "torch": torch, "math": math}
    names["vector_norm"] = torch.linalg.vector_norm
    del names["float"]
    keeping_axes = (
        "sum prod mean amax amin argmax argmin any all var std norm vector_norm logsumexp"
    )
    for name in keeping_axes.split():
        names[name] = functools.partial(names[name], keepdim=True)
    for name in ("max", "min"):
        names[name] = functools.partial(extreme, names[name])
    return names


def extreme(function, x, other):
    return function(x, other, keepdim=True) if isinstance(other, int) else function(x, other)


def interpret(folder, code, inputs):
    """Gives the type and value of `out`, and the compulsory bytes read."""
    text = "inputs:\n"
    for name, value in inputs.items():
        text += f"  {name}: {TYPE_NAMES[value.dtype]}{list(value.shape)}\n"
        (folder / f"{name}.in").write_bytes(value.flatten().view(torch.uint8).numpy().tobytes())
    text += "compute: |\n" + "".join(f"  {line}\n" for line in code.splitlines())
    (folder / "task.yaml").write_text(text + "outputs: [out]\n")
    run = subprocess.run([PROGRAM, folder], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    type_name, sizes, read_bytes = re.fullmatch(r"out (\w+)\[(.*)\]\n(\d+)\n", run.stdout).groups()
    held_as = torch.float64 if "f" in type_name else torch.int64
    value = torch.frombuffer(bytearray((folder / "out.out").read_bytes()), dtype=held_as)
    shape = [int(size) for size in re.findall(r"\d+", sizes)]
    return type_name, value.reshape(shape), int(read_bytes)


def check(folder, ours, theirs):
    inputs = make_inputs()
    type_name, actual, _ = interpret(folder, ours, inputs)
    names = {**pytorch_names(), **inputs}
    exec(theirs, names)
    expected = names["out"]
    assert type_name == TYPE_NAMES[expected.dtype]
    if re.search("loss|entropy|kl_div", ours) and expected.dim() == 0:
        actual = actual.reshape(())  # A reduced loss keeps its axes.
    torch.testing.assert_close(
        actual, expected.to(actual.dtype), rtol=1e-11, atol=1e-12, equal_nan=True
    )


def sides(case):
    return (case, case) if isinstance(case, str) else case


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: sides(case)[0])
def test_expression_agrees_with_pytorch(tmp_path, case):
    ours, theirs = sides(case)
    check(tmp_path, f"out = {ours}", f"out = {theirs}")


@pytest.mark.parametrize(
    "code",
    [
        "a, b = chunk(image, 2, dim=1)\nout = a * b",
        "(peak, at) = max(x, 1)\nout = peak + at",
        "out = x * 1\nout += y\nout *= 2; out -= v\nout /= 3\nout **= 2",
        "x, y = y, x\nout = (x -  # a comment\n  2 * y) \\\n  + 1",
        "out = zeros_like(x)\nout[:, ::2] = y[:, :4]\nout[1:, 1::3] += 2\nout[-1] = v",
        "out = i.clone()\nout[2, 3] = 7.5\nout[..., None, 5:] = 1",
    ],
)
def test_statements_agree_with_python(tmp_path, code):
    check(tmp_path, code, code)


def test_every_function_has_a_case_and_is_in_the_manual():
    listed = subprocess.run([PROGRAM], capture_output=True, text=True, check=True)
    functions = set(listed.stdout.split())
    assert len(functions) > 200
    called = set(re.findall(r"(\w+)\(", " ".join(sides(case)[0] for case in CASES)))
    assert functions - called == set()
    manual = (Path(__file__).parents[2] / "docs/task-files.md").read_text()
    assert functions - set(re.findall(r"`(\w+)[`(]", manual)) == set()


def random_view(rng, shape):
    axis = rng.randrange(len(shape))
    size, count = shape[axis], math.prod(shape)
    start = rng.randrange(size)
    factor = rng.choice([n for n in range(1, count + 1) if count % n == 0])
    before = ":, " * axis
    return rng.choice(
        [
            f"out.permute({rng.sample(range(len(shape)), len(shape))})",
            f"out.reshape({factor}, -1)",
            f"out[{before}{start}::{rng.randint(1, 3)}]",
            f"out[{before}:{start + 1}]",
            f"out.flip({axis})",
            f"out.roll({rng.randint(-9, 9)}, {axis})",
            f"out.unfold({axis}, {rng.randint(1, min(size, 3))}, {rng.randint(1, 4)})",
            f"out.repeat_interleave(2, {axis})",
            f"pad(out, ({rng.randint(0, 2)}, 1), value={rng.randint(0, 1)})",
            f"cat([out[{before}{start}:], out[{before}:1] * 2], {axis})",
            f"sum(out, {axis})",
            "tril(out[None])",
        ]
    )


@pytest.mark.parametrize("seed", range(200))
def test_chain_of_views_agrees_and_its_reads_are_not_overestimated(tmp_path, seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    x = torch.randn([rng.randint(1, 8) for _ in range(3)], requires_grad=True)
    names = {**pytorch_names(), "out": x}
    code = "out = x"
    for _ in range(rng.randint(2, 6)):
        step = random_view(rng, names["out"].shape)
        names["out"] = eval(step, names)
        code += f"\nout = {step}"
    _, actual, read_bytes = interpret(tmp_path, code, {"x": x.detach()})
    torch.testing.assert_close(actual, names["out"].detach(), msg=code)
    names["out"].sum().backward()
    assert read_bytes <= 8 * x.grad.count_nonzero(), code
