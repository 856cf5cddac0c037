"""PyTorch's dynamic shapes become a run-time dim, or else fixed sizes with the reason."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from tracing_testing import Traced

from landrace.manifest import evaluate
from landrace.tracing import trace_live

pytestmark = pytest.mark.filterwarnings("ignore")
TOKENS, BATCH = Dim("tokens", max=64), Dim("batch", max=4)


def rotary(q, k, cos, sin):
    def rotate(x):
        first, second = x.chunk(2, -1)
        return x * cos.unsqueeze(1) + torch.cat((-second, first), -1) * sin.unsqueeze(1)

    return rotate(q), rotate(k)


def rotary_inputs(batch, tokens):
    """q and k are transposed views of one projection."""
    q, k = torch.randn(batch, tokens, 5, 4).split([3, 2], 2)
    return q.transpose(1, 2), k.transpose(1, 2), *torch.randn(2, batch, tokens, 4)


@pytest.mark.parametrize("batch", [1, 3])
def test_rotary_embedding_serves_any_token_count(batch):
    shapes = [{2: TOKENS}, {2: TOKENS}, {1: TOKENS}, {1: TOKENS}]
    traced = Traced(rotary, *rotary_inputs(batch, 6), dynamic=shapes)
    assert traced.entry("dims")["tokens"]["range"] == [batch, 64 * batch]
    for tokens in (1, 11):
        assert traced.error(*rotary_inputs(batch, tokens)) < 1e-9


def test_dynamic_batch_and_tokens_fold_into_one_dim():
    weight = torch.randn(8, 6)

    def forward(x, weight):
        gate, up = (x.reshape(-1, 6) @ weight.t()).view(*x.shape[:2], 2, 4).unbind(2)
        return nn.functional.layer_norm(gate.sigmoid() * up, [4]), x.softmax(-1).sum(2)

    traced = Traced(forward, torch.randn(2, 5, 6), weight, dynamic=[{0: BATCH, 1: TOKENS}, None])
    assert evaluate(traced.manifest.run_time.size, traced.manifest.symbols_near()) == 10
    assert traced.error(torch.randn(4, 7, 6), weight) < 1e-9


def test_writes_to_slices_padding_and_gathers_within_a_row_fold_too():
    def forward(x, labels):
        turned = torch.empty_like(x)
        turned[..., ::2], turned[..., 1::2] = -x[..., 1::2], x[..., ::2]
        return nn.functional.pad(turned, (1, 2)), turned.gather(-1, labels[..., None])

    def inputs(*rows):
        return torch.randn(*rows, 6), torch.randint(6, rows)

    traced = Traced(forward, *inputs(2, 5), dynamic=[{0: BATCH, 1: TOKENS}] * 2)
    assert traced.manifest.run_time is not None
    assert traced.error(*inputs(3, 7)) < 1e-9


@pytest.mark.parametrize(
    "forward",
    [
        lambda x: x - x.mean(0),
        lambda x: x.cumsum(1),
        lambda x: x.flip(0) + x,
        lambda x: x * torch.arange(x.shape[1])[:, None],
        lambda x: x * torch.arange(3)[:, None, None],
        lambda x: x.transpose(0, 2).contiguous().transpose(0, 2) * 2,
        lambda x: x.transpose(0, 2) + x,
        lambda x: x.transpose(0, 1).contiguous(),
        lambda x: x / x.shape[1],
        lambda x: nn.functional.pad(x, (0, 0, 1, -1)),
        lambda x: x.gather(1, (x > 0).long()),
    ],
)
def test_work_that_tells_rows_apart_is_not_folded(forward):
    traced = Traced(forward, torch.randn(3, 5, 3), dynamic=[{1: TOKENS}])
    assert traced.manifest.run_time is None
    assert "sizes are fixed" in traced.remark
    assert traced.error() < 1e-9


@pytest.mark.parametrize(
    ("condition", "named"),
    [
        (lambda batch, tokens: tokens % 4 == 0, "(tokens % 4) == 0"),
        (lambda batch, tokens: tokens != 12_345, "tokens != 12345"),
        (lambda batch, tokens: batch * tokens < 1000, "batch*tokens < 1000"),
        (lambda batch, tokens: batch * tokens < 2**31, None),
    ],
)
def test_a_branch_on_a_size_fixes_it_if_any_call_could_take_the_other(condition, named):
    def forward(x):
        return x * 2 if condition(*x.shape[:2]) else x * 3

    traced = Traced(forward, torch.randn(5, 8, 3), dynamic=[{0: Dim.AUTO, 1: Dim.AUTO}])
    assert (traced.manifest.run_time is None) == bool(named)
    assert f"needs {named};" in traced.remark if named else not traced.remark


@pytest.mark.parametrize("branches", [False, True])
def test_one_token_is_served_unless_the_module_has_a_branch_for_it(tmp_path, branches):
    class Module(nn.Module):
        def forward(self, x):
            return x * 3 if branches and x.shape[0] == 1 else x * 2

    shapes = [{0: Dim.AUTO}]
    manifest = trace_live(Module(), [torch.randn(5, 3)], path=tmp_path / "m", dynamic_shapes=shapes)
    assert [symbol.low for symbol in manifest.symbols.values()] == [1 + branches]
