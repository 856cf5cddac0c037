"""Folds a batch axis into the run-time dim, where the module treats every row alike.

The graph is then written for a batch of one, with batch * tokens rows. That is the same computation
only if no step tells the two axes apart, so each value's pair of axes is followed from the inputs,
and any step that is not known to leave them alone ends the attempt.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch.utils._pytree import tree_leaves

from landrace.tracing import families
from landrace.tracing.errors import NotDynamic
from landrace.tracing.families import words
from landrace.tracing.steps import SYMBOLIC, Step, Value, exact

# The axes of the batch and of the tokens. They are equal where a reshape has merged the two.
Rows = tuple[int, int]

_ALONG_DIM = families.PART_VIEWS | words(
    "cat stack sum mean prod amax amin argmax argmin max min any all logsumexp var std var_mean "
    "std_mean linalg_vector_norm norm softmax log_softmax _softmax _log_softmax cumsum cumprod "
    "glu flip roll repeat_interleave index_select gather slice_scatter select_scatter"
)
_NORMS = words("layer_norm native_layer_norm rms_norm")
# The operand that may have rows, on any axis but its last.
_PRODUCTS = {"linear": "input", "matmul": "self", "mm": "self", "addmm": "mat1"}


@dataclass
class Folding:
    batch: Any
    tokens: Any
    rows: dict[Value, Rows]
    needed: set[Value]

    def shapes(self) -> dict[Value, list[Any]]:
        folded = {}
        for value, (batch, tokens) in self.rows.items():
            folded[value] = shape = value.shape
            shape[batch] = 1
            shape[tokens] = self.tokens
        return folded

    def follow(self, steps: Sequence[Step]) -> None:
        for step in steps:
            for result in self.needed.intersection(step.outs):
                carriers = [x for x in step.operands if x in self.rows]
                if not carriers and not self._is_dynamic(step, result):
                    continue
                rows = self._rows_after(step, carriers, result) if carriers else None
                if rows is None or not self._holds(result, rows):
                    raise NotDynamic(
                        f"{step.label} at {step.origin} does not treat each row of the batch and "
                        "the tokens alike, so the two do not fold into one run-time dim"
                    )
                self.rows[result] = rows

    def _is_dynamic(self, step: Step, result: Value) -> bool:
        return _has_symbolic_argument(step) or not all(isinstance(n, int) for n in result.shape)

    def _holds(self, value: Value, rows: Rows) -> bool:
        batch, tokens = rows
        expected = {batch: self.batch, tokens: self.tokens * (self.batch if batch == tokens else 1)}
        return max(rows) < value.rank and all(
            size == expected[axis] if axis in expected else isinstance(size, int)
            for axis, size in enumerate(value.shape)
        )

    def _rows_after(self, step: Step, carriers: list[Value], result: Value) -> Rows | None:
        x = carriers[0]
        rows = self.rows[x]
        if step.name in families.RESHAPES:
            return self._reshaped(step.first, result) if step.first in self.rows else None
        if _has_symbolic_argument(step) and step.name not in families.EXPANSIONS:
            return None
        if step.name in families.PERMUTATIONS:
            order = families.permutation_of(step)
            return order.index(rows[0]), order.index(rows[1])
        if families.is_pointwise(step):
            return self._broadcast(step, carriers, result)
        if step.name == "slice" and x.shape == result.shape:
            return rows
        if step.name in _ALONG_DIM:
            return self._beside_dim(step, carriers, result)
        if step.name in ("pad", "constant_pad_nd"):
            return rows if max(rows) < x.rank - len(step["pad"]) // 2 else None
        if step.name in _NORMS:
            inner = len(step["normalized_shape"])
            return rows if carriers == [step.first] and max(rows) < x.rank - inner else None
        if step.name in _PRODUCTS:
            plain = all(other.rank <= 2 for other in step.operands if other is not x)
            is_left = carriers == [step[_PRODUCTS[step.name]]]
            return rows if plain and is_left and max(rows) < x.rank - 1 else None
        return rows if step.name == "embedding" and carriers == [step["indices"]] else None

    def _reshaped(self, x: Value, result: Value) -> Rows | None:
        """An axis is known by its size and by its stride in row-major order."""

        def places(value: Value, axis: int) -> list[tuple[Any, Any]]:
            size, stride = value.shape[axis], math.prod(value.shape[axis + 1 :])
            merged = size == self.batch * self.tokens
            return (
                [(self.batch, stride * self.tokens), (self.tokens, stride)]
                if merged
                else [(size, stride)]
            )

        batch, tokens = self.rows[x]
        axes = {place: axis for axis in range(result.rank) for place in places(result, axis)}
        wanted = places(x, batch)[0], places(x, tokens)[-1]
        return (axes[wanted[0]], axes[wanted[1]]) if set(wanted) <= axes.keys() else None

    def _broadcast(self, step: Step, carriers: list[Value], result: Value) -> Rows | None:
        from_the_end = {(self.rows[x][0] - x.rank, self.rows[x][1] - x.rank) for x in carriers}
        batch, tokens = from_the_end.pop()
        others = [x for x in step.operands if x in self.needed and x not in self.rows]
        if from_the_end or any(x.rank >= -batch and x.shape[batch] != 1 for x in others):
            return None
        return batch + result.rank, tokens + result.rank

    def _beside_dim(self, step: Step, carriers: list[Value], result: Value) -> Rows | None:
        x = carriers[0]
        rows = self.rows[x]
        dims = step["dims"] if step["dim"] is None else step["dim"]
        tensors = [step.first] if step.name == "index_select" else step.operands
        if dims in (None, []) or any(self.rows.get(other) != rows for other in tensors):
            return None
        axes = [axis % max(x.rank, result.rank) for axis in tree_leaves(dims)]
        change = (result.rank > x.rank) - (result.rank < x.rank)
        if change <= 0 and not set(axes).isdisjoint(rows):
            return None
        batch, tokens = (row + change * sum(axis <= row for axis in axes) for row in rows)
        return batch, tokens


def _has_symbolic_argument(step: Step) -> bool:
    leaves = tree_leaves([step.args, step.kwargs])
    return any(isinstance(x, SYMBOLIC) and not isinstance(exact(x), int) for x in leaves)
