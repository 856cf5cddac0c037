"""Times PyTorch calls in turn, under the protocol of docs/timing.md."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

SLEEP_CYCLES = (1_000_000, 8_000_000, 64_000_000)  # About 0.5, 4 and 32 ms.
WARM_UP_ROUNDS = 3
FEWEST_ROUNDS = 7
TWO_TIMER_TICKS_MS = 64e-6


@dataclass(frozen=True)
class Timing:
    ms: float
    low_ms: float
    high_ms: float
    samples: int


@dataclass(frozen=True)
class Comparison:
    speedup: float
    low: float
    high: float
    pairs: int
    faster: bool


def median_with_interval(samples: list[float]) -> Timing:
    """The interval is one of at least 95%, from order statistics, given six samples or more."""
    ordered, n = sorted(samples), len(samples)
    rank = 0
    while sum(math.comb(n, below) for below in range(rank + 2)) / 2**n <= 0.025:
        rank += 1
    return Timing(statistics.median(ordered), ordered[rank], ordered[-1 - rank], n)


def compare_rounds(own: list[float], rival: list[float], on_cpu: bool) -> Comparison:
    """The ratio of the medians, with the interval of the median of the rounds' ratios."""
    own_ms = statistics.median(own)
    speedup = statistics.median(rival) / own_ms
    ratio = median_with_interval([b / a for a, b in zip(own, rival, strict=True)])
    low, high = min(ratio.low_ms, speedup), max(ratio.high_ms, speedup)
    least_gain = 0.02 if on_cpu else max(0.005, TWO_TIMER_TICKS_MS / own_ms)
    return Comparison(speedup, low, high, len(own), low > 1 + least_gain)


def _last_cache_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).L2_cache_size)
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(size.read_text().rstrip("K\n")) << 10 for size in sizes), default=0)


class Stopwatch:
    """`restore` undoes changes in place before each sample, and is not timed."""

    def __init__(self, device: torch.device, restore: Callable[[], None] = lambda: None) -> None:
        self._on_cpu, self._restore = device.type != "cuda", restore
        size = min(max(2 * _last_cache_bytes(device), 16 << 20), 512 << 20)
        self._flush = torch.empty(size, dtype=torch.uint8, device=device)
        self._sleeps: dict[str, int] = {}

    def _sample_cpu(self, run: Callable[[], object]) -> float:
        self._restore()
        self._flush.zero_()
        start = time.perf_counter()
        run()
        return (time.perf_counter() - start) * 1e3

    def _sample(self, name: str, run: Callable[[], object]) -> float:
        if self._on_cpu:
            return self._sample_cpu(run)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for level in range(self._sleeps.get(name, 0), len(SLEEP_CYCLES)):
            self._restore()
            self._flush.zero_()
            torch.cuda._sleep(SLEEP_CYCLES[level])
            start.record()
            run()
            end.record()
            # Only if the device is still asleep was the host's work all outside the window.
            # A call that waits for the device never is, and is timed with its waiting.
            hidden = not start.query()
            end.synchronize()
            self._sleeps[name] = min(level, 1)
            if hidden:
                break
        return float(start.elapsed_time(end))

    def rounds(self, contenders: Mapping[str, Callable[[], object]]) -> dict[str, list[float]]:
        """Each one's milliseconds in each round. Their number is fixed before the first."""
        for _ in range(WARM_UP_ROUNDS):
            slowest = max(self._sample(name, run) for name, run in contenders.items())
        self._sleeps.clear()
        budget_ms, most = (300, 31) if self._on_cpu else (150, 101)
        count = max(FEWEST_ROUNDS, min(most, int(budget_ms / slowest)))
        names = list(contenders)
        samples: dict[str, list[float]] = {name: [] for name in names}
        for number in range(count):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                samples[name].append(self._sample(name, contenders[name]))
        return samples
