"""Where `compute` must round to 16 bits, as eager PyTorch does after every operator.

A kernel keeps f32 between operators, which is at least as exact, and cannot be told from eager's
result in a 16-bit output. But rounding shows in a wider or integer result, and decides the side of
a step. So every value that leads to one of those is rounded.
"""

from __future__ import annotations

from collections.abc import Sequence

from landrace.tracing import families
from landrace.tracing.steps import Step, Value

_EXACT = (
    families.WHOLE_VIEWS
    | families.PART_VIEWS
    | families.CASTS
    | families.FILLS
    | families.words("copy cat stack index gather index_select embedding relu neg abs amax amin")
)


def _is_narrow(value: Value) -> bool:
    return bool(value.dtype.is_floating_point and value.dtype.itemsize == 2)


def rounded_values(steps: Sequence[Step], needed: set[Value]) -> set[Value]:
    exposed: set[Value] = set()
    rounded: set[Value] = set()
    for step in reversed(steps):
        results = needed.intersection(step.outs)
        if step.name not in _EXACT:
            rounded |= results & exposed
        is_step = step.name in families.STEPS or step["rounding_mode"] is not None
        if is_step or results & exposed or not all(map(_is_narrow, results)):
            exposed.update(filter(_is_narrow, step.operands))
    return rounded
