"""Keeps the steps that the results need, and decomposes those that have no rule."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any
from unittest import mock

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from landrace.tracing import layer_rules, scatter_rules  # noqa: F401  (They add to RULES.)
from landrace.tracing.decompositions import DECOMPOSITIONS
from landrace.tracing.errors import TraceError
from landrace.tracing.rules import RULES
from landrace.tracing.spelling import Spelling
from landrace.tracing.steps import TYPE_NAMES, Names, Step, Value, literal, results_of
from landrace.tracing.validity import check_product

_DEEPEST = 12
_MOST_PARTS = 4000  # Of one operator, such as a recurrent layer over a long sequence.


def _has_rule(step: Step) -> bool:
    return getattr(step.op, "namespace", "") in ("aten", "prims") and step.name in RULES


def expressions(step: Step, spell: Spelling) -> list[str | None]:
    """One for each result; None where no rule gives it."""
    made = RULES[step.name](step, spell) if _has_rule(step) else None
    texts = [made] if made is None or isinstance(made, str) else list(made)
    return (texts + [None] * len(step.results))[: len(step.results)]


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Notes the operators that a decomposition calls."""

    def __init__(self, parent: Step, names: Names) -> None:
        super().__init__()
        self.parent, self.names = parent, names
        self.steps: list[Step] = []
        self._values: dict[int, Value] = {}
        self._alive: list[Any] = []  # So that no id is used twice.

    def tensor(self, value: Value) -> Any:
        """Its own object for each operand, as two values may share one fake tensor."""
        fake = value.fake.detach()
        self._bind(fake, value)
        return fake

    def _bind(self, tensor: Any, value: Value) -> None:
        self._values[id(tensor)] = value
        self._alive.append(tensor)

    def value(self, tensor: Any) -> Value:
        if id(tensor) not in self._values:
            made = Value(self.names.fresh("number"), tensor)
            with torch.utils._mode_utils.no_dispatch():
                number = getattr(tensor, "constant", tensor).item()
            self.steps.append(literal(made, number, self.parent.origin))
            self._bind(tensor, made)
        return self._values[id(tensor)]

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op._schema.is_mutable:
            raise NotImplementedError(op)
        if len(self.steps) > _MOST_PARTS:
            raise self.parent.origin.error(
                f"{self.parent.label}: unrolled, it is more than {_MOST_PARTS} operators"
            )
        if not any("Tensor" in str(result.type) for result in op._schema.returns):
            return op(*args, **kwargs)
        values, named = tree_map_only(torch.Tensor, self.value, (args, kwargs))
        made = op(*args, **kwargs)
        results = results_of(made, op._opname, self.names)
        for result in filter(None, results):
            if free_unbacked_symbols(result.fake):
                raise NotImplementedError(op)
            self._bind(result.fake, result)
        self.steps.append(Step(op, values, named, results, self.parent.origin, self.parent.label))
        return made


def _record(step: Step, function: Any, names: Names) -> list[Step]:
    recorder = _Recorder(step, names)
    args, kwargs = tree_map_only(Value, recorder.tensor, (step.args, step.kwargs))
    with detect_fake_mode([x.fake for x in step.outs]), enable_python_dispatcher(), recorder:
        made = function(*args, **kwargs)
    parts = made if isinstance(made, tuple | list) else [made]
    for result, part in zip(step.results, parts, strict=True):
        if result is not None:
            copy, source = torch.ops.aten._to_copy.default, recorder.value(part)
            recorder.steps.append(Step(copy, [source], {}, [result], step.origin, step.label))
    return recorder.steps


def _decompose(step: Step, names: Names) -> list[Step] | None:
    if not isinstance(step.op, torch._ops.OpOverload):
        return None
    if torch.Tag.nondeterministic_seeded in step.op.tags and not step.op._can_decompose():
        return None
    function = step.op.decompose if step.op._can_decompose() else decomposition_table.get(step.op)
    if step.op.namespace == "aten":
        function = DECOMPOSITIONS.get(step.name, function)
    # Some change their temporaries in place.
    for form in () if function is None else (function, torch.func.functionalize(function)):
        try:
            # An LSTM would go to oneDNN whole.
            with mock.patch.object(torch._C, "_get_mkldnn_enabled", lambda: False):
                return _record(step, form, names)
        except TraceError:
            raise
        except Exception:
            continue
    return None


def _refusal(step: Step) -> TraceError:
    if torch.Tag.nondeterministic_seeded in getattr(step.op, "tags", ()):
        return step.origin.error(
            f"{step.label}: a random result cannot be checked; make the random values an input, "
            "or pass --eval if this is dropout or other noise for training"
        )
    partly = " with these arguments" * _has_rule(step)
    return step.origin.error(f"{step.label}: this operator is not supported{partly}")


def _check_result(step: Step, result: Value) -> None:
    # Decompositions count positions in the narrowest type, and only compare them.
    counts = result.dtype in (torch.uint8, torch.int16) and step.name in ("arange", "unsqueeze")
    if result.dtype not in TYPE_NAMES and not counts:
        raise step.origin.error(f"{step.label}: the type {result.dtype} is not supported")
    if 0 in result.shape:
        raise step.origin.error(f"{step.label}: an empty tensor is not supported")


class Lowering:
    def __init__(self, names: Names, spell: Spelling) -> None:
        self._names, self._spell = names, spell
        self.needed: set[Value] = set()  # Grows to all that the kept steps read or give.

    def lower(self, steps: Sequence[Step], depth: int = 0) -> list[Step]:
        """Of several mistakes it raises the earliest."""
        kept: list[Step] = []
        mistake = None
        for step in reversed(steps):
            try:
                kept += reversed(self._lower_one(step, depth))
            except TraceError as error:
                mistake = error
                self.needed.update(step.operands)
        if mistake is not None:
            raise mistake
        return kept[::-1]

    def _lower_one(self, step: Step, depth: int) -> list[Step]:
        wanted = [at for at, result in enumerate(step.results) if result in self.needed]
        if not wanted:
            return []
        for result in self.needed.intersection(step.outs):
            _check_result(step, result)
        check_product(step)
        texts = expressions(step, self._spell)
        if all(texts[at] for at in wanted):
            mentioned = set(re.findall(r"\w+", " ".join(str(texts[at]) for at in wanted)))
            self.needed.update(x for x in step.operands if x.name in mentioned)
            return [step]
        parts = _decompose(step, self._names) if depth < _DEEPEST else None
        if parts is None:
            raise _refusal(step)
        return self.lower(parts, depth + 1)
