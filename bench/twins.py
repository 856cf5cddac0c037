"""Each task of configs/tasks/ as a PyTorch user would write it for speed.

A twin takes the task's inputs by name, changes its `updates` in place, and returns its other
outputs in order.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

Twin = Callable[..., tuple[Tensor, ...]]
TWINS: dict[str, Twin] = {}


def twin(function: Twin) -> Twin:
    TWINS[function.__name__] = function
    return function


@twin
def argmax(logits: Tensor) -> tuple[Tensor, ...]:
    return (logits.argmax(-1),)


@twin
def attention_softmax(scores: Tensor, padding: Tensor) -> tuple[Tensor, ...]:
    return ((scores * 0.125).masked_fill_(padding, float("-inf")).softmax(-1),)


@twin
def avg_pool(x: Tensor) -> tuple[Tensor, ...]:
    return (F.avg_pool2d(x, 2, stride=2),)


@twin
def batchnorm_relu(x: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    return (F.relu(F.batch_norm(x, None, None, w, b, training=True, eps=1e-5), inplace=True),)


@twin
def bias_gelu(x: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    return (F.gelu(x + bias),)


@twin
def column_sum(grad: Tensor) -> tuple[Tensor, ...]:
    return (grad.sum(0),)


@twin
def cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    return (F.cross_entropy(logits, labels, ignore_index=-100),)


@twin
def cumsum(probs: Tensor) -> tuple[Tensor, ...]:
    return (probs.cumsum(-1),)


@twin
def groupnorm_silu(x: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    return (F.silu(F.group_norm(x, 32, w, b, 1e-5)),)


@twin
def layernorm(x: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    # What F.layer_norm calls, which also returns the statistics.
    return tuple(torch.native_layer_norm(x, w.shape, w, b, 1e-5))


@twin
def max_pool(x: Tensor) -> tuple[Tensor, ...]:
    return (F.max_pool2d(x, 3, stride=2, padding=1),)


@twin
def mse_loss(predicted: Tensor, target: Tensor) -> tuple[Tensor, ...]:
    return (F.mse_loss(predicted, target),)


@twin
def nchw_to_nhwc(x: Tensor) -> tuple[Tensor, ...]:
    return (x.permute(0, 2, 3, 1).contiguous(),)


@twin
def rmsnorm(x: Tensor, w: Tensor) -> tuple[Tensor, ...]:
    return (F.rms_norm(x, w.shape, w, 1e-5),)


@twin
def rmsnorm_residual(x: Tensor, residual: Tensor, w: Tensor, eps: float) -> tuple[Tensor, ...]:
    return (F.rms_norm(residual.add_(x), w.shape, w, eps),)


@twin
def rotary(q: Tensor, cosines: Tensor, sines: Tensor) -> tuple[Tensor, ...]:
    first, second = q.chunk(2, -1)
    return (q * cosines + torch.cat((-second, first), -1) * sines,)


@twin
def softmax_long(x: Tensor) -> tuple[Tensor, ...]:
    return (x.softmax(-1),)


@twin
def softmax_short(scores: Tensor) -> tuple[Tensor, ...]:
    return (scores.softmax(-1),)


@twin
def softmax_vocab(logits: Tensor) -> tuple[Tensor, ...]:
    return (logits.softmax(-1),)


@twin
def swiglu(gate_up: Tensor) -> tuple[Tensor, ...]:
    gate, up = gate_up.chunk(2, -1)
    return (F.silu(gate) * up,)
