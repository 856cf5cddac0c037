"""The conditions on dynamic sizes under which an exported graph holds.

A branch such as `if tokens % 8 == 0` leaves nothing in the graph or in a size's range. Export keeps
it as a line of Python over the call's arguments, `L['x'].size()[0] % 8 == 0`.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch.utils._pytree import tree_unflatten

from landrace.manifest import Symbol
from landrace.tracing.errors import NotDynamic
from landrace.tracing.steps import exact

_SIZE = re.compile(r"L(\[[^]]+\])+(\.\w+\(\)(\[\d+\])?)?")
# Each size up to these is tried. Beyond them, the greatest and those near a number in a guard are.
_EVERY_TOKEN_COUNT, _EVERY_BATCH = 8192, 17


class _Arguments(dict[str, Any]):
    """By forward's parameters, of which export has spelt out any *args and **kwargs."""

    def __missing__(self, starred: str) -> Any:
        numbered = (re.fullmatch(rf"{starred}_(\d+)", name) for name in self)
        return {**self, **{int(match[1]): self[match[0]] for match in numbered if match}}


def read_guards(exported: Any) -> list[str]:
    """As Python expressions over the sizes' symbols."""
    if not (guards := getattr(exported, "_guards_code", None)):
        return []
    fakes = {node.name: node.meta.get("val") for node in exported.graph.nodes}
    specs = exported.graph_signature.input_specs
    leaves = [fakes[spec.arg.name] for spec in specs if spec.kind == InputKind.USER_INPUT]
    args, kwargs = tree_unflatten(leaves, exported.call_spec.in_spec)
    names = exported.module_call_graph[0].signature.forward_arg_names or []
    arguments = _Arguments(zip(names, args, strict=False), flat_args=leaves) | kwargs

    def symbol(size: re.Match[str]) -> str:
        try:
            return str(exact(eval(size[0], {"L": _Arguments(arguments)})))
        except (LookupError, AttributeError, TypeError):
            return size[0]

    return [_SIZE.sub(symbol, guard) for guard in guards]


def _sizes_to_try(symbol: Symbol, most: int, every: int, guard: str) -> list[int]:
    low, high = max(symbol.low, 2), min(symbol.high or most, most)
    near = (int(n) + step for n in re.findall(r"\b\d+\b", guard) for step in (-1, 0, 1))
    sizes = {*range(low, min(high, low + every)), *near, high}
    return sorted(size for size in sizes if low <= size <= high)


def check_guards(
    guards: Sequence[str], examples: Mapping[Any, int], symbols: Mapping[str, Symbol], most: int
) -> None:
    """Raises NotDynamic unless they hold wherever the symbols' product is at most `most`.

    The last symbol counts the tokens, and any before it the batch.
    """
    scope = {"math": math, "torch": torch, **{str(key): n for key, n in examples.items()}}
    extents = [*[_EVERY_BATCH] * (len(symbols) - 1), _EVERY_TOKEN_COUNT]
    for guard in dict.fromkeys(guards):
        tried = [
            _sizes_to_try(symbol, most, every, guard)
            for symbol, every in zip(symbols.values(), extents, strict=True)
        ]
        calls = (sizes for sizes in itertools.product(*tried) if math.prod(sizes) <= most)
        try:
            holds = all(
                itertools.starmap(eval(f"lambda {', '.join(symbols)}: {guard}", scope), calls)
            )
        except (NameError, SyntaxError, ArithmeticError):
            holds = False
        if not holds:
            names = dict(zip(reversed(list(symbols)), ("tokens", "batch"), strict=False))
            for symbol, name in names.items():
                guard = re.sub(rf"\b{symbol}\b", name, guard)
            raise NotDynamic(f"the module was traced along a path that needs {guard}")
