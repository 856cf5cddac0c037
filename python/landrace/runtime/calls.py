"""A kernel bound to one set of shapes on one device, so that a call has little left to do."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from landrace.runtime.plan import Plan, Slot, scalar_word, size_values, spanned_elements

SCRATCH_ALIGNMENT = 256
MISALIGNED = "a tensor's memory is not aligned"
OVERLAPPING = "a tensor that is changed in place overlaps another"


class BoundCall:
    def __init__(
        self,
        program: Any,
        plan: Plan,
        slots: Sequence[Slot],
        constants: dict[str, torch.Tensor],
        symbols: dict[str, int],
        device: torch.device,
    ) -> None:
        def layout(slot: Slot) -> tuple[tuple[int, ...], tuple[int, ...]]:
            return size_values(slot.shape, symbols), size_values(slot.strides, symbols)

        def having(*roles: str) -> list[int]:
            return [place for place, slot in enumerate(slots) if slot.role in roles]

        self.symbols, self.device, self.mask = symbols, device, program.alignment - 1
        self.passed, self.updated = having("read", "updated"), having("updated")
        self.scalars = [(place, slots[place].dtype) for place in having("scalar")]
        self.results = [(*layout(slots[k]), slots[k].dtype) for k in having("written")]
        memory = {
            slots[k].name: spanned_elements(*layout(slots[k])) * slots[k].dtype.itemsize
            for k in self.passed + having("written")
        }
        self.spans = list(memory.values())
        self.rivals = [
            (first, second)
            for first, second in itertools.permutations(range(len(self.passed)), 2)
            if self.passed[first] in self.updated
        ]
        self.constants = [tensor.data_ptr() for tensor in constants.values()]
        memory |= {name: tensor.nbytes for name, tensor in constants.items()} | plan.scratch
        padded = [size + -size % SCRATCH_ALIGNMENT for size in plan.scratch.values()]
        *self.offsets, self.workspace_bytes = itertools.accumulate(padded, initial=0)
        scalars = {slots[place].name: dtype.itemsize for place, dtype in self.scalars}
        self.queue = program.launcher(plan, memory, scalars)

    def addresses(self, arguments: Sequence[Any]) -> list[int] | str:
        """Those that the kernels take, or else why they rule the kernels out."""
        words = []
        for place in self.passed:
            tensor = arguments[place]
            if tensor.is_neg():
                return "a tensor is a negated view"
            address = tensor.data_ptr()
            if address & self.mask:
                return MISALIGNED
            words.append(address)
        for first, second in self.rivals:
            if -self.spans[second] < words[second] - words[first] < self.spans[first]:
                return OVERLAPPING
        return words

    def run(self, arguments: Sequence[Any]) -> list[torch.Tensor] | str:
        words = self.addresses(arguments)
        if isinstance(words, str):
            return words
        outputs = []
        for shape, strides, dtype in self.results:
            outputs.append(torch.empty_strided(shape, strides, dtype=dtype, device=self.device))
            words.append(outputs[-1].data_ptr())
        words += self.constants
        if self.offsets:
            # The allocator hands this out again only to later work on the same stream.
            workspace = torch.empty(self.workspace_bytes, dtype=torch.uint8, device=self.device)
            start = workspace.data_ptr()
            words += [start + offset for offset in self.offsets]
        for place, dtype in self.scalars:
            words.append(scalar_word(dtype, arguments[place]))
        self.queue(words)
        for place in self.updated:
            torch.autograd.graph.increment_version(arguments[place])
        return outputs
