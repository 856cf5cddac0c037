"""The .traced file: an exported module's task file, its manifest and the program it came from."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from landrace.manifest import Manifest, Original, Precision, Result, Size, Tensor
from landrace.tracing.dynamic import Sizing, dynamic_sizing
from landrace.tracing.errors import NotDynamic
from landrace.tracing.guards import read_guards
from landrace.tracing.program import Program, Returned
from landrace.tracing.signature import Source
from landrace.tracing.steps import Value, exact
from landrace.tracing.task_text import TaskText, dense_strides
from landrace.tracing.watching import Observed

FORMAT = 1


@dataclass
class Subject:
    name: str
    file: str  # As stack traces and messages have it.
    exported: Any
    examples: Any  # The call's (args, kwargs), if known.
    original: Original
    program: bytes
    precision: Precision
    observed: Observed = field(default_factory=Observed)
    least_size: int = 1  # Of a dynamic size that has no bound of its own.

    @property
    def products(self) -> Precision:
        """What every product of the call was allowed."""
        settings, allowed = self.precision, self.observed.allowed
        return Precision(
            settings.matmul_tf32 and allowed.matmul_tf32,
            settings.convolution_tf32 and allowed.convolution_tf32,
        )


def _type_name(value: Value) -> str:
    return str(value.dtype).removeprefix("torch.")


def _sizes(sizes: Sequence[Any], sizing: Sizing) -> list[Size]:
    return [sizing.size(size) for size in sizes]


def _describe_tensor(source: Source, program: Program, sizing: Sizing) -> Tensor:
    value = source.value
    tensor = Tensor(source.kind, source.names, _type_name(value), _sizes(value.shape, sizing), [])
    if source.kind == "constant":
        tensor.values = source.constant_values(program.origin)
    if value not in program.needed:
        tensor.strides = _sizes(value.strides, sizing)
        return tensor
    domain = program.domains[value]
    tensor.strides = _sizes(sizing.strides(value), sizing)
    tensor.input, tensor.updated, tensor.range = value.name, value in program.updates, domain.range
    if domain.special is not None:
        finfo = torch.finfo(value.dtype) if value.dtype.is_floating_point else None
        tensor.special = domain.special if finfo is None else finfo.min  # JSON has no -inf.
    return tensor


def _describe_result(result: Returned, program: Program, sizing: Sizing) -> Result:
    eager = result.eager
    shape = _sizes(eager.shape, sizing)
    if result.alias is None:
        strides = dense_strides(eager.shape, sizing.memory_order(eager))
        return Result(_type_name(eager), shape, _sizes(strides, sizing), output=eager.name)
    base = result.alias.value
    same = (eager.shape, eager.strides) == (base.shape, base.strides) and base in program.needed
    return Result(
        _type_name(eager),
        shape,
        _sizes(sizing.strides(base) if same else eager.strides, sizing),
        alias=program.inputs.sources.index(result.alias),
        offset=sizing.size(exact(result.offset)),
    )


def _reading(subject: Subject, program: Program, sizing: Sizing, tune_at: Sequence[int]) -> Any:
    text = TaskText(program, sizing, subject.products)
    task = text.write(subject.name, tune_at)
    manifest = Manifest(
        subject.original,
        subject.precision,
        program.inputs.args,
        program.inputs.kwargs,
        program.returns,
        [_describe_tensor(source, program, sizing) for source in program.inputs.sources],
        [_describe_result(result, program, sizing) for result in program.results],
        list(subject.exported.module_call_graph[0].signature.forward_arg_names or []),
        sizing.symbols,
        sizing.run_time(),
        str(torch.__version__),
    )
    return {"task": task, "origins": text.origins, "manifest": manifest.to_json()}


def _state_remarks(subject: Subject, program: Program) -> list[str]:
    for source in program.read:
        for name in set(source.names).intersection(subject.observed.assigned):
            raise program.origin.error(
                f"forward reads the tensor '{name}' and then replaces it; make it a buffer, with "
                "register_buffer, so that the change is kept"
            )
    remarks = []
    if assigned := ", ".join(subject.observed.assigned):
        remarks.append(f"forward assigns to {assigned}; kernels repeat the first call without that")
    if subject.observed.draws:
        remarks.append("forward draws random numbers in Python; kernels keep the first call's")
    if subject.original.kind == "source" and subject.original.hooked:
        remarks.append(
            f"{subject.original.hooked[0] or 'the module'} has a forward hook, so an export to "
            "PyTorch will fall back; the norms of nn.utils.parametrizations need no hook"
        )
    return [f"{subject.file}: {remark}" for remark in remarks]


def trace(subject: Subject, tune_at: Sequence[int] = ()) -> dict[str, Any]:
    """The file's fields. Of its readings, the first that the front end accepts is used."""
    program = Program(subject.exported, subject.examples, subject.products, subject.file)
    fixed = Sizing(program.inputs.symbols)
    readings, remarks = [_reading(subject, program, fixed, ())], _state_remarks(subject, program)
    try:
        if program.returns_size:
            raise NotDynamic("forward returns a dynamic size")
        if fixed.examples:
            inputs = [source.value for source in program.read]
            sizing = dynamic_sizing(
                fixed, program.ranges, program.steps, program.needed, inputs, subject.least_size
            )
            sizing.guards = read_guards(subject.exported)
            readings.insert(0, _reading(subject, program, sizing, tune_at))
    except NotDynamic as reason:
        remarks.append(f"{subject.file}: {reason}; so its sizes are fixed, as in the example")
    encoded = base64.b64encode(subject.program).decode()
    return {"readings": readings, "remark": "\n".join(remarks), "program": encoded}


def save(fields: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Readers see all of it or nothing."""
    partial = f"{os.fspath(path)}.part"
    with open(partial, "w", encoding="utf-8", errors="replace") as file:
        json.dump({"format": FORMAT, **fields}, file, ensure_ascii=False)
    os.replace(partial, path)
