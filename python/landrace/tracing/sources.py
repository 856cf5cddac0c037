"""Exports a file in KernelBench's convention, without making its large tensors."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import math
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, is_fake
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_any, tree_map_only

from landrace.manifest import Original, class_names, hooked_parts, plain_attributes
from landrace.original import OnCpu, current_precision, init_arguments, run_source
from landrace.tracing.errors import Origin
from landrace.tracing.exporting import export
from landrace.tracing.signature import tree_of
from landrace.tracing.traced import Subject


class _LargeAsFake(TorchDispatchMode):  # type: ignore[misc]
    """Small tensors stay real, as their values may be read: by the file, and for labels' ranges."""

    def __init__(self) -> None:
        super().__init__()
        self._fake = FakeTensorMode(allow_non_fake_inputs=True)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        names = [each.name for each in op._schema.arguments]
        size = {**dict(zip(names, args, strict=False)), **kwargs}.get("size")
        makes = names[:1] != ["self"] or op._opname.startswith("new_")
        largest = 2**22 if op._opname == "randint" else 2**18
        if makes and isinstance(size, list | tuple) and math.prod(size) > largest:
            with self._fake:
                return op(*args, **kwargs)
        return op(*args, **kwargs)


def with_sizes(source: str, sizes: Mapping[str, Any]) -> str:
    """Assigns each name again after any top-level statement that does, on the same line."""
    lines = source.encode().split(b"\n")
    for statement in reversed(ast.parse(source).body):
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            continue
        names = [
            x.id
            for x in ast.walk(statement)
            if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
        ]
        extra = "".join(f"; {name} = {sizes[name]!r}" for name in names if name in sizes)
        row, column = (statement.end_lineno or 1) - 1, statement.end_col_offset
        lines[row] = lines[row][:column] + extra.encode() + lines[row][column:]
    return b"\n".join(lines).decode()


def _make_attributes_real(module: Any) -> None:
    """Export keeps a plain attribute as it is, and cannot mix it with its own fake tensors."""

    def real(x: Any) -> Any:
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype)

    for part in module.modules():
        for name, value in vars(part).items():
            if name not in ("_parameters", "_buffers") and tree_any(is_fake, value):
                vars(part)[name] = tree_map_only(FakeTensor, real, value)


@contextlib.contextmanager
def _forgetting_neighbours(folder: str) -> Iterator[None]:
    """The next file may import other modules of the same names."""
    path, loaded, working_folder = list(sys.path), set(sys.modules), os.getcwd()
    try:
        yield
    finally:
        sys.path[:] = path
        os.chdir(working_folder)
        for name in set(sys.modules) - loaded:
            file = vars(sys.modules[name]).get("__file__") if sys.modules[name] else None
            own = os.path.join(folder, name.split(".")[0])
            if isinstance(file, str) and (file == f"{own}.py" or file.startswith(own + os.sep)):
                del sys.modules[name]


class SourceFile:
    def __init__(self, file: str, sizes: Mapping[str, int], evaluating: bool) -> None:
        self.path = os.path.abspath(file)
        self.dims: list[str] = []  # The names that `sizes` can set.
        self._sizes, self._evaluating = sizes, evaluating

    def read(self) -> Subject:
        with open(self.path, "rb") as stream:
            source = importlib.util.decode_source(stream.read())
        compile(source, self.path, "exec", dont_inherit=True)  # For a SyntaxError with its file.
        source = with_sizes(source, self._sizes)
        with (
            _forgetting_neighbours(os.path.dirname(self.path)),
            mock.patch.object(torch, "set_default_device"),
            # Without a GPU, PyTorch would turn a region of CUDA autocast off, and leave no trace.
            mock.patch("torch.cuda.amp.common.amp_definitely_not_available", return_value=False),
            mock.patch.object(torch.cuda, "is_bf16_supported", return_value=True),
            OnCpu(),
        ):
            try:
                made = self._run(source, _LargeAsFake())
            except Exception as error:
                if not any(
                    word in repr(error) for word in ("Fake", "DataDependent", "Dynamic", "subclass")
                ):
                    raise
                made = self._run(source, contextlib.nullcontext())
            return self._export(source, *made)

    def _run(self, source: str, tensors: Any) -> tuple[Any, list[Any], list[Any]]:
        folder, name = os.path.split(self.path)
        torch.manual_seed(0)
        with tensors:
            namespace = run_source(source, name, folder)
            self.dims = [key for key, value in vars(namespace).items() if type(value) is int]
            for needed in ("Model", "get_inputs"):
                if not callable(getattr(namespace, needed, None)):
                    raise Origin(self.path).error(
                        f"it defines no {needed}; a PyTorch file has a class Model, and the "
                        "functions get_inputs and get_init_inputs"
                    )
            arguments = init_arguments(namespace)
            module = namespace.Model(*arguments)
            inputs = namespace.get_inputs()
        if not isinstance(module, torch.nn.Module):
            raise Origin(self.path).error("Model must be a subclass of torch.nn.Module")
        if not isinstance(inputs, list | tuple):
            raise Origin(self.path).error("get_inputs must return a list of forward's arguments")
        return module, arguments, list(inputs)

    def _export(self, source: str, module: Any, arguments: list[Any], inputs: list[Any]) -> Subject:
        _make_attributes_real(module)
        if self._evaluating:
            module.eval()
        folder, name = os.path.split(self.path)
        original = Original("source", name, folder, self._evaluating, plain_attributes(module))
        original.classes, original.init_arguments = class_names(module), tree_of(arguments)
        original.hooked = hooked_parts(module)
        exported, observed = export(module, inputs, {})
        original.reads_mode = observed.reads_mode
        stem, program = os.path.splitext(name)[0], source.encode()
        precision = current_precision()
        return Subject(
            stem, self.path, exported, (inputs, {}), original, program, precision, observed
        )
