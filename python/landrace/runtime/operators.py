"""A torch.library operator over the kernels of one task, or of one range of sizes."""

import threading
from collections.abc import Sequence
from typing import Any

import torch

from landrace.runtime.calls import OVERLAPPING, BoundCall
from landrace.runtime.cuda import CudaProgram
from landrace.runtime.opencl import OpenClProgram
from landrace.runtime.plan import (
    Kernel,
    Size,
    Slot,
    run_while_tracing,
    size_value,
    size_values,
    spanned_elements,
)

MOST_BOUND_CALLS = 4096
PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
KERNEL_OPERATORS: dict[str, "KernelOperator"] = {}


def is_observed() -> bool:
    """Whether a tracer, a dispatch mode or the profiler has to see the operator being called."""
    return bool(
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch.autograd.profiler._is_profiler_enabled
        or torch._C._get_tracing_state()
    )


def needs_gradients(arguments: Sequence[Any]) -> bool:
    if torch.is_grad_enabled():
        for argument in arguments:
            if isinstance(argument, torch.Tensor) and argument.requires_grad:
                return True
    if torch.autograd.forward_ad._current_level >= 0:
        return True
    return not torch.compiler.is_dynamo_compiling() and torch._C._are_functorch_transforms_active()


@run_while_tracing
def why_not_loaded(name: str, device: torch.device) -> str:
    return KERNEL_OPERATORS[name].load(device)


def operator_schema(name: str, slots: Sequence[Slot]) -> str:
    parameters, returns = [], []
    for place, slot in enumerate(slots):
        if slot.role == "written":
            returns.append("Tensor")
        elif slot.role == "scalar":
            whole = "bool" if slot.dtype == torch.bool else "SymInt"
            parameters.append(f"{'float' if slot.dtype.is_floating_point else whole} x{place}")
        else:
            parameters.append(f"Tensor{f'(a{place}!)' * (slot.role == 'updated')} x{place}")
    return f"{name}({', '.join(parameters)}) -> ({', '.join(returns)})"


def has_strides(tensor: torch.Tensor, strides: Sequence[int]) -> bool:
    for axis, stride in enumerate(strides):
        if tensor.stride(axis) != stride and tensor.shape[axis] != 1:
            return False
    return True


def is_fake_tensor(tensor: torch.Tensor) -> bool:
    return bool(torch._subclasses.fake_tensor.is_fake(tensor))


def memory_owner(tensor: torch.Tensor) -> torch.Tensor:
    base = tensor._base
    return tensor if base is None else base


def usable_copy(tensor: torch.Tensor, strides: Sequence[int], alignment: int) -> torch.Tensor:
    if not has_strides(tensor, strides):
        return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)
    if tensor.data_ptr() % alignment == 0:
        return tensor
    memory = tensor.as_strided([spanned_elements(tensor.shape, strides)], [1])
    return memory.clone().as_strided(tensor.shape, strides)


def constant_memory(slot: Slot, values: Sequence[float]) -> torch.Tensor:
    """`values` are in row-major order, and the kernels read them through the slot's strides."""
    layout = size_values(slot.shape, {}), size_values(slot.strides, {})
    offsets = torch.arange(spanned_elements(*layout), device="cpu")
    memory = torch.zeros_like(offsets, dtype=slot.dtype)
    memory[offsets.as_strided(*layout).flatten()] = memory.new_tensor(values)
    return memory


