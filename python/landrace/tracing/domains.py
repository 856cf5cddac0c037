"""The values that each input can meaningfully hold.

A floating input gets a range only from what the module does with it, and never from its example:
a module that was only ever shown torch.rand must still be right on negative numbers.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake

from landrace.tracing import families
from landrace.tracing.families import words
from landrace.tracing.steps import Step, Value

_LARGE, _SMALL = 1024.0, 2.0**-14
_NOT_NEGATIVE, _POSITIVE, _PROBABILITY = (0.0, _LARGE), (_SMALL, _LARGE), (0.0, 1.0)
# Outside these, the result is NaN or an error.
_FIRST_OPERAND = {
    "sqrt": _NOT_NEGATIVE,
    **dict.fromkeys(words("rsqrt log log2 log10"), _POSITIVE),
    "log1p": (-1 + 2.0**-7, _LARGE),
    **dict.fromkeys(words("asin acos"), (-1.0, 1.0)),
    "binary_cross_entropy": _PROBABILITY,
}
# These may drop a NaN, and so give a meaning to the values that made it.
_HIDING = (
    families.COMPARISONS
    | families.PART_VIEWS
    | words(
        "where masked_fill nan_to_num fmax fmin isnan isfinite index gather index_put tril triu"
    )
)


@dataclass
class Domain:
    low: float = -math.inf
    high: float = math.inf
    special: float | None = None

    @property
    def range(self) -> list[float] | None:
        return [self.low, self.high] if -math.inf < self.low <= self.high else None

    def narrow(self, low: float, high: float) -> None:
        self.low, self.high = max(self.low, low), min(self.high, high)


def _real_demands(step: Step) -> Iterator[tuple[Any, tuple[float, float]]]:
    if step.name in _FIRST_OPERAND:
        yield step.first, _FIRST_OPERAND[step.name]
    if step.name == "binary_cross_entropy":
        yield step["target"], _PROBABILITY
    if step.name == "logit" and step["eps"] is None:
        yield step.first, _PROBABILITY
    if step.name == "kl_div" and not step["log_target"]:
        yield step["target"], _NOT_NEGATIVE
    if step.name == "xlogy":
        yield step["other"], _POSITIVE
    if step.name == "pow" and isinstance(step["exponent"], float) and step["exponent"] % 1:
        yield step.first, _POSITIVE


def _index_demands(step: Step) -> Iterator[tuple[Any, Any]]:
    """Each index operand, and the size of what it indexes."""
    if step.name == "embedding":
        yield step["indices"], step["weight"].shape[0]
    elif "index" in step.bound and isinstance(step["index"], Value):
        yield step["index"], (step.first.shape or [1])[step["dim"]]
    elif step.name in words("index _unsafe_index index_put _unsafe_index_put"):
        pairs = zip(step["indices"], step.first.shape, strict=False)
        yield from (pair for pair in pairs if pair[0] and pair[0].dtype != torch.bool)
    elif step.name == "one_hot":
        yield step.first, step.out.shape[-1]
    elif "ignore_index" in step.bound and not step["target"].dtype.is_floating_point:
        yield step["target"], step.first.shape[min(1, step.first.rank - 1)]


class _Flow:
    def __init__(self, steps: Sequence[Step], results: Sequence[Value]) -> None:
        self.steps, self.results = steps, set(results)
        self.makers = {result: step for step in steps for result in step.outs}

    def reached(self, start: Sequence[Value]) -> tuple[set[Value], set[str]]:
        """The values that depend on these, and the operators that read any of them."""
        values, operators = set(start), set()
        for step in self.steps:
            if not values.isdisjoint(step.operands):
                values.update(step.outs)
                operators.add(step.name)
        return values, operators

    def source(self, value: Value, views: frozenset[str]) -> Value:
        """The value that this one repeats."""
        while (step := self.makers.get(value)) and step.name in views | families.CASTS:
            if step.first.dtype.is_floating_point != value.dtype.is_floating_point:
                break
            value = step.first
        return value

    def index_source(self, index: Value) -> Value:
        """Also through a cast, for labels that come as floats."""
        views = families.WHOLE_VIEWS | families.PART_VIEWS
        index = self.source(index, views)
        step = self.makers.get(index)
        return self.source(step.first, views) if step and step.name in families.CASTS else index

    def without_epsilon(self, value: Value) -> Value:
        """The x of x + 1e-6, whose sign is x's for all practical purposes."""
        value = self.source(value, families.WHOLE_VIEWS)
        step = self.makers.get(value)
        if (
            step
            and step.name == "add"
            and type(step["other"]) is float
            and 0 <= step["other"] < 0.01
        ):
            return self.source(step.first, families.WHOLE_VIEWS)
        return value

    def spoils_all(self, step: Step, source: Value) -> bool:
        """Whether a NaN from the step reaches every result that the source does."""
        spoilt, operators = self.reached(step.outs)
        return not operators & _HIDING and self.reached([source])[0] & self.results <= spoilt


