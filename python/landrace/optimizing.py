"""landrace.optimize: from a live module to a faster one."""

import contextlib
import copy
import json
import os
import secrets
import signal
import statistics
import subprocess
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from landrace.contest import KERNELS, Contest, import_export
from landrace.last_word import CannotCompare, Disagreement
from landrace.manifest import hooked_parts
from landrace.program import program_path
from landrace.stopwatch import compare_rounds
from landrace.tracing import TraceError, trace_live

AGREED = b"# After the run, landrace.optimize compared this file with its module: they agree.\n"


class OptimizeError(RuntimeError):
    """The module cannot be traced, the search failed, or the result disagrees with the module."""


class NotFasterWarning(UserWarning):
    """The kernels are right, but no faster than PyTorch."""


@dataclass(frozen=True)
class Measurement:
    """One searched size, timed in turn with PyTorch in this process."""

    size: int | None  # Of the run-time dim.
    ms: float
    peers: dict[str, float]  # Milliseconds by name.
    speedup: float  # Over the fastest peer.
    faster: bool  # By more than the noise.


def _environment_for(device: torch.device) -> dict[str, str]:
    """The search takes the first GPU that it sees."""
    if device.type != "cuda":
        return dict(os.environ)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen = visible.split(",")[device.index] if visible else str(device.index)
    return {**os.environ, "CUDA_VISIBLE_DEVICES": chosen}


def _run_program(*arguments: object, device: torch.device, verbose: bool = False) -> Any:
    with subprocess.Popen(
        [str(program_path()), *map(str, arguments), "--json"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if verbose else subprocess.PIPE,
        errors="replace",
        env=_environment_for(device),
    ) as process:
        try:
            output, log = process.communicate()
        except BaseException:
            process.send_signal(signal.SIGINT)
            process.communicate()
            raise
    try:
        report = json.loads(output)
    except ValueError:
        report = {}
    if process.returncode == 0:
        return report
    causes = [report.get("error"), *(task["error"] for task in report.get("tasks", []))]
    cause = "; ".join(filter(None, causes)) or (log or "").strip()[-1000:]
    raise OptimizeError(f"landrace {arguments[0]} failed: {cause}")


def _device_of(module: Any, args: Any, kwargs: Any) -> torch.device:
    leaves = [*torch.utils._pytree.tree_leaves([args, kwargs]), *module.state_dict().values()]
    devices = {leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor)}
    if len(devices) != 1 or next(iter(devices)).type not in ("cpu", "cuda"):
        found = ", ".join(sorted(map(str, devices))) or "none"
        raise OptimizeError(f"the tensors must be on one CUDA device or on the CPU, not: {found}")
    return devices.pop()


def _refuse_hooks(module: Any) -> None:
    """The kernels would have them built in."""
    if hooked := hooked_parts(module):
        raise OptimizeError(f"{hooked[0] or 'the module'} has a forward hook; remove it first")
    if "forward" in vars(module):
        raise OptimizeError("the module's forward was replaced on the instance; give it a class")


def _measure(contest: Contest, size: int, on_cpu: bool, with_compiler: bool) -> Measurement:
    samples = contest.time(size, with_compiler)
    own = samples.pop(KERNELS)
    comparison = compare_rounds(own, min(samples.values(), key=statistics.median), on_cpu)
    peers = {name: statistics.median(theirs) for name, theirs in samples.items()}
    own_ms = statistics.median(own)
    return Measurement(size or None, own_ms, peers, comparison.speedup, comparison.faster)


def _judge(
    export: Any, module: Any, device: torch.device, sizes: Sequence[int], with_compiler: bool
) -> list[Measurement]:
    """On copies, as the check draws new parameters."""
    exported = export.accelerate(copy.deepcopy(module))
    contest = Contest(export, copy.deepcopy(module), exported, device, secrets.randbits(32))
    with torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
        try:
            for size in sizes:
                contest.check(size)
        except Disagreement as error:
            raise OptimizeError(f"the kernels disagree with the module: {error}") from None
        except (CannotCompare, export.FallbackWarning) as error:
            raise OptimizeError(f"the kernels cannot be compared: {error}") from None
        return [_measure(contest, size, device.type == "cpu", with_compiler) for size in sizes]


