"""Reduces a problem's sizes until the interpreter can run it, by one rule for all problems.

The largest whole number in the file is divided: alone, with its equals, or with all that are at
least half its size. It stays so if the module still runs and has less to do.
"""

import ast
import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from landrace.original import init_arguments, run_source

SMALLEST_DIVIDED = 4
MOST_WORK = 60_000


class _Work(TorchDispatchMode):  # type: ignore[misc]
    """Counts elements made, and the terms of products."""

    total = 0.0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        made = op(*args, **(kwargs or {}))
        counts = [x.numel() for x in tree_leaves(made) if torch.is_tensor(x)]
        if op._opname == "convolution":
            counts[0] *= args[1].numel() // made.shape[1]
        elif op._opname in ("mm", "bmm", "addmm"):
            counts[0] *= args[op._opname == "addmm"].shape[-1]
        self.total += sum(counts)
        return made


def _work(source: str) -> float:
    with contextlib.suppress(Exception), torch.device("meta"), torch.no_grad():
        namespace = run_source(source, "shrunk.py")
        module, inputs = namespace.Model(*init_arguments(namespace)), namespace.get_inputs()
        with _Work() as work:
            counts = [x.numel() for x in (module(*inputs), *inputs) if torch.is_tensor(x)]
        return float(work.total + sum(counts)) if all(counts) else math.inf
    return math.inf


def _divisions(numbers: list[int], at: int) -> Iterator[list[int]]:
    n = numbers[at]
    for divisor in dict.fromkeys([2 ** max(n.bit_length() - 5, 1), 2]):
        yield [x // divisor if place == at else x for place, x in enumerate(numbers)]
        yield [x // divisor if x == n else x for x in numbers]
    yield [x // 2 if x >= max(n // 2, SMALLEST_DIVIDED) else x for x in numbers]


def shrunk(source: str) -> str:
    tree = ast.parse(source)
    literals = [x for x in ast.walk(tree) if isinstance(x, ast.Constant) and type(x.value) is int]
    numbers: list[Any] = [literal.value for literal in literals]

    def text(values: list[int]) -> str:
        for literal, value in zip(literals, values, strict=True):
            literal.value = value
        return ast.unparse(tree)

    work_of = functools.cache(_work)
    work, stuck = work_of(source), set[int]()
    while work > MOST_WORK:
        free = [at for at, n in enumerate(numbers) if n >= SMALLEST_DIVIDED and at not in stuck]
        if not free:
            break
        at = max(free, key=numbers.__getitem__)
        fewer = next((x for x in _divisions(numbers, at) if work_of(text(x)) < work), None)
        if fewer is None:
            stuck.add(at)
        else:
            numbers, work = fewer, work_of(text(fewer))
    if work > 100 * MOST_WORK:
        raise ValueError(f"its sizes cannot be reduced below {work:.0f} operations")
    return text(numbers)
