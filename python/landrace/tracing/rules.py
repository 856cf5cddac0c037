"""The expression of `compute` that each ATen operator becomes.

A rule gives one expression for each of its step's results, or for the first few. It gives None for
an overload or an argument that it does not cover, and PyTorch's decomposition is then tried.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from landrace.tracing import families
from landrace.tracing.families import words
from landrace.tracing.spelling import Spelling
from landrace.tracing.steps import TYPE_NAMES, Step, Value, exact

Expressions = str | Sequence[str | None] | None
Rule = Callable[[Step, Spelling], Expressions]
RULES: dict[str, Rule] = {}


def rule(names: str | Iterable[str]) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split() if isinstance(names, str) else names, function))
        return function

    return register


def ranked(pattern: str) -> str:
    return " ".join(pattern.replace("#", rank) for rank in "123")


# Operators whose required arguments are the function's, and the optional ones that it also takes.
# ATEN=FUNCTION where the names differ.
_ALIKE = {
    "exp expm1 exp2 log log1p log2 log10 sqrt rsqrt square reciprocal sin cos tan asin acos atan "
    "atan2 sinh cosh tanh erf erfc floor ceil trunc round frac abs neg sign floor_divide remainder "
    "fmod maximum minimum logaddexp xlogy lerp clamp_min clamp_max where isnan "
    "isinf isfinite logical_not logical_and logical_or logical_xor bitwise_not bitwise_and "
    "bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift __and__=bitwise_and "
    "__lshift__=bitwise_left_shift __rshift__=bitwise_right_shift "
    "__or__=bitwise_or __xor__=bitwise_xor relu relu6 prelu selu sigmoid log_sigmoid=logsigmoid "
    "silu mish hardsigmoid hardswish threshold repeat tile select flip gather index_select unfold "
    "select_scatter cummax cummin one_hot mv dot outer "
    + ranked(
        "adaptive_avg_pool#d adaptive_max_pool#d _adaptive_avg_pool#d=adaptive_avg_pool#d"
    ): "",
    "addcmul addcdiv constant_pad_nd=pad": "value",
    "clamp clip": "min max",
    "logit": "eps",
    "leaky_relu": "negative_slope",
    "elu celu": "alpha",
    "gelu": "approximate",
    "softplus": "beta threshold",
    "hardshrink softshrink": "lambd",
    "glu stack": "dim",
    "roll": "dims",
    "tril triu": "diagonal",
    "slice_scatter": "dim start end step",
    "softmax log_softmax _softmax=softmax _log_softmax=log_softmax cumsum cumprod": "dtype",
    "layer_norm group_norm": "weight bias eps",
    "cosine_similarity": "dim eps",
    "pairwise_distance": "p eps keepdim",
    ranked("max_pool#d max_pool#d_with_indices=max_pool#d"): "stride padding dilation ceil_mode",
    ranked("avg_pool#d"): "stride padding ceil_mode count_include_pad divisor_override",
}
_MATMULS = {"matmul mm bmm": "", "linear": "bias", "addmm": "beta alpha"}
_CONVOLUTIONS = {
    ranked("conv#d conv_transpose#d"): "bias stride padding output_padding dilation groups"
}
_LOSSES = {
    "mse_loss l1_loss soft_margin_loss": "",
    "smooth_l1_loss": "beta",
    "huber_loss": "delta",
    "kl_div": "log_target",
    "binary_cross_entropy binary_cross_entropy_with_logits": "weight pos_weight",
    "margin_ranking_loss": "margin",
    "triplet_margin_loss": "margin p eps swap",
    "cross_entropy_loss=cross_entropy nll_loss nll_loss_nd=nll_loss nll_loss2d=nll_loss": (
        "weight label_smoothing"
    ),
}
# These change nothing that a forward pass computes.
_IGNORED = words("cudnn_enable cudnn_enabled half_to_float sparse_grad")
_SPECIAL_RESULTS = words("cummax cummin")


def _alike(step: Step, spell: Spelling, function: str, optional: str, **extra: Any) -> str | None:
    args, kwargs = [], {}
    for parameter in step.parameters:
        name, given = parameter.name, step[parameter.name]
        if name in _IGNORED or name in extra:
            continue
        if not parameter.has_default_value() and not parameter.kwarg_only:
            args.append(given)
        elif spell(given) != spell(parameter.default_value):
            if name not in optional.split():
                return None
            kwargs[name] = given
    return spell.call(function, *args, **kwargs, **extra)


def tf32(step: Step, allowed: bool) -> bool | None:
    return (allowed and step.out.dtype == torch.float32) or None


def _plain(step: Step, spell: Spelling, function: str, optional: str) -> Expressions:
    text = _alike(step, spell, function, optional)
    return [f"{text}.values", f"{text}.indices"] if step.name in _SPECIAL_RESULTS else text


def _matmul(step: Step, spell: Spelling, function: str, optional: str) -> Expressions:
    if step.name == "linear" and step["weight"].rank != 2:
        return None
    allowed = tf32(step, spell.precision.matmul_tf32)
    return _alike(step, spell, function, optional, allow_tf32=allowed)


def _convolution(step: Step, spell: Spelling, function: str, optional: str) -> Expressions:
    allowed = tf32(step, spell.precision.convolution_tf32)
    return _alike(step, spell, function, optional, allow_tf32=allowed)


def _loss(step: Step, spell: Spelling, function: str, optional: str) -> Expressions:
    extra = {"reduction": [None, "none", "mean", "sum"][step["reduction"] + 1]}
    if "ignore_index" in step.bound:
        extra["ignore_index"] = (
            None if step["target"].dtype.is_floating_point else step["ignore_index"]
        )
    text = _alike(step, spell, function, optional, **extra)
    return text and (text if step.out.rank else f"{text}.reshape([])")


def _register(
    table: dict[str, str], how: Callable[[Step, Spelling, str, str], Expressions]
) -> None:
    def bind(function: str, optional: str) -> Rule:
        return lambda step, spell: how(step, spell, function, optional)

    for names, optional in table.items():
        for entry in names.split():
            name, _, function = entry.partition("=")
            RULES[name] = bind(function or name, optional)


_register(_ALIKE, _plain)
_register(_MATMULS, _matmul)
_register(_CONVOLUTIONS, _convolution)
_register(_LOSSES, _loss)

_SYMBOLS = {"add": "+", "sub": "-", "rsub": "-", "mul": "*", "div": "/"}
_SYMBOLS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _compared(step: Step, spell: Spelling) -> str:
    """PyTorch first rounds both sides to their common type, which a 0-d tensor does not widen."""
    sides = step.args[:2]
    common = torch.result_type(*(getattr(side, "fake", side) for side in sides))

    def rounded(side: Any) -> str:
        if not common.is_floating_point or common.itemsize != 2:
            return spell(side)
        if type(side) in (int, float):
            return spell(torch.tensor(side, dtype=common).item())
        differs = isinstance(side, Value) and side.dtype != common
        return spell.call(spell(common), side) if differs else spell(side)

    return f" {_SYMBOLS[step.name]} ".join(map(rounded, sides))


@rule(_SYMBOLS)
def _infix(step: Step, spell: Spelling) -> Expressions:
    a, b = step.args[:2]
    if step.name in families.COMPARISONS:
        return _compared(step, spell)
    if step.name == "rsub":
        a, b = b, a
    if step["rounding_mode"] is not None:
        return spell.call("div", a, b, rounding_mode=step["rounding_mode"])
    if step.name == "div" and not step.out.dtype.is_floating_point:  # As prims.div does.
        return spell.call("div", a, b, rounding_mode="trunc")
    scale = "" if step["alpha"] in (None, 1) else f" * {spell(step['alpha'])}"
    return f"{spell(a)} {_SYMBOLS[step.name]} {spell(b)}{scale}"


@rule("pow")
def _power(step: Step, spell: Spelling) -> Expressions:
    base, exponent = step.args
    if base == 2 and not step.out.dtype.is_floating_point:
        return f"where({exponent.name} < 0, 0, 1 << {exponent.name})"
    return spell.call("pow", base, exponent)


@rule("hardtanh")
def _hardtanh(step: Step, spell: Spelling) -> Expressions:
    kind = float if step.out.dtype.is_floating_point else int
    return spell.call("clamp", step.first, kind(step["min_val"]), kind(step["max_val"]))


@rule("masked_fill")
def _masked_fill(step: Step, spell: Spelling) -> Expressions:
    spread = f".expand({spell.shape(step.out)})" * (step.first.shape != step.out.shape)
    return f"masked_fill({step.first.name}{spread}, {step['mask'].name}, {spell(step['value'])})"


@rule("fmax fmin")
def _extreme_without_nan(step: Step, spell: Spelling) -> Expressions:
    a, b = map(spell, step.args)
    return f"where(isnan({b}) | ({a} {'>' if step.name == 'fmax' else '<'} {b}), {a}, {b})"


@rule("nan_to_num")
def _nan_to_num(step: Step, spell: Spelling) -> Expressions:
    if not step.out.dtype.is_floating_point:
        return spell(step.first)
    limits = torch.finfo(step.out.dtype)
    defaults = {"nan": 0.0, "posinf": limits.max, "neginf": limits.min}
    given = {key: value if step[key] is None else step[key] for key, value in defaults.items()}
    return spell.call("nan_to_num", step.first, **given)


@rule(families.COPIES | families.CASTS)
def _cast(step: Step, spell: Spelling) -> Expressions:
    same = step.first.dtype == step.out.dtype
    return spell(step.first) if same else spell.call(spell(step.out.dtype), step.first)


@rule("copy")
def _copy(step: Step, spell: Spelling) -> Expressions:
    source = step["src"]
    if not isinstance(source, Value):
        return f"full({spell.shape(step.out)}, {spell(source)}, dtype={spell(step.out.dtype)})"
    text = spell(source)
    if source.dtype != step.out.dtype:
        text = f"{spell(step.out.dtype)}({text})"
    if source.rank > step.out.rank:
        text = f"{text}.reshape({spell(spell.sizes(source)[source.rank - step.out.rank :])})"
    return text if source.shape == step.out.shape else f"{text}.expand({spell.shape(step.out)})"


@rule(families.FILLS)
def _fill(step: Step, spell: Spelling) -> Expressions:
    given = [step[name] for name in ("fill_value", "value", "s") if step[name] is not None]
    number = spell(given[0] if given else int("ones" in step.name))
    return f"full({spell.shape(step.out)}, {number}, dtype={spell(step.out.dtype)})"


@rule("arange")
def _arange(step: Step, spell: Spelling) -> Expressions:
    bounds = [step[name] for name in ("start", "end", "step") if step[name] is not None]
    if not step.out.dtype.is_floating_point and any(type(x) is float and x % 1 for x in bounds):
        return None
    return spell.call(
        "arange", *bounds, dtype=step.out.dtype if step.out.dtype in TYPE_NAMES else None
    )


@rule("eye")
def _eye(step: Step, spell: Spelling) -> Expressions:
    return spell.call("eye", *step.out.shape, dtype=step.out.dtype)


@rule(families.RESHAPES)
def _reshape(step: Step, spell: Spelling) -> Expressions:
    reinterprets = step.first.dtype != step.out.dtype
    return None if reinterprets else f"{spell(step.first)}.reshape({spell.shape(step.out)})"


@rule(families.EXPANSIONS)
def _expand(step: Step, spell: Spelling) -> Expressions:
    return f"{spell(step.first)}.expand({spell.shape(step.out)})"


@rule("broadcast_in_dim")
def _broadcast_in_dim(step: Step, spell: Spelling) -> Expressions:
    sizes = dict(zip(step["broadcast_dimensions"], step.first.shape, strict=True))
    spread = [sizes.get(axis, 1) for axis in range(step.out.rank)]
    return f"{spell(step.first)}.reshape({spell(spread)}).expand({spell.shape(step.out)})"


@rule(families.PERMUTATIONS)
def _permute(step: Step, spell: Spelling) -> Expressions:
    if step.op.namespace != "aten":
        return None
    order = families.permutation_of(step)
    return f"{spell(step.first)}.permute({spell(order)})" if order else spell(step.first)


def _subscript(x: Value, axis: int, item: str) -> str:
    axis %= x.rank
    return f"{x.name}[{'..., ' if 1 < axis == x.rank - 1 else ':, ' * axis}{item}]"


@rule("slice")
def _slice(step: Step, spell: Spelling) -> Expressions:
    if step.op.namespace != "aten":
        return None
    if step.first.shape == step.out.shape:
        return spell(step.first)
    start, end, stride = (exact(step[name]) for name in ("start", "end", "step"))
    to_the_end = end is None or (isinstance(end, int) and end >= 2**62)
    item = f"{spell(start) if start else ''}:{'' if to_the_end else spell(end)}"
    return _subscript(step.first, step["dim"], item if stride == 1 else f"{item}:{spell(stride)}")


@rule("narrow")
def _narrow(step: Step, spell: Spelling) -> Expressions:
    return None if isinstance(step["start"], Value) else _alike(step, spell, "narrow", "")


@rule(families.SPLITS)
def _split(step: Step, spell: Spelling) -> Expressions:
    axis, start, parts = step["dim"], 0, []
    for position, part in enumerate(step.outs):
        end = position + 1 if step.name == "unbind" else start + part.shape[axis]
        item = str(position) if step.name == "unbind" else f"{spell(start)}:{spell(end)}"
        parts.append(_subscript(step.first, axis, item))
        start = end
    return parts


@rule("cat")
def _cat(step: Step, spell: Spelling) -> Expressions:
    return spell.call("cat", [part for part in step.first if 0 not in part.shape], step["dim"])


@rule("repeat_interleave")
def _repeat_interleave(step: Step, spell: Spelling) -> Expressions:
    if isinstance(step["repeats"], Value):
        return None
    return spell.call("repeat_interleave", step.first, step["repeats"], dim=step["dim"])


@rule("pad " + ranked("reflection_pad#d replication_pad#d"))
def _pad(step: Step, spell: Spelling) -> Expressions:
    mode = step["mode"] or ("reflect" if step.name.startswith("reflection") else "replicate")
    widths = step.args[1]
    if mode != "constant" and any(isinstance(width, int) and width < 0 for width in widths):
        return None
    return spell.call("pad", step.first, widths, mode, value=step["value"])


@rule("as_strided")
def _as_strided(step: Step, spell: Spelling) -> Expressions:
    x = step.first
    if any(not isinstance(size, int) for size in (*x.shape, *x.strides)):
        return None
    order = sorted(range(x.rank), key=lambda axis: -x.strides[axis])
    if not x.fake.permute(order).is_contiguous():
        return None
    offset = (
        0 if step["storage_offset"] is None else step["storage_offset"] - x.fake.storage_offset()
    )
    memory = f"{x.name}.permute({order})" if order else x.name
    return f"as_strided({memory}, {spell(step['size'])}, {spell(step['stride'])}, {spell(offset)})"


@rule("embedding")
def _embedding(step: Step, spell: Spelling) -> Expressions:
    return spell.call("embedding", step["indices"], step["weight"])


@rule("index _unsafe_index")
def _index(step: Step, spell: Spelling) -> Expressions:
    items = (":" if index is None else index.name for index in step["indices"])
    return f"{spell(step.first)}[{', '.join(items)}]"


def _reduce(step: Step, spell: Spelling, function: str, **extra: Any) -> str:
    everything = step["dim"] in (None, []) or step.first.rank == 0
    text = spell.call(function, step.first, **extra, keepdim=bool(step["keepdim"]))
    return f"{text[:-1]}, dim={spell(None if everything else step['dim'])})"


@rule("sum mean prod amax amin argmax argmin any all logsumexp")
def _reduction(step: Step, spell: Spelling) -> Expressions:
    if step.op.namespace != "aten" or (step.name in ("any", "all") and step["dim"] == []):
        return None
    return _reduce(step, spell, step.name, dtype=step["dtype"])


@rule("max min")
def _extreme(step: Step, spell: Spelling) -> Expressions:
    if "other" in step.bound:
        return spell.call(f"{step.name}imum", *step.args)
    return [_reduce(step, spell, f"{prefix}{step.name}") for prefix in ("a", "arg")]


@rule("var std var_mean std_mean")
def _spread(step: Step, spell: Spelling) -> Expressions:
    if step.op.namespace != "aten":
        return None
    correction = 0 if step["unbiased"] is False else step["correction"]
    return [
        _reduce(step, spell, step.name[:3], correction=correction),
        _reduce(step, spell, "mean"),
    ]


@rule("linalg_vector_norm norm")
def _norm(step: Step, spell: Spelling) -> Expressions:
    if step["dtype"] == torch.float64 != step.first.dtype:
        return None
    return _reduce(step, spell, "norm", p=step["ord" if "ord" in step.bound else "p"])
