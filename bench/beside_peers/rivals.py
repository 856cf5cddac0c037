"""KernelBench's harness and torch.compile. These run in child processes of compare.py."""

import dataclasses
import functools
import os
import statistics
import time
import warnings
from pathlib import Path
from typing import Any

import torch

from duel import release_memory
from kernelbench_evaluation import import_evaluation
from landrace.contest import Contest, import_export
from landrace.last_word import Trial
from landrace.original import init_arguments, load_original, settings
from landrace.stopwatch import Stopwatch, compare_rounds, median_with_interval
from sides import read_traced

Row = dict[str, Any]
# The defaults of KernelBench's scripts.
CORRECTNESS_TRIALS = 5
TIMED_TRIALS = 100
COMPILER_COUNTERS = ("fxgraph_cache_hit", "select_algorithm_autotune", "cudagraph_skips")


def finish(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def build_extension(checkout: Path, source: str, folder: Path, cores: set[int]) -> Row:
    """As KernelBench builds ahead of evaluating. Imports and the CUDA context are not timed."""
    evaluation = import_evaluation(checkout)
    if torch.cuda.is_available():
        os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
        torch.zeros(1, device="cuda")
    folder.mkdir()
    everywhere = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    start = time.monotonic()
    built, _, error = evaluation.build_compile_cache(source, build_dir=str(folder))
    seconds = time.monotonic() - start
    os.sched_setaffinity(0, everywhere)
    if not built:
        raise RuntimeError(error)
    return {"kernelbench_build_s": seconds}


def evaluate_extension(checkout: Path, source: str, folder: Path, problem: Path) -> Row:
    evaluation = import_evaluation(checkout)
    start = time.monotonic()
    result = evaluation.eval_kernel_against_ref(
        problem.read_text(),
        source,
        num_correct_trials=CORRECTNESS_TRIALS,
        num_perf_trials=TIMED_TRIALS,
        measure_performance=True,
        build_dir=str(folder),
    )
    seconds = time.monotonic() - start
    if result is None or not result.correctness or result.runtime < 0:
        raise RuntimeError(f"KernelBench rejects the candidate: {result and result.metadata}")
    return {"kernelbench_trials_s": seconds, "kernelbench_kernel_ms": result.runtime}


def start_compiler(device: str, cache: Path) -> Row:
    """Gives it empty caches, and pays what a process pays once, so that no problem is charged."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache / "inductor")
    os.environ["TRITON_CACHE_DIR"] = str(cache / "triton")
    ones = torch.ones(1, 1, 8, 8, device=device)
    torch.conv2d(ones @ ones, ones)
    start = time.monotonic()
    torch.compile(lambda x: x.sin().sum())(ones)
    finish(device)
    return {"torch": str(torch.__version__), "compiler_start_s": time.monotonic() - start}


class Race:
    """One problem's original, compiled and exported modules, on the same inputs and parameters."""

    def __init__(self, traced: Path, device: str) -> None:
        self.manifest, program = read_traced(traced)
        self.device, self.original = device, load_original(self.manifest, program, device)
        self.trial = Trial(self.manifest, self.original, {}, torch.device(device), 0)
        self.loaded = self.trial.load(self.original)
        self.calls = {"eager": self.bound(self.original)}

    def bound(self, module: Any) -> Any:
        args, kwargs = self.trial.call(self.loaded)
        return functools.partial(module, *args, **kwargs)

    def first_result(self, name: str, module: Any) -> None:
        self.calls[name] = self.bound(module)
        self.calls[name]()
        finish(self.device)

    def compile(self) -> Row:
        from torch._dynamo.utils import counters

        # A CUDA graph would otherwise copy its inputs at each call, which the export does not.
        for place, tensor in self.loaded.items():
            if self.manifest.tensors[place].kind == "argument":
                torch._dynamo.mark_static_address(tensor)
        counters.clear()
        finish(self.device)
        start = time.monotonic()
        compiled = torch.compile(self.original, mode="max-autotune", dynamic=False)
        self.first_result("autotune", compiled)
        seconds = time.monotonic() - start
        return {"autotune_s": seconds} | {x: counters["inductor"][x] for x in COMPILER_COUNTERS}

    def load_export(self, file: Path) -> Row:
        """Building the module is not timed, as the original's is not."""
        start = time.monotonic()
        export = import_export(file)
        importing = time.monotonic() - start
        device = torch.device(self.device)
        with device:
            exported = export.ModelNew(*init_arguments(export.ORIGINAL))
        exported.to(device).train(self.original.training)
        self.trial.load(exported)
        finish(self.device)
        start = time.monotonic()
        with warnings.catch_warnings():  # It warns only once, so the check would see no fallback.
            warnings.simplefilter("error", export.FallbackWarning)
            self.first_result("landrace", exported)
        seconds = importing + time.monotonic() - start
        Contest(export, self.original, exported, device, 0).check(0)
        for module in (self.original, exported):  # The check drew other parameters.
            self.trial.load(module)
        return {"first_call_s": seconds}

    def time(self) -> Row:
        stopwatch = Stopwatch(torch.device(self.device), lambda: self.trial.restore(self.loaded))
        samples = stopwatch.rounds(self.calls)
        row: Row = {f"{name}_ms": statistics.median(each) for name, each in samples.items()}
        row["timings"] = {
            name: dataclasses.asdict(median_with_interval(each)) for name, each in samples.items()
        }
        if "landrace" in samples:
            lead = compare_rounds(samples["landrace"], samples["autotune"], self.device == "cpu")
            row |= {"speedup": lead.speedup, "speedup_interval": [lead.low, lead.high]}
        return row


_races: list[Race] = []  # The one under way.


def begin_race(traced: Path, device: str) -> Row:
    _races.clear()
    release_memory()
    with torch.no_grad():
        _races.append(Race(traced, device))
    return continue_race("compile")


def continue_race(step: str, *arguments: Any) -> Row:
    (race,) = _races
    with settings(race.manifest.precision), torch.no_grad():
        row: Row = getattr(race, step)(*arguments)
    return row
