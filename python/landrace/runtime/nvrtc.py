"""Compiles CUDA source with the NVRTC that PyTorch ships, or else a toolkit's."""

import contextlib
import ctypes
import functools
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch

from landrace.runtime.plan import Kernel


def cuda_roots() -> list[Path]:
    """Folders that may hold lib/ and include/: those of PyTorch's wheels first."""
    major = (torch.version.cuda or "13").split(".")[0]
    sites = [Path(torch.__file__).parent.parent, *map(Path, sys.path)]
    parts = [f"cu{major}", "cuda_nvrtc", "cuda_runtime", "cuda_cccl", "cuda_nvcc"]
    roots = [site / "nvidia" / part for site in sites for part in parts]
    toolkits = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), sys.prefix]
    if nvcc := shutil.which("nvcc"):
        toolkits.append(str(Path(nvcc).resolve().parent.parent))
    for toolkit in filter(None, [*toolkits, "/usr/local/cuda", "/opt/cuda"]):
        roots += [Path(toolkit), *Path(toolkit).glob("targets/*")]
    roots += [site / "triton/backends/nvidia" for site in sites]
    return [root for root in dict.fromkeys([*roots, Path("/usr")]) if os.path.isdir(root)]


def cuda_include_folders() -> list[Path]:
    """The first folder with cuda_fp16.h, and the first with each part that wheels keep apart."""
    folders = [root / name for root in cuda_roots() for name in ("include", "include/cccl")]
    found = []
    for header in ("cuda_fp16.h", "crt/host_defines.h", "nv/target", "cub/cub.cuh"):
        found += [folder for folder in folders if os.path.exists(folder / header)][:1]
    return list(dict.fromkeys(found))


@functools.cache
def nvrtc_library() -> Any:
    majors = dict.fromkeys([(torch.version.cuda or "13").split(".")[0], "13", "12"])
    folders = [f"{root}/{lib}/" for root in cuda_roots() for lib in ("lib", "lib64")]
    for major in majors:
        for folder in [*folders, ""]:
            with contextlib.suppress(OSError):
                library = ctypes.CDLL(f"{folder}libnvrtc.so.{major}")
                # NVRTC asks the loader for this by name, which works anywhere once it is open.
                for builtins in Path(folder or "/").glob(f"libnvrtc-builtins.so.{major}.*"):
                    ctypes.CDLL(str(builtins))
                library.nvrtcGetErrorString.restype = ctypes.c_char_p
                return library
    raise RuntimeError("libnvrtc was not found; install a CUDA build of PyTorch, or set CUDA_HOME")


def c_strings(texts: Iterable[str]) -> Any:
    encoded = [text.encode(errors="surrogateescape") for text in texts]
    return (ctypes.c_char_p * len(encoded))(*encoded)


def call_nvrtc(function: str, *arguments: object) -> None:
    library = nvrtc_library()
    if error := getattr(library, function)(*arguments):
        raise RuntimeError(f"{function}: {library.nvrtcGetErrorString(error).decode()}")


def nvrtc_part(program: ctypes.c_void_p, part: str) -> bytes:
    size = ctypes.c_size_t()
    call_nvrtc(f"nvrtcGet{part}Size", program, ctypes.byref(size))
    contents = ctypes.create_string_buffer(size.value)
    call_nvrtc(f"nvrtcGet{part}", program, contents)
    return contents.raw


def compile_cubin(kernel: Kernel, names: Sequence[str]) -> tuple[bytes, dict[str, bytes]]:
    """Returns the code, and the symbol of each of the kernels that `names` gives in C++."""
    options = c_strings([*kernel.options, *(f"-I{folder}" for folder in cuda_include_folders())])
    program = ctypes.c_void_p()
    call_nvrtc(
        "nvrtcCreateProgram",
        ctypes.byref(program),
        c_strings([kernel.source])[0],
        b"kernel.cu",
        len(kernel.headers),
        c_strings(kernel.headers.values()),
        c_strings(kernel.headers),
    )
    try:
        for name in names:
            call_nvrtc("nvrtcAddNameExpression", program, name.encode())
        if nvrtc_library().nvrtcCompileProgram(program, len(options), options):
            log = nvrtc_part(program, "ProgramLog").decode(errors="replace").strip("\0\n")
            if "open source file" in log:
                log += "\nSet CUDA_HOME, or pip install nvidia-cuda-runtime and nvidia-cuda-cccl."
            raise RuntimeError(f"NVRTC failed: {log}")
        symbols = {}
        for name in names:
            symbol = ctypes.c_char_p()
            call_nvrtc("nvrtcGetLoweredName", program, name.encode(), ctypes.byref(symbol))
            symbols[name] = symbol.value or b""
        return nvrtc_part(program, "CUBIN"), symbols
    finally:
        call_nvrtc("nvrtcDestroyProgram", ctypes.byref(program))
