"""Holds the lowering of ATen's operators against PyTorch, on seeded random shapes and arguments.

LANDRACE_LOWERING_SEEDS=N tries N seeds of each family.
"""

import math
import os
import random

import pytest
import torch
from aten_cases import CASES
from tracing_testing import Traced

from interpreted import worst_error

SEEDS = range(int(os.environ.get("LANDRACE_LOWERING_SEEDS", "1")))

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def draw(seed):
    rng = random.Random(seed)
    torch.manual_seed(rng.getrandbits(32))
    shape = [rng.randint(2, 5) for _ in range(3)]

    def spatial(rank, low, high):
        return torch.randn(2, 4, *(rng.randint(low, high) for _ in range(rank)))

    tensors = {
        "x": torch.randn(shape),
        "y": torch.randn(shape[::-1]).permute(2, 1, 0),
        "p": torch.rand(shape),
        "i": torch.randint(-9, 10, shape),
        "mask": torch.rand(shape) < 0.5,
        "v": torch.randn(2 * shape[-1])[::2],
        "scores": torch.randn(5, shape[-1]),
        "labels": torch.randint(shape[-1], [5]),
        "line": spatial(1, 8, 13),
        "image": spatial(2, 7, 9),
        "volume": spatial(3, 3, 4),
        "channel": torch.randn(4),
        "filters": torch.randn(4, 4, rng.randint(1, 3), 2, 2),
    }
    arguments = {
        "n": shape[-1],
        "d": rng.randint(-3, 2),
        "keep": rng.random() < 0.5,
        "how": rng.choice(["mean", "sum", "none"]),
        "k": rng.randint(1, 3),
        "s": rng.randint(1, 3),
        "pad": rng.randint(0, 1),
        "dil": rng.randint(1, 2),
        "g": rng.choice([1, 2, 4]),
    }
    return tensors, {"torch": torch, "F": torch.nn.functional, "math": math, **arguments}


def check_family(family, seed, decomposed):
    cases = [line.strip() for line in CASES[family].strip().splitlines()]
    tensors, names = draw(f"{family} {seed}")

    def evaluate(given):
        return [eval(case, {**names, **given}) for case in cases]

    traced = Traced(evaluate, tensors, decomposed=decomposed)
    expected = evaluate(tensors)
    errors = dict(zip(cases, map(worst_error, traced.results(), expected), strict=True))
    assert {case: error for case, error in errors.items() if not error < 1e-9} == {}
    types = [f"torch.{result.dtype}" for result in traced.manifest.results]
    assert types == [str(each.dtype) for each in expected]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", CASES)
def test_operators_agree_with_pytorch(family, seed):
    check_family(family, seed, decomposed=False)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", CASES if len(SEEDS) > 1 else ["norms", "windows", "products"])
def test_program_that_was_decomposed_to_core_aten_agrees_too(family, seed):
    check_family(family, f"core {seed}", decomposed=True)
