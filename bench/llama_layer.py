"""Puts kernels from landrace.optimize into a Hugging Face Llama layer, and times it.

The layer has the sizes of Llama 3 8B and random weights, in bf16. Nothing is downloaded.
"""

import argparse
import copy
import dataclasses
import functools
import json
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import LlamaConfig
from transformers.models.llama import modeling_llama as llama

import landrace
from landrace.agreement import errors_of
from landrace.stopwatch import Stopwatch

APPLY_ROTARY = llama.apply_rotary_pos_emb
SIZES = {"hidden_size": 4096, "intermediate_size": 14336, "num_attention_heads": 32}
SMALL_SIZES = {"hidden_size": 256, "intermediate_size": 384, "num_attention_heads": 16}


class Rotary(torch.nn.Module):
    def forward(self, q: Any, k: Any, cos: Any, sin: Any) -> Any:
        return APPLY_ROTARY(q, k, cos, sin)


class Activation(torch.nn.Module):
    def forward(self, gate: Any, up: Any) -> Any:
        return torch.nn.functional.silu(gate) * up


class Mlp(torch.nn.Module):
    """LlamaMLP, with its activation and product as one module."""

    def __init__(self, mlp: Any, activation: Any) -> None:
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = mlp.gate_proj, mlp.up_proj, mlp.down_proj
        self.activation = activation

    def forward(self, x: Any) -> Any:
        return self.down_proj(self.activation(self.gate_proj(x), self.up_proj(x)))


def layer_call(config: Any, tokens: int, device: str) -> tuple[Any, Any]:
    x = torch.randn(1, tokens, config.hidden_size, dtype=torch.bfloat16, device=device)
    positions = torch.arange(tokens, device=device)[None]
    return x, llama.LlamaRotaryEmbedding(config).to(device)(x, positions)


def optimize_parts(
    layer: Any, config: Any, device: str, most: int, **options: Any
) -> dict[str, Any]:
    tokens = torch.export.Dim("tokens", min=1, max=most)
    x, (cos, sin) = layer_call(config, 16, device)
    attention, mlp = layer.self_attn, layer.mlp
    q, k = (
        projection(x).view(1, 16, -1, attention.head_dim).transpose(1, 2)
        for projection in (attention.q_proj, attention.k_proj)
    )
    parts = {
        "RMSNorm": (layer.input_layernorm, (x,), [1]),
        "rotary": (Rotary(), (q, k, cos, sin), [2, 2, 1, 1]),
        "activation": (Activation(), (mlp.gate_proj(x), mlp.up_proj(x)), [1, 1]),
    }
    return {
        name: landrace.optimize(
            module, inputs, dynamic_shapes=[{axis: tokens} for axis in axes], **options
        )
        for name, (module, inputs, axes) in parts.items()
    }


def with_parts(layer: Any, parts: dict[str, Any]) -> Any:
    faster = copy.deepcopy(layer)
    for name in ("input_layernorm", "post_attention_layernorm"):
        setattr(faster, name, landrace.reuse(parts["RMSNorm"], getattr(faster, name)))
    faster.mlp = Mlp(faster.mlp, parts["activation"])
    return faster


def wall_ms(run: Callable[[], object], device: str) -> float:
    """Of calls in a row, with the host's work."""
    times = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(20):
            run()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3 / 20)
    return statistics.median(times)


def measure_layer(layers: dict[str, tuple[Any, Any]], config: Any, tokens: int, device: str) -> Any:
    """`layers` gives each one's module, and the rotary embedding that its attention is to call."""
    x, angles = layer_call(config, tokens, device)

    def run(layer: Any, rotary: Any) -> Any:
        llama.apply_rotary_pos_emb = rotary
        return layer(x, position_embeddings=angles)

    calls = {name: functools.partial(run, *each) for name, each in layers.items()}
    wide = copy.deepcopy(layers["eager"][0]).float()
    llama.apply_rotary_pos_emb = APPLY_ROTARY
    truth = wide(x.float(), position_embeddings=[each.float() for each in angles])
    errors = {name: errors_of(call(), truth).l2 for name, call in calls.items()}
    if not errors["landrace"] <= 1.5 * errors["eager"]:
        raise SystemExit(f"at {tokens} tokens the errors against f32 are {errors}")
    samples = Stopwatch(torch.device(device)).rounds(calls)
    return {
        "tokens": tokens,
        "l2_error": errors,
        "device_ms": {name: statistics.median(times) for name, times in samples.items()},
        "wall_ms": {name: wall_ms(call, device) for name, call in calls.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="5s", help="for each part and size")
    parser.add_argument("--tune-at", type=int, nargs="+", default=[16, 4096])
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 16, 333, 4096])
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--small", action="store_true", help="a narrow layer, to try it on a CPU")
    parser.add_argument("--out", type=Path, help="a JSON file")
    options = parser.parse_args()
    warnings.filterwarnings("error", "landrace.*falls back")
    torch.set_grad_enabled(False)
    torch.manual_seed(0)

    device = "cuda" if torch.cuda.is_available() else "cpu"
    sizes = SMALL_SIZES if options.small else SIZES
    config = LlamaConfig(**sizes, num_key_value_heads=8, attn_implementation="sdpa")
    with torch.device(device):
        layer = llama.LlamaDecoderLayer(config, 0).to(torch.bfloat16).eval()
    for norm in (layer.input_layernorm, layer.post_attention_layernorm):
        norm.weight.normal_(1, 0.2)
    parts = optimize_parts(
        layer,
        config,
        device,
        2 * max(options.tokens + options.tune_at),
        budget=options.budget,
        tune_at=options.tune_at,
        against_compile=not options.no_compile,
        flags=["--knowledge", "none", "--no-counters", "--no-sanitizer"],
    )
    report: dict[str, Any] = {
        "device": torch.cuda.get_device_name() if device == "cuda" else "CPU",
        "torch": str(torch.__version__),
        "budget": options.budget,
        "parts": {
            name: [dataclasses.asdict(each) for each in part.landrace_measurements]
            for name, part in parts.items()
        },
    }

    def record(news: Any) -> None:
        print(json.dumps(news), flush=True)
        if options.out:
            options.out.write_text(json.dumps(report, indent=1) + "\n")

    record(report)
    layers = {
        "eager": (layer, APPLY_ROTARY),
        "landrace": (with_parts(layer, parts), parts["rotary"]),
    }
    if not options.no_compile:
        layers["torch.compile"] = torch.compile(layer, dynamic=True), APPLY_ROTARY
    for tokens in options.tokens:
        report.setdefault("layer", []).append(measure_layer(layers, config, tokens, device))
        record(report["layer"][-1])


if __name__ == "__main__":
    main()
