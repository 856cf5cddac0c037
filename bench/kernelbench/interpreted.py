"""Runs a traced module's task file through the interpreter, in the module's place."""

import copy
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from landrace.manifest import Manifest, Size, Tensor, evaluate
from landrace.original import build_tree, find_tensor


def _memory(tensor: Any) -> bytes:
    """With any gaps, and room for those after the last element."""
    axes = [(n, step) for n, step in zip(tensor.shape, tensor.stride(), strict=True) if n > 1]
    span = 1 + sum((n - 1) * step for n, step in axes)
    elements = tensor.detach().as_strided([span], [1])
    padding = elements.new_zeros(max(tensor.stride(), default=0))
    return bytes(torch.cat([elements, padding]).view(torch.uint8).numpy().tobytes())


def _held(tensor: Tensor, module: Any) -> Any:
    if tensor.values is None:
        return find_tensor(module, tensor.names[0])
    values = [float(x) if isinstance(x, str) else x for x in tensor.values]
    flat = torch.tensor(values, dtype=getattr(torch, tensor.dtype)).reshape(tensor.shape)
    return flat.new_empty_strided(tensor.shape, tensor.strides).copy_(flat)


def given_tensors(manifest: Manifest, module: Any, call: Any) -> list[Any]:
    """One for each of the manifest's."""
    arguments = (x for x in tree_leaves(call) if isinstance(x, torch.Tensor))
    return [next(arguments) if x.kind == "argument" else _held(x, module) for x in manifest.tensors]


def interpret(
    program: Path, task: str, manifest: Manifest, tensors: list[Any], symbols: Mapping[str, int]
) -> tuple[Any, list[Any]]:
    """What the call returns, and then each of its tensors. Floats are f64, and not rounded."""

    def sizes(each: list[Size]) -> list[int]:
        return [evaluate(size, symbols) for size in each]

    if manifest.run_time:
        task = re.sub(r"tune_at: \[.*\]", f"tune_at: {sizes([manifest.run_time.size])}", task)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "task.yaml").write_text(task)
        for facts, tensor in zip(manifest.tensors, tensors, strict=True):
            if facts.input:
                (folder / f"{facts.input}.in").write_bytes(_memory(tensor))
        run = subprocess.run([program, folder], capture_output=True, text=True, check=False)
        if run.returncode != 0:
            raise RuntimeError(f"{run.stderr}\n{task}")

        def read(output: str | None, facts: Any) -> Any:
            dtype = torch.float64 if "float" in facts.dtype else torch.int64
            data = torch.frombuffer(bytearray((folder / f"{output}.out").read_bytes()), dtype=dtype)
            return data.as_strided(sizes(facts.shape), sizes(facts.strides))

        pairs = zip(manifest.tensors, tensors, strict=True)
        after = [read(facts.input, facts) if facts.updated else x for facts, x in pairs]
        results = []
        for result in manifest.results:
            if result.alias is None:
                results.append(read(result.output, result))
                continue
            base = after[result.alias]
            offset = base.storage_offset() + evaluate(result.offset, symbols)
            results.append(base.as_strided(sizes(result.shape), sizes(result.strides), offset))
    return build_tree(manifest.returns, results), after


def in_float64(module: Any, call: Any) -> tuple[Any, Any]:
    def widened(x: Any) -> Any:
        return x.to(torch.float64 if x.is_floating_point() else x.dtype, copy=True)

    wide = copy.deepcopy(module).double()
    for part in wide.modules():
        vars(part).update({k: widened(x) for k, x in vars(part).items() if torch.is_tensor(x)})
    return wide, tree_map_only(torch.Tensor, widened, call)


def worst_error(actual: Any, expected: Any) -> float:
    """Over the expected value's size plus its tensor's RMS plus 1e-3, among all the leaves."""
    worst = 0.0
    for ours, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        ours, theirs = (
            torch.as_tensor(x or 0 if not torch.is_tensor(x) else x).detach().double()
            for x in (ours, theirs)
        )
        if ours.shape != theirs.shape:
            raise ValueError(f"the shape is {list(ours.shape)}, not {list(theirs.shape)}")
        size = theirs.nan_to_num(0, 0, 0).abs()
        errors = (ours - theirs).abs() / (size + size.square().mean().sqrt() + 1e-3)
        same = (ours == theirs) | (ours.isnan() & theirs.isnan())
        worst = max(
            worst, float(errors.nan_to_num(torch.inf, torch.inf).masked_fill(same, 0).max())
        )
    return worst


def error_against_pytorch(
    program: Path,
    reading: Mapping[str, Any],
    module: Any,
    call: Any,
    symbols: Mapping[str, int] | None = None,
    wide: bool = True,
) -> float:
    """Of the results and of every tensor afterwards. The module runs in f64 if `wide`."""
    manifest = Manifest.from_json(reading["manifest"])
    tensors = given_tensors(manifest, module, call)
    actual = interpret(
        program, reading["task"], manifest, tensors, symbols or manifest.symbols_near()
    )
    module, call = in_float64(module, call) if wide else copy.deepcopy((module, call))
    with torch.no_grad():
        returned = module(*call[0], **call[1])
    return worst_error(actual, (returned, given_tensors(manifest, module, call)))
