"""Times a bf16 matmul beside cuBLAS, and causal attention beside PyTorch's flash back end."""

import argparse
import functools
import json
import statistics
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import landrace
from landrace.program import program_path
from landrace.stopwatch import Stopwatch
from search import Landrace


class Matmul(torch.nn.Module):
    def forward(self, a: Any, b: Any) -> Any:
        return a @ b


class Attention(torch.nn.Module):
    def forward(self, q: Any, k: Any, v: Any) -> Any:
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


# Each with its inputs' shape and count, and the share of PyTorch's speed that it should reach.
CASES = {
    "matmul": (Matmul(), (4096, 4096), 2, 0.9),
    "attention": (Attention(), (4, 16, 4096, 128), 3, 1.0),
}


def describe_search(run: Path) -> dict[str, Any]:
    report = Landrace(program_path()).call("show", run, "--json", "--candidates")
    (task,) = json.loads(report)["tasks"]
    return {
        "schedule": task["best"]["schedule"],
        "evaluations": task["evaluations"],
        "search_s": task["search_seconds"],
        "rejected": {x["schedule"]: x["reason"] for x in task["candidates"] if x["reason"]},
    }


def measure(name: str, budget: str) -> dict[str, Any]:
    module, shape, count, target = CASES[name]
    inputs = [torch.randn(shape, dtype=torch.bfloat16, device="cuda") for _ in range(count)]
    flags = ["--knowledge", "none", "--no-counters", "--no-sanitizer"]
    with tempfile.TemporaryDirectory(prefix="landrace-bench-") as work:
        run = Path(work, "run")
        faster = landrace.optimize(module, inputs, budget=budget, flags=flags, out=run)
        search = describe_search(run)
    calls = {"landrace": faster, "pytorch": module}
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        samples = Stopwatch(torch.device("cuda")).rounds(
            {who: functools.partial(call, *inputs) for who, call in calls.items()}
        )
    ours, theirs = (statistics.median(samples[who]) for who in calls)
    times = {"landrace_ms": ours, "pytorch_ms": theirs, "share": theirs / ours, "target": target}
    return times | search


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="10s")
    parser.add_argument("--out", type=Path, help="a JSON file")
    options = parser.parse_args()
    warnings.filterwarnings("error", "landrace.*falls back")
    torch.set_grad_enabled(False)
    report = {
        "device": torch.cuda.get_device_name(),
        "torch": str(torch.__version__),
        "budget": options.budget,
        **{name: measure(name, options.budget) for name in CASES},
    }
    print(json.dumps(report, indent=1))
    if options.out:
        options.out.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