def _warn_if_no_faster(name: str, measurements: Sequence[Measurement]) -> None:
    slow = [
        f"{each.speedup:.2f}x the speed of {min(each.peers, key=each.peers.__getitem__)}"
        + (f" at size {each.size}" if each.size else "")
        for each in measurements
        if not each.faster
    ]
    if slow:
        message = f"landrace: the kernels for {name} are no faster: {', '.join(slow)}"
        warnings.warn(message, NotFasterWarning, stacklevel=3)


def optimize(
    module: torch.nn.Module,
    example_inputs: Any,
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    budget: float | str = 30,
    evals: int | None = None,
    dynamic_shapes: Any = None,
    tune_at: Sequence[int] | None = None,
    against_compile: bool = False,
    out: str | os.PathLike[str] | None = None,
    flags: Sequence[str] = (),
    verbose: bool = False,
) -> Any:
    """Searches for kernels, and returns a module that runs them and shares `module`'s parameters.

    example_inputs: a tuple or list of arguments, or one tensor. CUDA tensors search with CUDA, and
        CPU tensors with OpenCL.
    budget, evals: for each size searched; seconds, or a time such as "2m".
    dynamic_shapes: as for torch.export. tune_at gives the sizes to search at.
    against_compile: time torch.compile too, beside eager.
    out: a new folder that keeps the run, and the export as kernels.py.
    flags: more flags for `landrace run`.

    The result's `landrace_measurements` has its times. Raises OptimizeError.
    """
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"optimize takes a torch.nn.Module, not {type(module).__name__}")
    args = tuple(example_inputs) if type(example_inputs) in (tuple, list) else (example_inputs,)
    kwargs, name = dict(example_kwargs or {}), type(module).__name__
    device = _device_of(module, args, kwargs)
    _refuse_hooks(module)
    with tempfile.TemporaryDirectory(prefix="landrace-") as temporary:
        traced = Path(temporary, "module.traced")
        run = Path(temporary, "run") if out is None else Path(out).absolute()
        try:
            trace_live(
                module,
                args,
                kwargs,
                path=traced,
                name=name,
                dynamic_shapes=dynamic_shapes,
                tune_at=tune_at,
            )
        except TraceError as error:
            raise OptimizeError(str(error)) from error
        options = ["--budget", budget if isinstance(budget, str) else f"{budget:f}s"]
        options += ["--target", "cuda" if device.type == "cuda" else "opencl", "--no-peers"]
        options += [] if evals is None else ["--evals", str(evals)]
        report = _run_program(
            "run", traced, "--out", run, *options, *flags, verbose=verbose, device=device
        )
        file = Path(temporary, "kernels.py")
        _run_program("export", run, "--format", "torch", "--out", file, device=device)
        export, tasks = import_export(file), report["tasks"]
        sizes = [t["dims"][t["run_time"]["name"]] if t["run_time"] else 0 for t in tasks]
        measurements = _judge(export, module, device, sizes, against_compile)
        (run / file.name).write_bytes(AGREED + file.read_bytes())
        remark = json.loads(traced.read_bytes())["remark"]
    if dynamic_shapes and not remark and not any(sizes):
        remark = f"{name}: its sizes are fixed, as in the example; verbose=True may say why"
    if remark:
        warnings.warn(f"landrace: {remark}", stacklevel=2)
    _warn_if_no_faster(name, measurements)
    faster = export.accelerate(module)
    faster.landrace_measurements = measurements
    type(faster).landrace_accelerate = staticmethod(export.accelerate)
    return faster


def reuse(optimized: Any, module: torch.nn.Module) -> Any:
    """Gives the kernels in a result of `optimize` to a module that differs only in its weights."""
    if not hasattr(optimized, "landrace_accelerate"):
        raise TypeError("reuse takes a result of optimize, and then another module")
    faster = optimized.landrace_accelerate(module)
    if objection := faster.landrace_objections[0]:
        raise OptimizeError(f"the kernels do not fit this module: {objection}")
    return faster
