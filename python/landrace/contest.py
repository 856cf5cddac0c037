"""An exported file beside its original: first whether they agree, then which is faster."""

import contextlib
import functools
import itertools
import json
import sys
import types
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from landrace.last_word import Trial, check_module
from landrace.manifest import Manifest, evaluate
from landrace.stopwatch import Stopwatch

KERNELS = "landrace"
EAGER = "PyTorch eager"
COMPILED = "torch.compile"

_serial = itertools.count()


def import_export(file: Path) -> Any:
    """The file may go afterwards."""
    module = types.ModuleType(f"_landrace_export_{next(_serial)}")
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    return module


class Contest:
    """Both modules are its own to change. `export` is the file that `exported` came from."""

    def __init__(self, export: Any, original: Any, exported: Any, device: Any, seed: int) -> None:
        self._export, self._original, self._exported = export, original, exported
        self._device, self._seed = device, seed
        (self._trace,) = export.TRACES
        self._manifest = Manifest.from_json(json.dumps(self._trace.manifest))

    @contextlib.contextmanager
    def _kernels_only(self) -> Iterator[None]:
        """Falling back would compare the original with itself."""
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("error", self._export.FallbackWarning)
            yield

    def check(self, size: int) -> None:
        """At this size of the run-time dim, and at the low end of each kernel that serves it."""
        sizes = [size]
        for kernel in self._trace.operator.kernels:
            sizes += [kernel.low, size + 1] if kernel.low <= size <= kernel.high else []
        calls = [self._manifest.symbols_near(each) for each in sizes]
        for place, symbols in enumerate(calls):
            if place == 0 or (symbols not in calls[:place] and self._serves(symbols)):
                with self._kernels_only():
                    check_module(
                        self._manifest,
                        self._original,
                        self._exported,
                        symbols,
                        self._device,
                        self._seed,
                        bool(self._trace.tf32),
                    )

    def _serves(self, symbols: Mapping[str, int]) -> bool:
        operator = self._trace.operator
        size = evaluate(operator.dim, symbols)
        traced = all(
            high is None or symbols[name] <= high for name, (_, high) in operator.bounds.items()
        )
        return traced and any(low <= size <= high for low, high in operator.intervals)

    def time(self, size: int, with_compiler: bool) -> dict[str, list[float]]:
        """The milliseconds of each round, for KERNELS and for each peer."""
        symbols = self._manifest.symbols_near(size)
        trial = Trial(self._manifest, self._original, symbols, self._device, self._seed)
        with self._kernels_only():
            theirs, ours = trial.load(self._original), trial.load(self._exported)
            modules = {KERNELS: self._exported, EAGER: self._original}
            if with_compiler:
                modules[COMPILED] = torch.compile(self._original, dynamic=False)
            contenders = {}
            for name, module in modules.items():
                args, kwargs = trial.call(ours if name == KERNELS else theirs)
                contenders[name] = functools.partial(module, *args, **kwargs)

            def restore() -> None:
                trial.restore(theirs)
                trial.restore(ours)

            return Stopwatch(self._device, restore).rounds(contenders)
