"""Kernels, their launches, and the tensors that they take."""

import ctypes
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

# torch.compile and pickle import a file's globals by name, which fails after a bare exec.
if getattr(sys.modules.get(__name__), "__dict__", None) is not globals():
    __name__ = f"_landrace_export_{id(globals()):x}"
    sys.modules[__name__] = type("Globals", (), {})()
    sys.modules[__name__].__dict__ = globals()  # type: ignore[misc]

# A number, or a product of a number and symbols, such as "4096*tokens".
Size = int | str
# Queues a plan. It takes one 64-bit word for each name: an address, or a scalar's bits.
Launcher = Callable[[list[int]], None]


class Slot(NamedTuple):
    """An argument or a result of an operator."""

    name: str
    dtype: torch.dtype
    shape: Sequence[Size] = ()
    strides: Sequence[Size] = ()
    # Or "written", "updated" or "scalar". Kernels get no tensor that is "unused", whose shape
    # alone counts, or "viewed", whose strides count too.
    role: str = "read"


class Launch(NamedTuple):
    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    args: Sequence[str | tuple[torch.dtype, float]]  # Names, and literals with their types.
    shared: int = 0
    cluster: tuple[int, int, int] = (1, 1, 1)
    cooperative: bool = False


class Plan(NamedTuple):
    launches: Sequence[Launch]
    scratch: dict[str, int]  # Bytes by name.
    zero: Sequence[str]  # What is cleared before the first launch.


class Target(NamedTuple):
    """The device that a kernel was searched on."""

    api: str  # "cuda" or "opencl".
    name: str
    capability: int
    sm_count: int


class Kernel(NamedTuple):
    target: Target
    source: str
    headers: dict[str, str]
    options: Sequence[str]
    plan: Callable[[int], Plan]  # Of the run-time dim's size, which is 0 where there is none.
    low: int = 0  # The sizes that it serves, inclusive.
    high: int = 0


def size_value(size: Size, symbols: dict[str, int]) -> int:
    if isinstance(size, int):
        return size
    product = 1
    for part in size.split("*"):
        product = product * (int(part) if part.isdigit() else symbols[part])
    return product


def size_values(sizes: Sequence[Size], symbols: dict[str, int]) -> tuple[int, ...]:
    return tuple([size_value(size, symbols) for size in sizes])


def spanned_elements(shape: Sequence[int], strides: Sequence[int]) -> int:
    return 1 + sum([(size - 1) * stride for size, stride in zip(shape, strides, strict=True)])


def scalar_word(dtype: torch.dtype, value: Any) -> int:
    """The bits of a kernel's argument, in the low bytes of a word."""
    if dtype == torch.float32:
        return int.from_bytes(ctypes.c_float(value), "little")
    if dtype == torch.float64:
        return int.from_bytes(ctypes.c_double(value), "little")
    if dtype == torch.bool:
        return int(bool(value))
    if dtype.is_floating_point:
        return int(torch.tensor(float(value), dtype=dtype, device="cpu").view(torch.int16)) & 0xFFFF
    bits = 8 * dtype.itemsize
    if not -(1 << bits - 1) <= operator.index(value) < 1 << bits - 1:
        raise ValueError(f"{value} does not fit {dtype}")
    return operator.index(value) % (1 << bits)


def run_while_tracing(function: Callable[..., Any]) -> Callable[..., Any]:
    """As torch.compiler.assume_constant_result, which takes seconds to import."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function
