"""Compiles and calls a file from `landrace export --format cuda`."""

import ctypes
import re
import shlex
from pathlib import Path

import torch
from torch import Tensor

from task_data import Inputs, parse_type

SCALAR_TYPES = {"float": ctypes.c_float, "double": ctypes.c_double}


def nvcc_command(source: Path, library: Path) -> list[str]:
    """The command in the file's head comment, so that what users are told is what is timed."""
    match = re.search(r"^// +(nvcc .*) -c \S+$", source.read_text(), re.MULTILINE)
    if match is None:
        raise ValueError(f"{source} does not say how to compile it")
    shared = ["-shared", "-Xcompiler", "-fPIC"]
    return [*shlex.split(match[1]), *shared, str(source), "-o", str(library)]


def _poisoned(type_text: str, device: str) -> Tensor:
    dtype, shape = parse_type(type_text, {})
    poison = float("nan") if dtype.is_floating_point else -1
    return torch.full(shape, poison, dtype=dtype, device=device)


class Export:
    """A launcher bound to its inputs, with outputs and a workspace of its own, both poisoned."""

    def __init__(self, source: Path, library: Path, inputs: Inputs, device: str) -> None:
        signature = re.search(
            r'^extern "C" cudaError_t (\w+)_launch\(\n(.*?)^ +void\* workspace,',
            source.read_text(),
            re.MULTILINE | re.DOTALL,
        )
        if signature is None:
            raise ValueError(f"{source} has no launcher")

        self.outputs: dict[str, Tensor] = {}
        self.updates: dict[str, Tensor] = {}
        self._inputs = inputs  # Keeps the pointers alive.
        self._arguments: list[object] = []
        parameters = re.findall(r"(\S+) (in|inout|out)_(\w+), +// (.*)", signature[2])
        for c_type, role, name, comment in parameters:
            value = _poisoned(comment, device) if role == "out" else inputs[name]
            if isinstance(value, float):
                self._arguments.append(SCALAR_TYPES[c_type](value))
                continue
            if (value.dtype, list(value.shape)) != parse_type(comment, {}):
                raise ValueError(f"{source} wants {name} to be {comment}")
            self._arguments.append(ctypes.c_void_p(value.data_ptr()))
            if role != "in":
                (self.outputs if role == "out" else self.updates)[name] = value

        loaded = ctypes.CDLL(str(library))
        workspace_bytes = loaded[f"{signature[1]}_workspace_bytes"]
        workspace_bytes.restype = ctypes.c_size_t
        self._workspace = torch.full([workspace_bytes()], 255, dtype=torch.uint8, device=device)
        self._arguments.append(ctypes.c_void_p(self._workspace.data_ptr()))
        self._launch = loaded[f"{signature[1]}_launch"]

    def launch(self, stream: int) -> None:
        if error := self._launch(*self._arguments, ctypes.c_void_p(stream)):
            raise RuntimeError(f"the launcher returned CUDA error {error}")
