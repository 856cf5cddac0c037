"""Writes a program as a task file."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Sequence
from typing import Any

import torch

from landrace.manifest import Precision
from landrace.tracing.dynamic import Sizing
from landrace.tracing.errors import NotDynamic, Origin
from landrace.tracing.lowering import expressions
from landrace.tracing.program import Program, Returned
from landrace.tracing.rounding import rounded_values
from landrace.tracing.spelling import DIM, Spelling
from landrace.tracing.steps import Step, Value


def dense_strides(shape: Sequence[Any], order: Sequence[int]) -> list[Any]:
    inner = {axis: order[place + 1 :] for place, axis in enumerate(order)}
    return [math.prod(shape[other] for other in inner[axis]) for axis in range(len(shape))]


def _comment(text: str) -> str:
    return "# " + re.sub(r"[^ -~]", "?", text)[:120]


class TaskText:
    def __init__(self, program: Program, sizing: Sizing, precision: Precision) -> None:
        self._program, self._sizing = program, sizing
        self._spell = Spelling(precision, sizing.replacements, sizing.shapes)
        self._rounded = rounded_values(program.steps, program.needed)
        # Without another type in sight, the front end gives every floating output this one.
        self._all_f32 = all(
            value.dtype == torch.float32
            for value in program.needed
            if value.dtype.is_floating_point
        )
        self._lines: list[str] = []
        self.origins: dict[int, str] = {}  # By line of the task file: the user's, and the operator.

    def write(self, name: str, tune_at: Sequence[int]) -> str:
        program, lines = self._program, self._lines
        printable = "".join(letter if letter.isprintable() else "?" for letter in name)
        lines.append(f"name: {json.dumps(printable.strip() or 'model', ensure_ascii=False)}")
        if self._sizing.tokens is not None:
            lines += ["dims:", f"  {DIM}: {self._sizing.declaration(self._widest_row(), tune_at)}"]
        lines.append("inputs:")
        lines += (f"  {source.value.name}: {self._input(source.value)}" for source in program.read)
        lines.append("compute: |")
        last: Origin | None = None
        for step in program.steps:
            if step.origin.line and step.origin != last:
                last = step.origin
                where = f"{os.path.basename(last.file)}:{last.line}"
                lines.append("  " + _comment(f"{where}: {last.code}".removesuffix(": ")))
            self._write_step(step)
        outputs = [self._write_output(result) for result in program.outputs]
        if program.updates:
            targets = ", ".join(value.name for value in program.updates)
            lines.append(f"  {targets} = {', '.join(x.name for x in program.updates.values())}")
            lines.append(f"updates: [{targets}]")
        return "\n".join([*lines, *["outputs:"] * bool(outputs), *outputs, ""])

    def _widest_row(self) -> int:
        values = [*(x.value for x in self._program.read), *(x.value for x in self._program.outputs)]
        dynamic = [x.shape for x in values if not all(isinstance(n, int) for n in x.shape)]
        rows = self._sizing.example(self._sizing.batch * self._sizing.tokens)
        return max(self._sizing.example(math.prod(shape)) // rows for shape in dynamic) or 1

    def _input(self, value: Value) -> str:
        spell, domain = self._spell, self._program.domains[value]
        kind = spell(value.dtype) + spell.shape(value)
        sizes = spell.sizes(value)
        strides = [self._sizing.example(stride) for stride in value.strides]
        dense = dense_strides([self._sizing.example(n) for n in sizes], range(value.rank))
        real = [axis for axis, size in enumerate(sizes) if size != 1]
        details = []
        if any(strides[axis] != dense[axis] for axis in real):
            details.append(f"strides: {[n * (axis in real) for axis, n in enumerate(strides)]}")
        if domain.range:
            details.append(f"range: {spell(domain.range)}")
        if domain.special is not None:
            details.append(f"special: {spell(domain.special)}")
        return f'{{type: "{kind}", {", ".join(details)}}}' if details else kind

    def _write_step(self, step: Step) -> None:
        for result, text in zip(step.results, expressions(step, self._spell), strict=True):
            if result is None or result not in self._program.needed:
                continue
            # The front end widens an i32 beside a 0-d i64 tensor, and PyTorch does not.
            narrows = result.dtype == torch.int32 and any(
                x.dtype == torch.int64 for x in step.operands
            )
            if result in self._rounded or narrows:
                text = f"{self._spell(result.dtype)}({text})"
            if any(text == x.name for x in step.operands):
                result.name = str(text)
                continue
            self._lines.append(f"  {result.name} = {text}")
            self.origins[len(self._lines)] = f"{step.origin}: {step.label}"

    def _write_output(self, result: Returned) -> str:
        """Assigns it with its axes in memory order, and gives its declaration."""
        spell, value, name = self._spell, result.value, result.eager.name
        order = self._sizing.memory_order(result.eager)
        if value in self._sizing.shapes:
            rows = list(dict.fromkeys(self._sizing.rows[value]))
            if [axis for axis in order if value.shape[axis] != 1][: len(rows)] != rows:
                raise NotDynamic("a result does not have the batch and the tokens outermost")
        text = value.name if order == sorted(order) else f"{value.name}.permute({order})"
        if value.dtype.is_floating_point and not self._all_f32:
            text = f"{spell(value.dtype)}({text})"
        self._lines.append(f"  {name} = {text}")
        return (
            f"  {name}: {spell(value.dtype)}{spell([spell.sizes(value)[axis] for axis in order])}"
        )
