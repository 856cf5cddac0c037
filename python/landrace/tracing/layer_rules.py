"""Rules for the layers whose ATen operators differ from the functions of `compute`."""

from __future__ import annotations

import math
from fractions import Fraction

import torch

from landrace.tracing import families
from landrace.tracing.rules import Expressions, ranked, rule, tf32
from landrace.tracing.spelling import Spelling
from landrace.tracing.steps import Step


def _refuse_randomness(step: Step) -> None:
    raise step.origin.error(
        f"{step.label}: dropout is active, and a random result cannot be checked; pass --eval to "
        "trace the module in evaluation mode (a live or exported module: call .eval() first)"
    )


@rule(families.DROPOUTS | {"native_dropout"})
def _dropout(step: Step, spell: Spelling) -> Expressions:
    if step["train"] is not False and step["p"] != 0:
        _refuse_randomness(step)
    return spell(step.first)


@rule("rrelu rrelu_with_noise_functional")
def _rrelu(step: Step, spell: Spelling) -> Expressions:
    slope = (step["lower"] + step["upper"]) / 2
    return None if step["training"] else spell.call("leaky_relu", step.first, slope)


@rule("convolution _convolution")
def _convolution(step: Step, spell: Spelling) -> Expressions:
    kept = ["stride", "padding", "dilation", "groups", *["output_padding"] * step["transposed"]]
    return spell.call(
        f"conv{'_transpose' * step['transposed']}{step['weight'].rank - 2}d",
        *step.args[:3],
        **{name: step[name] for name in kept},
        allow_tf32=tf32(step, spell.precision.convolution_tf32),
    )


def _nearest_positions(old: int, new: int, factor: float | None, centred: bool) -> str:
    """PyTorch finds them in f32, which now and then falls on the other side of a whole number."""
    ratio = Fraction(old, new) if factor is None else Fraction(1 / factor).limit_denominator(10**6)
    scale = torch.tensor(old / new if factor is None else 1 / factor, dtype=torch.float32)
    found = (torch.arange(new, dtype=torch.float32) + centred / 2) * scale
    count, divisor = f"arange({new})", 2 * ratio.denominator
    text = f"({count} * 2 + {int(centred)}) * {ratio.numerator} // {divisor}"
    slips = [
        f" + ({count} == {at}) * {slip}"
        for at, position in enumerate(found.long().clamp(max=old - 1).tolist())
        if (slip := position - (2 * at + centred) * ratio.numerator // divisor)
    ]
    return text + "".join(slips)


@rule(ranked("upsample_nearest#d _upsample_nearest_exact#d"))
def _upsample(step: Step, spell: Spelling) -> Expressions:
    text, pairs = spell(step.first), list(zip(step.first.shape, step.out.shape, strict=True))[2:]
    factors = step["scale_factors"] or [x for key, x in step.bound.items() if "scales" in key]
    for axis, (old, new) in enumerate(pairs, 2):
        factor = factors[axis - 2] if factors else None
        if new % old == 0 and not (factor or 0) % 1:
            text = f"{text}.repeat_interleave({spell(new // old)}, {axis})"
        elif isinstance(old, int) and isinstance(new, int):
            positions = _nearest_positions(old, new, factor, "exact" in step.name)
            text = f"{text}.index_select({axis}, {positions})"
        else:
            return None
    return text


@rule("scaled_dot_product_attention")
def _attention(step: Step, spell: Spelling) -> Expressions:
    if step["dropout_p"] != 0:
        _refuse_randomness(step)
    query, operands = step["query"], []
    for x in (query, step["key"], step["value"]):
        share = query.shape[-3] // x.shape[-3] if step["enable_gqa"] else 1
        operands.append(x.name if share == 1 else f"{x.name}.repeat_interleave({spell(share)}, -3)")
    options = spell.call(
        "",
        step["attn_mask"],
        is_causal=step["is_causal"] or None,
        scale=step["scale"],
        allow_tf32=tf32(step, spell.precision.matmul_tf32),
    )
    return f"scaled_dot_product_attention({', '.join(operands)}, {options[1:]}"


@rule("native_layer_norm")
def _layer_norm(step: Step, spell: Spelling) -> Expressions:
    return spell.call("layer_norm", *step.args)


@rule("rms_norm")
def _rms_norm(step: Step, spell: Spelling) -> Expressions:
    usual = torch.finfo(torch.promote_types(step.first.dtype, torch.float32)).eps
    eps = usual if step["eps"] is None else step["eps"]
    return spell.call("rms_norm", *step.args[:2], weight=step["weight"], eps=eps)


@rule("native_group_norm")
def _group_norm(step: Step, spell: Spelling) -> Expressions:
    return spell.call("group_norm", *(step[x] for x in ("input", "group", "weight", "bias", "eps")))


def _channel_norm(step: Step, spell: Spelling, function: str, own: bool, **mode: bool) -> str:
    running = [None if own else step[name] for name in ("running_mean", "running_var")]
    affine = step["weight"], step["bias"]
    return spell.call(function, step.first, *running, *affine, **mode, eps=step["eps"])


@rule("instance_norm")
def _instance_norm(step: Step, spell: Spelling) -> Expressions:
    own = step["use_input_stats"]
    if own and step["running_mean"] is not None:
        return None
    return _channel_norm(step, spell, "instance_norm", own, use_input_stats=own)


@rule(
    "batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
    "_batch_norm_no_update _native_batch_norm_legit_functional _batch_norm_with_update_functional"
)
def _batch_norm(step: Step, spell: Spelling) -> Expressions:
    own = bool(step["training"]) or "with_update" in step.name
    normalised = _channel_norm(step, spell, "batch_norm", own, training=own)
    if not step.name.endswith("_functional"):
        return None if own and step["running_mean"] is not None else normalised
    x, momentum = step.first, step["momentum"]
    mean, variance = step["running_mean"].name, step["running_var"].name
    if own:
        # Written as batch_norm writes them, so that the graph holds each statistic once.
        axes = [0, *range(2, x.rank)]
        count = math.prod(x.shape[axis] for axis in axes)
        mean += f" * {1 - momentum} + mean({x.name}, {axes}, keepdim=False) * {momentum}"
        variance += (
            f" * {1 - momentum} + var({x.name}, {axes}, correction=0, keepdim=False)"
            f" * ({momentum} * {spell(count)} / {spell(count - 1)})"
        )
    return [normalised, *[None] * (len(step.results) - 3), mean, variance]