class KernelOperator:
    """`slots` has the arguments, then the results. `dim` is the run-time dim in their symbols."""

    def __init__(
        self,
        name: str,
        slots: Sequence[Slot],
        kernels: Sequence[Kernel],
        dim: Size = 0,
        bounds: dict[str, tuple[int, int | None]] | None = None,
        constants: Sequence[tuple[Slot, Sequence[float]]] = (),
    ) -> None:
        self.slots, self.kernels, self.dim, self.bounds = slots, kernels, dim, bounds or {}
        self.arguments = [slot for slot in slots if slot.role != "written"]
        self.results = [slot for slot in slots if slot.role == "written"]
        self.tensors = [k for k, slot in enumerate(self.arguments) if slot.role != "scalar"]
        self.updated = [k for k, slot in enumerate(self.arguments) if slot.role == "updated"]
        self.constants = constants
        self.device_type = "cuda" if kernels[0].target.api == "cuda" else "cpu"
        self.intervals = merged_intervals(kernels)
        self.loaded: dict[torch.device, tuple[list[Any], dict[str, torch.Tensor]] | str] = {}
        self.calls: dict[tuple[Any, ...], BoundCall | str] = {}
        self.lock = threading.Lock()
        self.register(name)

    def __deepcopy__(self, memo: object) -> "KernelOperator":
        return self

    def register(self, name: str) -> None:
        # The name holds a hash of the file, so it is taken only if this file was loaded before.
        while hasattr(torch.ops.landrace, name):
            name += "_"
        self.name = name
        KERNEL_OPERATORS[name] = self
        tag = getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order)
        self.library = torch.library.Library("landrace", "FRAGMENT")
        self.library.define(operator_schema(name, self.slots), tags=(tag,))
        self.library.impl(name, self.implementation, self.device_type.upper())
        torch.library.register_fake(f"landrace::{name}", self.fake, lib=self.library)
        self.overload = getattr(torch.ops.landrace, name).default

    def load(self, device: torch.device) -> str:
        """Compiles the kernels for a device, once. Returns why that failed, or nothing."""
        with self.lock:
            if device not in self.loaded:
                kind = CudaProgram if self.device_type == "cuda" else OpenClProgram
                try:
                    programs = [kind(kernel, device) for kernel in self.kernels]
                    self.loaded[device] = programs, self.constants_on(device)
                except (OSError, RuntimeError) as error:
                    self.loaded[device] = str(error)
        found = self.loaded[device]
        return found if isinstance(found, str) else ""

    def constants_on(self, device: torch.device) -> dict[str, torch.Tensor]:
        with torch.utils._python_dispatch._disable_current_modes():
            return {
                slot.name: constant_memory(slot, values).to(device)
                for slot, values in self.constants
            }

    def symbols_of(self, arguments: Sequence[Any]) -> dict[str, int]:
        symbols: dict[str, int] = {}
        for place in self.tensors:
            for axis, size in enumerate(self.arguments[place].shape):
                if isinstance(size, str) and size not in symbols and "*" not in size:
                    symbols[size] = arguments[place].shape[axis]
        return symbols

    def why_not_types(self, arguments: Sequence[Any]) -> str:
        for place in self.tensors:
            slot, tensor = self.arguments[place], arguments[place]
            if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
                return f"{slot.name} is not a dense tensor"
            if tensor.dtype != slot.dtype:
                return f"{slot.name} is {tensor.dtype}, not {slot.dtype}"
            if tensor.is_nested or tensor.dim() != len(slot.shape):
                return f"{slot.name} has a shape that was not searched"
            if tensor.device.type != self.device_type:
                return f"{slot.name} is on {tensor.device.type}, not {self.device_type}"
            if tensor.device != arguments[self.tensors[0]].device:
                return "the tensors are on several devices"
        return ""

    def why_not_sizes(self, arguments: Sequence[Any], any_strides: bool) -> str:
        symbols = self.symbols_of(arguments)
        for place in self.tensors:
            slot, tensor = self.arguments[place], arguments[place]
            for axis, size in enumerate(size_values(slot.shape, symbols)):
                if tensor.shape[axis] != size:
                    return f"{slot.name} has a shape that was not searched"
            strides = () if any_strides or slot.role == "unused" else slot.strides
            if not has_strides(tensor, size_values(strides, symbols)):
                return f"{slot.name} has strides that were not searched"
        for name, (low, high) in self.bounds.items():
            if symbols[name] < low or (high is not None and symbols[name] > high):
                return "a size is outside the range that was traced"
        size = size_value(self.dim, symbols)
        for low, high in self.intervals:
            if low <= size and size <= high:  # Not chained, for the sake of symbolic sizes.
                return ""
        return "a size is outside the range that was searched"

    def why_not(self, arguments: Sequence[Any], any_strides: bool = False) -> str:
        """Why the kernels cannot take these, or nothing. torch.compile traces it into guards."""
        return (
            self.why_not_types(arguments)
            or self.why_not_sizes(arguments, any_strides)
            or why_not_loaded(self.name, self.device_of(arguments))
        )

    def why_not_dispatch(self, arguments: Sequence[Any]) -> str:
        """What the operator could only answer with an error, as far as it shows beforehand."""
        if torch.compiler.is_compiling() or any(map(is_fake_tensor, arguments)):
            owners = [memory_owner(tensor) for tensor in arguments] if self.updated else []
            for first in self.updated:
                if sum([owners[first] is owner for owner in owners]) > 1:
                    return OVERLAPPING
            return ""
        call = self.bind(arguments)
        addresses = call if isinstance(call, str) else call.addresses(arguments)
        return addresses if isinstance(addresses, str) else ""

    def device_of(self, arguments: Sequence[Any]) -> torch.device:
        if self.tensors:
            return arguments[self.tensors[0]].device
        on_gpu = self.device_type == "cuda"
        return torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")

    def bind(self, arguments: Sequence[Any]) -> BoundCall | str:
        """As why_not, but a second call with the same kinds of tensors is one look-up."""
        facts: list[Any] = [] if self.tensors else [self.device_of(arguments)]
        try:
            for place in self.tensors:
                tensor = arguments[place]
                facts += type(tensor), tensor.shape, tensor.stride(), tensor.dtype, tensor.device
        except (AttributeError, RuntimeError):
            return "an argument is not a dense tensor"
        key = tuple(facts)
        call = self.calls.get(key)
        if call is None:
            if len(self.calls) >= MOST_BOUND_CALLS:
                self.calls.clear()
            call = self.calls[key] = self.why_not(arguments) or self.bind_anew(arguments)
        return call

    def bind_anew(self, arguments: Sequence[Any]) -> BoundCall | str:
        if any(type(arguments[place]) not in PLAIN_TENSORS for place in self.tensors):
            return "a tensor is of a subclass"
        device, symbols = self.device_of(arguments), self.symbols_of(arguments)
        size, loaded = size_value(self.dim, symbols), self.loaded[device]
        if isinstance(loaded, str):
            return loaded
        chosen = next(k for k, each in enumerate(self.kernels) if each.low <= size <= each.high)
        plan = self.kernels[chosen].plan(size)
        return BoundCall(loaded[0][chosen], plan, self.slots, loaded[1], symbols, device)

    def run(self, arguments: Sequence[Any]) -> list[torch.Tensor] | str:
        call = self.bind(arguments)
        return call if isinstance(call, str) else call.run(arguments)

    def run_on_copies(self, arguments: Sequence[Any]) -> list[torch.Tensor] | str:
        """Copies the tensors whose strides or alignment rule the kernels out."""
        if why_not := self.why_not(arguments, any_strides=True):
            return why_not
        symbols, copies = self.symbols_of(arguments), list(arguments)
        alignment = (CudaProgram if self.device_type == "cuda" else OpenClProgram).alignment
        for place, slot in enumerate(self.arguments):
            if slot.role in ("read", "updated"):
                strides = size_values(slot.strides, symbols)
                copies[place] = usable_copy(arguments[place], strides, alignment)
        outputs = self.run(copies)
        for slot, given, copy in zip(self.arguments, arguments, copies, strict=True):
            if slot.role == "updated" and copy is not given and not isinstance(outputs, str):
                given.copy_(copy)
        return outputs

    def implementation(self, *arguments: Any) -> Any:
        outputs = self.run(arguments)
        if isinstance(outputs, str):
            outputs = self.run_on_copies(arguments)
        if isinstance(outputs, str):
            raise ValueError(f"landrace::{self.name} cannot run: {outputs}")
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def fake(self, *arguments: Any) -> Any:
        symbols, outputs = self.symbols_of(arguments), []
        for slot in self.results:
            layout = size_values(slot.shape, symbols), size_values(slot.strides, symbols)
            device = self.device_of(arguments)
            outputs.append(torch.empty_strided(*layout, dtype=slot.dtype, device=device))
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def dispatch(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        """Calls the operator through PyTorch's dispatcher."""
        outputs = self.overload(*arguments)
        return [outputs] if len(self.results) == 1 else list(outputs or ())


def merged_intervals(kernels: Sequence[Kernel]) -> list[tuple[int, int]]:
    """So that torch.compile makes one graph for all of them."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted((kernel.low, kernel.high) for kernel in kernels):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    return merged
