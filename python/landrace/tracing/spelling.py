"""How values, numbers and sizes are written in `compute`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch

from landrace.manifest import Precision
from landrace.tracing.errors import NotDynamic
from landrace.tracing.steps import SYMBOLIC, TYPE_NAMES, Value, exact

DIM = "tokens"
_INFIX = {"Add": "+", "Mul": "*", "FloorDiv": "//", "Mod": "%", "PythonMod": "%"}


def _expression(size: Any) -> str:
    if size.is_Integer or size.is_Symbol:
        return str(size)
    if size.is_number:
        return repr(float(size))
    kind, parts = type(size).__name__, [_expression(part) for part in size.args]
    if kind in _INFIX:
        return "(" + f" {_INFIX[kind]} ".join(parts) + ")"
    if kind in ("Min", "Max") and len(parts) == 2:
        return f"{kind.lower()}({', '.join(parts)})"
    raise NotDynamic(f"the size {size} is not one that a task file can state")


@dataclass
class Spelling:
    precision: Precision
    symbols: Mapping[Any, Any]  # What stands for each: its example's size, or the run-time dim.
    shapes: Mapping[Value, list[Any]] = field(default_factory=dict)  # Those that folding changed.

    def __call__(self, thing: Any) -> str:
        if isinstance(thing, Value):
            return thing.name
        if isinstance(thing, (*SYMBOLIC, sympy.Basic)):
            return _expression(sympy.sympify(exact(thing)).subs(self.symbols))
        if isinstance(thing, list | tuple):
            return f"[{', '.join(map(self, thing))}]"
        if isinstance(thing, torch.dtype):
            return TYPE_NAMES.get(thing, str(thing))
        return repr(thing)

    def sizes(self, value: Value) -> list[Any]:
        return self.shapes.get(value, value.shape)

    def shape(self, value: Value) -> str:
        return self(self.sizes(value))

    def call(self, function: str, *args: Any, **kwargs: Any) -> str:
        """Keywords that are None are left out."""
        named = (f"{key}={self(value)}" for key, value in kwargs.items() if value is not None)
        return f"{function}({', '.join([*map(self, args), *named])})"
