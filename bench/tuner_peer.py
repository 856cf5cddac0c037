"""Runs Kernel Tuner's strategies in its simulation mode, over one recorded space."""

import contextlib
import gzip
import importlib
import io
import json
import math
import random
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

# The first is no search, and the next two need several objectives. skopt takes minutes a run, and
# raised an error on the first space with failed configurations.
LEFT_OUT = {"brute_force", "nsga2", "nsga3", "skopt"}
# The default of bayes_opt saves time by refitting its model less often; this one does not.
VARIANTS = {"bayes_opt:ei": {"method": "ei"}}

Configuration = tuple[Any, ...]


@dataclass(frozen=True)
class RecordedSpace:
    values: dict[str, list[Any]]
    times: dict[Configuration, float]  # Infinite for a failure.

    def share(self, tried: list[Configuration], evaluations: int) -> float:
        """The optimum's time over the best of the first distinct legal configurations."""
        paid = [each for each in dict.fromkeys(tried) if each in self.times][:evaluations]
        return min(self.times.values()) / min((self.times[each] for each in paid), default=math.inf)


@cache
def read_space(file: Path) -> RecordedSpace:
    raw = file.read_bytes()
    text = (gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw).decode().strip()
    try:
        content = json.loads(text)
    except json.JSONDecodeError:
        content = json.loads(text.rstrip(",") + "}}")
    names = content["tune_params_keys"]
    times = {}
    for entry in content["cache"].values():
        time = entry.get("time")
        timed = isinstance(time, int | float) and 0 < time < 1e20
        times[tuple(entry[name] for name in names)] = time if timed else math.inf
    return RecordedSpace({name: content["tune_params"][name] for name in names}, times)


def strategies() -> list[str]:
    known = importlib.import_module("kernel_tuner.interface").strategy_map
    return sorted((known.keys() - LEFT_OUT) | VARIANTS.keys())


@cache
def plain_cache_text(file: Path) -> str:
    """Without the samples, which take longer to load than most strategies take to run."""
    space = read_space(file)
    entries = {
        ",".join(map(str, point)): dict(zip(space.values, point, strict=True))
        | {"time": time if math.isfinite(time) else "RuntimeFailedConfig"}
        | dict.fromkeys(["compile_time", "verification_time", "benchmark_time"], 0)
        for point, time in space.times.items()
    }
    header = {"device_name": "recorded", "kernel_name": "kernel", "objective": "time"}
    names = {"tune_params_keys": list(space.values), "tune_params": space.values}
    return json.dumps(header | names | {"cache": entries})


def search(file: Path, strategy: str, evaluations: int, seed: int) -> list[Configuration]:
    """The configurations that the strategy tries, in order."""
    space, text = read_space(file), plain_cache_text(file)

    def is_recorded(*values: Any, **named: Any) -> bool:
        return (values or tuple(named[name] for name in space.values)) in space.times

    random.seed(seed)
    importlib.import_module("numpy").random.seed(seed)
    with (
        tempfile.TemporaryDirectory(prefix="landrace-bench-") as work,
        contextlib.chdir(work),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        Path("cache.json").write_text(text)
        results, _ = importlib.import_module("kernel_tuner").tune_kernel(
            "kernel",
            "__global__ void kernel() {}",
            problem_size=1,
            arguments=[],
            tune_params=space.values,
            restrictions=[is_recorded],
            lang="CUDA",
            strategy=strategy.partition(":")[0],
            strategy_options={"max_fevals": evaluations} | VARIANTS.get(strategy, {}),
            cache="cache.json",
            simulation_mode=True,
            quiet=True,
        )
    return [tuple(result[name] for name in space.values) for result in results if result]
