"""Launches through the OpenCL loader, on the memory of CPU tensors."""

import ctypes
import functools
import threading
from typing import Any

import torch

from landrace.runtime.plan import Kernel, Launch, Launcher, Plan, scalar_word

CL_DEVICE_TYPE_ALL = 0xFFFFFFFF
CL_DEVICE_NAME = 0x102B
CL_PROGRAM_BUILD_LOG = 0x1183
CL_MEM_READ_WRITE_HOST_PTR = 1 | 8
CL_MAP_READ = 1


@functools.cache
def opencl_loader() -> Any:
    """With each function's result and arguments: P pointer, Z size, L bit field, I integer."""
    types = {"P": ctypes.c_void_p, "Z": ctypes.c_size_t, "L": ctypes.c_uint64, "I": ctypes.c_int}
    loader = ctypes.CDLL("libOpenCL.so.1")
    for name, letters in {
        "clGetPlatformIDs": "IIPP",
        "clGetDeviceIDs": "IPLIPP",
        "clGetDeviceInfo": "IPIZPP",
        "clCreateContext": "PPIPPPP",
        "clCreateCommandQueue": "PPPLP",
        "clCreateProgramWithSource": "PPIPPP",
        "clBuildProgram": "IPIPPPP",
        "clGetProgramBuildInfo": "IPPIZPP",
        "clCreateKernel": "PPPP",
        "clCreateBuffer": "PPLZPP",
        "clSetKernelArg": "IPIZP",
        "clEnqueueNDRangeKernel": "IPPIPPPIPP",
        "clEnqueueMapBuffer": "PPPILZZIPPP",
        "clEnqueueUnmapMemObject": "IPPPIPP",
        "clFinish": "IP",
        "clReleaseMemObject": "IP",
    }.items():
        function = getattr(loader, name)
        function.restype, *function.argtypes = [types[letter] for letter in letters]
    return loader


def call_opencl(function: str, *arguments: object) -> None:
    if error := getattr(opencl_loader(), function)(*arguments):
        raise RuntimeError(f"{function}: OpenCL error {error}")


def create_opencl(function: str, *arguments: object) -> ctypes.c_void_p:
    error = ctypes.c_int()
    handle = getattr(opencl_loader(), function)(*arguments, ctypes.byref(error))
    if error.value:
        raise RuntimeError(f"{function}: OpenCL error {error.value}")
    return ctypes.c_void_p(handle)


def opencl_text(function: str, *arguments: object) -> str:
    size = ctypes.c_size_t()
    call_opencl(function, *arguments, 0, None, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    call_opencl(function, *arguments, size, text, None)
    return text.value.decode(errors="replace")


@functools.cache
def open_opencl(name: str) -> tuple[ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p]:
    """The device of this name, with a context and a queue."""
    platforms, devices = (ctypes.c_void_p * 32)(), (ctypes.c_void_p * 32)()
    opencl_loader().clGetPlatformIDs(len(platforms), platforms, None)
    for platform in filter(None, platforms):
        opencl_loader().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, len(devices), devices, None)
        for device in map(ctypes.c_void_p, filter(None, devices)):
            if opencl_text("clGetDeviceInfo", device, CL_DEVICE_NAME) == name:
                one = ctypes.byref(device)
                context = create_opencl("clCreateContext", None, 1, one, None, None)
                return device, context, create_opencl("clCreateCommandQueue", context, device, 0)
    raise RuntimeError(f"the kernels were made for {name}, which OpenCL does not list here")


class OpenClProgram:
    """A kernel's code, built for good. A call returns when its work is done."""

    alignment = 64  # A tensor's own memory is the buffer, and kernels may use wide vectors.

    def __init__(self, kernel: Kernel, _: torch.device) -> None:
        device, self.context, self.queue = open_opencl(kernel.target.name)
        source = ctypes.byref(ctypes.c_char_p(kernel.source.encode(errors="surrogateescape")))
        program = create_opencl("clCreateProgramWithSource", self.context, 1, source, None)
        options = " ".join(kernel.options).encode()
        if opencl_loader().clBuildProgram(program, 1, ctypes.byref(device), options, None, None):
            log = opencl_text("clGetProgramBuildInfo", program, device, CL_PROGRAM_BUILD_LOG)
            raise RuntimeError(f"the OpenCL compiler failed: {log}")
        self.functions = {
            launch.kernel: create_opencl("clCreateKernel", program, launch.kernel.encode())
            for launch in kernel.plan(kernel.high).launches
        }
        self.lock = threading.Lock()

    def wrap(self, address: int, size: int) -> ctypes.c_void_p:
        flags = CL_MEM_READ_WRITE_HOST_PTR
        return create_opencl("clCreateBuffer", self.context, flags, size, address)

    def fetch(self, buffer: ctypes.c_void_p, size: int) -> None:
        """Has a device with memory of its own write the buffer back."""
        arguments = (self.queue, buffer, 0, CL_MAP_READ, 0, size, 0, None, None)
        mapped = create_opencl("clEnqueueMapBuffer", *arguments)
        call_opencl("clEnqueueUnmapMemObject", self.queue, buffer, mapped, 0, None, None)

    def enqueue(self, launch: Launch, values: dict[str, tuple[int, int]]) -> None:
        """`values` gives each name's bytes and word."""
        function = self.functions[launch.kernel]
        for place, arg in enumerate(launch.args):
            if isinstance(arg, str):
                size, word = values[arg]
            else:
                size, word = arg[0].itemsize, scalar_word(*arg)
            call_opencl("clSetKernelArg", function, place, size, word.to_bytes(8, "little"))
        sizes = ctypes.c_size_t * 3
        threads = sizes(*(a * b for a, b in zip(launch.grid, launch.block, strict=True)))
        ranges = (3, None, threads, sizes(*launch.block))
        call_opencl("clEnqueueNDRangeKernel", self.queue, function, *ranges, 0, None, None)

    def launcher(self, plan: Plan, memory: dict[str, int], scalars: dict[str, int]) -> Launcher:
        """Both give bytes by name, in the order of the words."""

        def queue(words: list[int]) -> None:
            named = dict(zip([*memory, *scalars], words, strict=True))
            values = {name: (size, named[name]) for name, size in scalars.items()}
            for name in plan.zero:
                ctypes.memset(named[name], 0, memory[name])
            buffers: dict[str, ctypes.c_void_p] = {}
            with self.lock:
                try:
                    for name, size in memory.items():
                        buffers[name] = self.wrap(named[name], size)
                        values[name] = (8, buffers[name].value or 0)
                    for launch in plan.launches:
                        self.enqueue(launch, values)
                    for name in buffers.keys() - plan.scratch.keys():
                        self.fetch(buffers[name], memory[name])
                finally:
                    call_opencl("clFinish", self.queue)
                    for buffer in buffers.values():
                        call_opencl("clReleaseMemObject", buffer)

        return queue
