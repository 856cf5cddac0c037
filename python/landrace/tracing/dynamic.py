"""Maps PyTorch's dynamic shapes to a task's one run-time dim."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from landrace.manifest import RunTimeDim, Size, Symbol
from landrace.tracing.errors import NotDynamic
from landrace.tracing.folding import Folding, Rows
from landrace.tracing.guards import check_guards
from landrace.tracing.spelling import DIM
from landrace.tracing.steps import Step, Value

_USUAL_MOST = 8192  # Where PyTorch has no upper bound.
_MOST_ELEMENTS = 2**31  # A winner is checked at the top of its range, so that must fit in memory.
_FEW, _MANY = 16, 4096


@dataclass
class Sizing:
    """How a module's sizes are read. With no `tokens`, they are all the example's."""

    examples: Mapping[Any, int]  # For every symbol.
    tokens: Any = None
    batch: Any = 1  # What is folded into the run-time dim: a number or a symbol.
    rows: dict[Value, Rows] = field(default_factory=dict)  # Of each input that has the dim.
    shapes: dict[Value, list[Any]] = field(default_factory=dict)
    symbols: dict[str, Symbol] = field(default_factory=dict)
    guards: Sequence[str] = ()

    @property
    def replacements(self) -> dict[Any, Any]:
        """What stands for each symbol in the task file."""
        dim = {} if self.tokens is None else {self.tokens: sympy.Symbol(DIM)}
        return {**self.examples, **dim}

    def example(self, size: Any) -> int:
        return size if isinstance(size, int) else int(size.subs(self.examples))

    def size(self, size: Any) -> Size:
        """As a manifest has it."""
        fixed = {key: n for key, n in self.examples.items() if str(key) not in self.symbols}
        number, factors = sympy.sympify(size).subs(fixed).as_coeff_mul()
        if not number.is_Integer or not all(factor.is_Symbol for factor in factors):
            raise NotDynamic(f"the size {size} is not a multiple of one run-time dim")
        names = sorted(map(str, factors), key=lambda name: name == str(self.tokens))
        return "*".join([str(number)] * (number != 1) + names) if names else int(number)

    def memory_order(self, value: Value) -> list[int]:
        """The axes from outermost to innermost. Those of size 1 keep their places."""
        strides = [self.example(stride) for stride in value.strides]
        real = [axis for axis, size in enumerate(value.shape) if size != 1]
        if any(strides[axis] == 0 for axis in real):
            return list(range(value.rank))
        ordered = iter(sorted(real, key=lambda axis: -strides[axis]))
        return [next(ordered) if axis in real else axis for axis in range(value.rank)]

    def strides(self, value: Value) -> list[Any]:
        """An input's. Only that of a folded batch depends on the dim."""
        strides: list[Any] = [self.example(stride) for stride in value.strides]
        if value in self.rows and self.rows[value][0] != self.rows[value][1]:
            batch, tokens = self.rows[value]
            strides[batch] = strides[tokens] * self.tokens
        return strides

    def run_time(self) -> RunTimeDim | None:
        return None if self.tokens is None else RunTimeDim(DIM, self.size(self.batch * self.tokens))

    def declaration(self, widest_row: int, tune_at: Sequence[int]) -> str:
        """The entry under `dims`."""
        symbols, example = self.symbols.values(), self.example(self.batch * self.tokens)
        batch = self.batch if isinstance(self.batch, int) else 1
        low = batch * math.prod(symbol.low for symbol in symbols)
        high = batch * math.prod(symbol.high or 0 for symbol in symbols)
        if not high:
            high = max(_USUAL_MOST * self.example(self.batch), example, *tune_at)
        high = min(high, max(_MOST_ELEMENTS // widest_row, example, *tune_at))
        check_guards(self.guards, self.examples, self.symbols, high // batch)
        if outside := [size for size in tune_at if not low <= size <= high]:
            raise ValueError(f"cannot tune at {outside[0]}: the dynamic size is {low} to {high}")
        # Few rows and many call for different kernels.
        ends = max(low, _FEW), min(high, _MANY)
        usual = {example, *(size for size in ends if not example / 8 < size < example * 8)}
        sizes = sorted(set(tune_at) or {size for size in usual if low <= size <= high})
        return f"{{range: [{low}, {high}], tune_at: {sizes}}}"


def _row_axes(value: Value, sizing: Sizing) -> list[int]:
    """The innermost dynamic axis, after the axes that lie outside it in memory."""
    order = [axis for axis in sizing.memory_order(value) if value.shape[axis] != 1]
    while order and isinstance(value.shape[order[-1]], int):
        order.pop()
    return order


def _input_rows(inputs: Sequence[Value], sizing: Sizing) -> tuple[list[Any], dict[Value, Rows]]:
    sizes: list[Any] = []
    rows = {}
    for value in inputs:
        if not (axes := _row_axes(value, sizing)):
            continue
        own = [value.shape[axis] for axis in axes]
        outer, inner = (sizing.example(value.strides[axis]) for axis in (axes[0], axes[-1]))
        adjacent = len(axes) == 1 or outer == inner * sizing.example(own[-1])
        if len(axes) > 2 or not adjacent or len(set(own)) < len(own):
            raise NotDynamic(f"the dynamic axis of '{value.name}' is not outermost in its memory")
        if (sizes and own != sizes) or not all(isinstance(n, int) or n.is_Symbol for n in own):
            raise NotDynamic(f"the dynamic sizes of '{value.name}' do not make one run-time dim")
        sizes, rows[value] = own, (axes[0], axes[-1])
    if not rows:
        raise NotDynamic("no tensor that the module reads has a dynamic size")
    return sizes, rows


def _bounds(symbol: Any, ranges: Mapping[Any, Any], example: int, least: int) -> Symbol:
    low, high = (ranges[symbol].lower, ranges[symbol].upper) if symbol in ranges else (2, sympy.oo)
    bounded = isinstance(high, sympy.Integer) and high < 2**62
    # PyTorch traces as if a size were at least 2, whatever its range.
    return Symbol(least if low <= 2 else int(low), int(high) if bounded else None, example)


def dynamic_sizing(
    fixed: Sizing,
    ranges: Mapping[Any, Any],
    steps: Sequence[Step],
    needed: set[Value],
    inputs: Sequence[Value],
    least: int,
) -> Sizing:
    """`least` is 1 if the graph is known to hold for a size of 1, and otherwise 2."""
    sizes, rows = _input_rows(inputs, fixed)
    for step in steps:
        if step.name == "squeeze" and step.first.rank:
            dims = range(step.first.rank) if step["dim"] is None else step["dim"]
            axes = [dims] if isinstance(dims, int) else dims
            least = least if all(isinstance(step.first.shape[n], int) for n in axes) else 2
    sizing = Sizing(fixed.examples, sizes[-1], math.prod(sizes[:-1]), rows)
    for symbol in sizes:
        if not isinstance(symbol, int):
            sizing.symbols[str(symbol)] = _bounds(symbol, ranges, fixed.examples[symbol], least)
    if len(sizes) > 1:
        folding = Folding(sizing.batch, sizing.tokens, dict(rows), needed)
        folding.follow(steps)
        sizing.shapes = folding.shapes()
        sizing.rows = folding.rows
    return sizing