def _example_range(example: Any) -> tuple[int, int] | None:
    if example is None or is_fake(example) or example.is_meta or not example.numel():
        return None
    return int(example.min()), int(example.max())


def _integer_domains(
    flow: _Flow, examples: Mapping[Value, Any], sizes: Mapping[Any, int], found: dict[Value, Domain]
) -> None:
    computed = set()  # Indices that arithmetic makes.
    for step in flow.steps:
        for index, extent in _index_demands(step):
            source = flow.index_source(index)
            if source not in found:
                computed.add(source)
                continue
            extent = extent if isinstance(extent, int) else int(extent.subs(sizes))
            wraps = "indices" in step.bound and step.name != "embedding"
            if source.dtype != torch.bool:
                found[source].narrow(-extent if wraps else 0, extent - 1)
            if step["ignore_index"] is not None and source.dtype in (torch.int32, torch.int64):
                found[source].special = step["ignore_index"]
    for value, domain in found.items():
        if value.dtype not in (torch.int32, torch.int64):
            continue
        shown = _example_range(examples[value])
        if domain.special is not None and _has_other_index_use(flow, value):
            domain.special = None
        if shown and (
            flow.reached([value])[0] & computed or (shown == (0, 1) and not domain.range)
        ):
            domain.narrow(*(shown if domain.special is None else (max(shown[0], 0), shown[1])))


def _has_other_index_use(flow: _Flow, labels: Value) -> bool:
    """As when the labels are also token ids, so that none can be the ignored one."""
    return any(
        flow.index_source(index) is labels
        for step in flow.steps
        if step["ignore_index"] is None
        for index, _ in _index_demands(step)
    )


def _mask_value(example: Any) -> float | None:
    """What an additive mask hides positions with."""
    if example is None or is_fake(example) or example.is_meta or example.numel() > 2**26:
        return None
    least = float(example.detach().min())
    return least if least <= torch.finfo(example.dtype).min else None


def find_domains(
    steps: Sequence[Step],
    results: Sequence[Value],
    examples: Mapping[Value, Any],
    sizes: Mapping[Any, int],
) -> dict[Value, Domain]:
    """`examples` has each input's example, or None. `sizes` has the example's dynamic sizes."""
    flow = _Flow(steps, results)
    found = {value: Domain() for value in examples}
    _integer_domains(flow, examples, sizes, found)
    for step in steps:
        if step["running_var"] in found:
            found[step["running_var"]].narrow(*_POSITIVE)
        for operand, bounds in _real_demands(step):
            source = flow.without_epsilon(operand) if isinstance(operand, Value) else None
            if source is None or source not in found or not source.dtype.is_floating_point:
                continue
            if step.name == "binary_cross_entropy" or flow.spoils_all(step, source):
                found[source].narrow(*bounds)
    for value, domain in found.items():
        if value.dtype.is_floating_point and not domain.range:
            domain.special = _mask_value(examples[value])
    return found
