"""Launches through the CUDA driver, on PyTorch's current stream."""

import contextlib
import ctypes
import functools
import math
import threading
from collections.abc import Iterator
from typing import Any

import torch

from landrace.runtime.nvrtc import compile_cubin
from landrace.runtime.plan import Kernel, Launch, Launcher, Plan, scalar_word

CU_FUNC_MAX_DYNAMIC_SHARED = 8
CU_FUNC_NON_PORTABLE_CLUSTER = 14
CU_LAUNCH_COOPERATIVE = 2
CU_LAUNCH_CLUSTER_DIMENSION = 4
CU_CAPTURE_RELAXED = 2


class CuLaunchAttribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint64), ("value", ctypes.c_uint * 16))


class CuLaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(CuLaunchAttribute)),
        ("attribute_count", ctypes.c_uint),
    )


@functools.cache
def cuda_driver() -> Any:
    return ctypes.CDLL("libcuda.so.1")


def cuda_failure(action: str, error: int) -> RuntimeError:
    text = ctypes.c_char_p()
    cuda_driver().cuGetErrorString(error, ctypes.byref(text))
    return RuntimeError(f"{action}: {(text.value or b'').decode()} (CUDA error {error})")


def call_cuda(function: str, *arguments: object) -> None:
    if error := getattr(cuda_driver(), function)(*arguments):
        raise cuda_failure(function, error)


def launch_config(launch: Launch) -> CuLaunchConfig:
    wanted: list[Any] = []
    if math.prod(launch.cluster) > 1:
        wanted.append((CU_LAUNCH_CLUSTER_DIMENSION, launch.cluster))
    if launch.cooperative:
        wanted.append((CU_LAUNCH_COOPERATIVE, (1,)))
    attributes = (CuLaunchAttribute * len(wanted))(*wanted)
    return CuLaunchConfig(launch.grid, launch.block, launch.shared, None, attributes, len(wanted))


class CudaProgram:
    """A kernel's code, loaded on one device for good."""

    alignment = 16

    def __init__(self, kernel: Kernel, device: torch.device) -> None:
        target, card = kernel.target, torch.cuda.get_device_properties(device)
        # Launches may count on all their blocks being resident at once.
        capability, sm_count = 10 * card.major + card.minor, card.multi_processor_count
        if capability != target.capability or sm_count < target.sm_count:
            raise RuntimeError(f"the kernels were made for {target.name}, not {card.name}")
        self.index = device.index
        self.context = ctypes.c_void_p()
        ordinal = ctypes.c_int()
        call_cuda("cuInit", 0)
        call_cuda("cuDeviceGet", ctypes.byref(ordinal), self.index)
        call_cuda("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), ordinal)
        launches = kernel.plan(kernel.high).launches
        code, symbols = compile_cubin(kernel, sorted({launch.kernel for launch in launches}))
        self.functions = {name: ctypes.c_void_p() for name in symbols}
        module = ctypes.c_void_p()
        with self.current(), self.despite_capture():
            call_cuda("cuModuleLoadData", ctypes.byref(module), code)
            for name, function in self.functions.items():
                call_cuda("cuModuleGetFunction", ctypes.byref(function), module, symbols[name])
                self.opt_in(function, [launch for launch in launches if launch.kernel == name])

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        call_cuda("cuCtxPushCurrent_v2", self.context)
        try:
            yield
        finally:
            call_cuda("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    @staticmethod
    @contextlib.contextmanager
    def despite_capture() -> Iterator[None]:
        """The first call may come while a CUDA graph is being captured."""
        mode = ctypes.c_int(CU_CAPTURE_RELAXED)
        call_cuda("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
        try:
            yield
        finally:
            call_cuda("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))

    @staticmethod
    def opt_in(function: ctypes.c_void_p, launches: list[Launch]) -> None:
        if shared := max(launch.shared for launch in launches):
            call_cuda("cuFuncSetAttribute", function, CU_FUNC_MAX_DYNAMIC_SHARED, shared)
        if max(math.prod(launch.cluster) for launch in launches) > 8:
            call_cuda("cuFuncSetAttribute", function, CU_FUNC_NON_PORTABLE_CLUSTER, 1)

    def launcher(self, plan: Plan, memory: dict[str, int], scalars: dict[str, int]) -> Launcher:
        """Both give bytes by name, in the order of the words. All but the words is made here."""
        names = [*memory, *scalars]
        count = len(names)
        literals = [arg for launch in plan.launches for arg in launch.args if arg not in names]
        words: Any = (ctypes.c_uint64 * (count + len(literals)))()
        words[count:] = [scalar_word(*arg) for arg in literals if not isinstance(arg, str)]
        steps, next_literal = [], iter(range(count, len(words)))
        for launch in plan.launches:
            places = [names.index(a) if a in names else next(next_literal) for a in launch.args]
            addresses = [ctypes.addressof(words) + 8 * place for place in places]
            config, function = launch_config(launch), self.functions[launch.kernel]
            pointers = (ctypes.c_void_p * len(places))(*addresses)
            steps.append((config, ctypes.byref(config), function, pointers, launch.kernel))
        zero = [(names.index(name), ctypes.c_size_t(memory[name])) for name in plan.zero]

        index, wanted, context = self.index, self.context.value, ctypes.c_void_p()
        get_context, context_address = cuda_driver().cuCtxGetCurrent, ctypes.byref(context)
        launch_kernel = cuda_driver().cuLaunchKernelEx
        current_stream, lock = torch._C._cuda_getCurrentRawStream, threading.RLock()

        def queue(values: list[int]) -> None:
            with lock:
                get_context(context_address)
                if context.value != wanted:  # Another device is current, or the thread is new.
                    with self.current():
                        return queue(values)
                stream = current_stream(index)
                words[:count] = values
                for place, size in zero:
                    start = ctypes.c_uint64(values[place])
                    call_cuda("cuMemsetD8Async", start, 0, size, ctypes.c_void_p(stream))
                for config, config_address, function, pointers, name in steps:
                    config.stream = stream
                    if error := launch_kernel(config_address, function, pointers, None):
                        raise cuda_failure(f"launching {name}", error)

        return queue
