"""Reduces a problem's sizes until the interpreter can run it, by one rule for all problems.

The largest whole number that the file assigns at its top level is divided, alone or with its
equals, and stays so if the module still runs and has less to do.
"""

import ast
import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from landrace.original import init_arguments, run_source
from landrace.tracing.sources import with_sizes

SMALLEST_DIVIDED = 6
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
        self.total += sum(counts) if all(counts[:1]) else math.inf
        return made


def _work(source: str) -> float:
    with contextlib.suppress(Exception), torch.device("meta"), torch.no_grad():
        namespace = run_source(source, "shrunk.py")
        module, inputs = namespace.Model(*init_arguments(namespace)), namespace.get_inputs()
        with _Work() as work:
            module(*inputs)
        return float(work.total + sum(x.numel() for x in inputs if torch.is_tensor(x)))
    return math.inf


def _literal_assignments(source: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign):
            with contextlib.suppress(NameError):  # It follows other names.
                own: dict[str, Any] = {}
                exec(ast.unparse(statement), {"__builtins__": {}}, own)
                names |= own
    return names


def _divisions(numbers: list[Any], at: int) -> Iterator[list[Any]]:
    n = numbers[at]
    for smaller in dict.fromkeys([n // 2 ** max(n.bit_length() - 5, 1), n // 2]):
        yield [smaller if place == at else x for place, x in enumerate(numbers)]
        if numbers.count(n) > 1:
            yield [smaller if type(x) is int and x == n else x for x in numbers]


def shrunk(source: str) -> str:
    numbers, structure = tree_flatten(_literal_assignments(source))
    work, stuck, best = _work(source), set[int](), source
    while work > MOST_WORK:
        free = [at for at, n in enumerate(numbers) if type(n) is int and at not in stuck]
        at = max(free, key=lambda place: numbers[place], default=None)
        if at is None or numbers[at] < SMALLEST_DIVIDED:
            break
        stuck.add(at)
        for fewer in _divisions(numbers, at):
            text = with_sizes(source, tree_unflatten(fewer, structure))
            if (less := _work(text)) < work:
                numbers, work, best = fewer, less, text
                stuck.remove(at)
                break
    return best
