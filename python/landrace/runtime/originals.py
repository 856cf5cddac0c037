"""Makes the original module from the text or the bytes that an export carries."""

import base64
import hashlib
import io
import linecache
import os
import sys
import types
import warnings
from typing import Any

import torch


def import_source(source: str, file: str, folder: str = "") -> types.ModuleType:
    """Runs a file's text as a module of its own, which may import its neighbours in `folder`."""
    name = "_landrace_original_" + hashlib.sha256(source.encode(errors="replace")).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    namespace = sys.modules[name] = types.ModuleType(name)
    namespace.__file__ = os.path.join(folder, file)
    label = f"{name}/{file}"
    linecache.cache[label] = (len(source), None, source.splitlines(keepends=True), label)
    if os.path.isdir(folder) and folder not in sys.path:
        sys.path.append(folder)
    try:
        exec(compile(source, label, "exec", dont_inherit=True), vars(namespace))
    except BaseException:
        del sys.modules[name]
        raise
    return namespace


def load_program(program: bytes, device: torch.device, has_weights: bool) -> Any:
    """The module in a .pt2 file. Weights that were left out are NaN, until they are loaded."""
    from torch.export.passes import move_to_device_pass

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given buffer is not writable")
        exported = torch.export.load(io.BytesIO(program))
    for name, stub in {} if has_weights else exported.state_dict.items():
        if stub.numel() < 2 or any(stub.stride()):  # Only those left out repeat one element.
            continue
        fill = torch.nan if stub.is_floating_point() else 0
        blank = torch.full(stub.shape, fill, dtype=stub.dtype, device=device)
        is_parameter = isinstance(stub, torch.nn.Parameter)
        exported.state_dict[name] = torch.nn.Parameter(blank, False) if is_parameter else blank
    return move_to_device_pass(exported, device).module()


class SavedProgram(torch.nn.Module):
    """A .pt2 file as an ordinary module, which can change its device. Its mode is built in."""

    program = ""  # In base 64.
    has_weights = True

    def __init__(self) -> None:
        super().__init__()
        loaded = self.graph_for(torch.device("cpu"))
        self.adopt(self, loaded)
        self.graphs = {torch.device("cpu"): loaded}  # A graph names its device.

    def graph_for(self, device: torch.device) -> Any:
        return load_program(base64.b64decode(self.program), device, self.has_weights)

    @staticmethod
    def adopt(holder: Any, part: Any) -> None:
        for name, parameter in part._parameters.items():
            holder.register_parameter(name, parameter)
        for name, buffer in part._buffers.items():
            holder.register_buffer(name, buffer, name not in part._non_persistent_buffers_set)
        for name, value in vars(part).items():
            if isinstance(value, torch.Tensor):
                holder.register_buffer(name, value, persistent=False)
        for name, child in part._modules.items():
            holder.add_module(name, torch.nn.Module())
            SavedProgram.adopt(holder._modules[name], child)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        state = dict(self.named_parameters(remove_duplicate=False))
        state |= self.named_buffers(remove_duplicate=False)
        leaves = torch.utils._pytree.tree_leaves([args, kwargs, state])
        device = next(leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor))
        if device not in self.graphs:
            self.graphs[device] = self.graph_for(device)
        return torch.func.functional_call(
            self.graphs[device], state, args, kwargs, tie_weights=False
        )
