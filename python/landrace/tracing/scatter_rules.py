"""Rules for writing through indices or a mask.

The graph has no scatter, so each element looks for the indices that point at it. PyTorch does not
say which value stays where an index repeats, so different values are taken only if none can meet.
"""

from __future__ import annotations

import math
from typing import Any

import torch

from landrace.tracing.rules import Expressions, rule
from landrace.tracing.spelling import Spelling
from landrace.tracing.steps import Step, Value

_MOST_COMPARISONS = 2**36


def _scatter(
    step: Step, spell: Spelling, axis: int, index: str, count: Any, source: str, mode: str
) -> str:
    """`index` has the result's rank, with `count` entries along the axis, and so has `source`.

    `mode` is "add" or "set", or "fill" for a source that is the same along the axis.
    """
    x, kind = step.first, spell(step.out.dtype)
    positions = f"arange({spell(x.shape[axis])})"
    positions += f".reshape({spell([x.shape[axis], *[1] * (x.rank - axis - 1)])})"
    if count == 1:
        new = f"{x.name} + {source}" if mode == "add" else source
        return f"where({index} == {positions}, {new}, {x.name})"
    if mode == "set":
        raise step.origin.error(
            f"{step.label}: writing different values through several indices is not supported, "
            "as the result is undefined where an index repeats"
        )
    work = count * math.prod(x.shape)
    if isinstance(work, int) and work > _MOST_COMPARISONS:
        raise step.origin.error(
            f"{step.label}: {count} indices are too many, as each element is compared with each"
        )
    hits = f"{index}.unsqueeze({axis + 1}) == {positions}"
    if mode == "fill":
        return f"where(any({hits}, {axis}, keepdim=False), {source}, {x.name})"
    total = f"sum(where({hits}, {source}.unsqueeze({axis + 1}), 0), {axis}, keepdim=False)"
    return f"{x.name} + {total if x.dtype.is_floating_point else f'{kind}({total})'}"


def _one_value(step: Step, spell: Spelling) -> str:
    """With the result's type and rank."""
    return f"full({[1] * step.out.rank}, {spell(step['value'])}, dtype={spell(step.out.dtype)})"


def _along(spell: Spelling, index: str, count: Any, axis: int, rank: int) -> str:
    return f"{index}.reshape({spell([count if each == axis else 1 for each in range(rank)])})"


@rule("scatter scatter_add scatter_reduce")
def _scatter_along(step: Step, spell: Spelling) -> Expressions:
    x, index, source = step.first, step["index"], step["src"]
    adds = step.name == "scatter_add" or step["reduce"] in ("add", "sum")
    if not x.rank or index.rank != x.rank or step["include_self"] is False:
        return None
    axis = step["dim"] % x.rank
    spans = all(spell(index.shape[at]) == spell(x.shape[at]) for at in range(x.rank) if at != axis)
    if not spans or (step["reduce"] and not adds):
        return None
    if source is None:
        text, mode = _one_value(step, spell), "fill"
    else:
        parts = ", ".join(f":{spell(size)}" for size in index.shape)
        text, mode = source.name + f"[{parts}]" * (source.shape != index.shape), "set"
    return _scatter(step, spell, axis, index.name, index.shape[axis], text, "add" if adds else mode)


@rule("index_add index_copy index_fill")
def _scatter_slices(step: Step, spell: Spelling) -> Expressions:
    x, count = step.first, math.prod(step["index"].shape)
    if not x.rank or (step["source"] and step["source"].rank != x.rank):
        return None
    axis, index = step["dim"] % x.rank, step["index"].name
    if step.name == "index_fill":
        index = f"({index} % {spell(x.shape[axis])})"
        source, mode = _one_value(step, spell), "fill"
    elif step.name == "index_copy":
        source, mode = step["source"].name, "set"
    else:
        source, mode = f"({step['source'].name} * {spell(step['alpha'])})", "add"
    return _scatter(
        step, spell, axis, _along(spell, index, count, axis, x.rank), count, source, mode
    )


def _put_under_mask(step: Step, spell: Spelling, axis: int, mask: Value) -> Expressions:
    x, value = step.first, step["values"]
    if set(value.shape) - {1}:
        return None
    spread = spell([*mask.shape, *[1] * (x.rank - axis - mask.rank)])
    new = f"{x.name + ' + ' if step['accumulate'] else ''}{value.name}.reshape([])"
    return f"where({mask.name}.reshape({spread}), {new}, {x.name})"


@rule("index_put _unsafe_index_put")
def _index_put(step: Step, spell: Spelling) -> Expressions:
    """Through one mask, one list of indices, or one index for each row: x[arange(n), labels]."""
    x, value = step.first, step["values"]
    given = {axis: index for axis, index in enumerate(step["indices"]) if index is not None}
    axis, index = given.popitem()
    if index.dtype == torch.bool:
        return None if given else _put_under_mask(step, spell, axis, index)
    rows = given.pop(axis - 1, None)
    by_row = (
        rows is not None
        and rows.counts
        and spell(rows.shape) == spell(index.shape) == spell([x.shape[axis - 1]])
    )
    if given or index.rank != 1 or (rows is not None and not by_row):
        return None
    # The values' sizes, on the axes of x.
    sizes = ([1] * x.rank + value.shape)[-(x.rank - by_row) :]
    sizes[axis:axis] = [1] * by_row
    wrapped = f"({index.name} % {spell(x.shape[axis])})"
    spread = _along(spell, wrapped, index.shape[0], axis - by_row, x.rank)
    source = f"{value.name}.reshape({spell(sizes)})"
    mode = "add" if step["accumulate"] else "fill" if sizes[axis] == 1 else "set"
    return _scatter(step, spell, axis, spread, 1 if by_row else index.shape[0], source, mode)
