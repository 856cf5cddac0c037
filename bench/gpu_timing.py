"""One timing protocol for exported kernels and for PyTorch."""

import sys
from collections.abc import Callable
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))

from landrace.stopwatch import Timing, median_with_interval

SAMPLES = 25
WARM_UP_ROUNDS = 3
SLEEP_CYCLES = (2_000_000, 8_000_000, 32_000_000)  # About 1, 4 and 16 ms.


def _sample(run: Callable[[], object], restore: Callable[[], None], flush: torch.Tensor) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for cycles in SLEEP_CYCLES:
        restore()
        torch.cuda._sleep(cycles)
        flush.zero_()
        start.record()
        run()
        end.record()
        # Only if the device is still asleep was the host's work all outside the window.
        hidden = not start.query()
        end.synchronize()
        if hidden:
            return float(start.elapsed_time(end))
    raise RuntimeError("the host's work could not be kept out of the timed window")


def time_interleaved(
    contenders: dict[str, Callable[[], object]], restore: Callable[[], None]
) -> dict[str, Timing]:
    """Times each in turn, from a cold L2. `restore` undoes changes in place, and is not timed."""
    l2_bytes = torch.cuda.get_device_properties(0).L2_cache_size
    flush = torch.empty(2 * l2_bytes, dtype=torch.uint8, device="cuda")
    for _ in range(WARM_UP_ROUNDS):
        for run in contenders.values():
            restore()
            run()
    torch.cuda.synchronize()

    names = list(contenders)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for round_number in range(SAMPLES):
        first = round_number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(_sample(contenders[name], restore, flush))
    return {name: median_with_interval(values) for name, values in samples.items()}
