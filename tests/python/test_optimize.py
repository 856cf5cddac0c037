import warnings

import pytest
import torch
from python_runs import DEVICE, QUICK, assert_close, load, randn

import landrace

# Kernels have it built in, with its strides.
OFFSETS = torch.arange(32.0, device=DEVICE)[::2] / 8


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(16))
        self.squash = torch.sin

    def forward(self, x, *, shift):
        return self.squash(x * self.weight + shift - OFFSETS), x[..., 4:]


@pytest.mark.filterwarnings("error:landrace.*falls back", "ignore:landrace.*no faster")
def test_the_result_shares_the_parameters_and_serves_a_range(tmp_path):
    module = Gate().to(DEVICE)
    tokens = torch.export.Dim("tokens", min=1, max=512)
    faster = landrace.optimize(
        module,
        (randn(1, 24, 16),),
        {"shift": 0.5},
        dynamic_shapes={"x": {1: tokens}, "shift": None},
        tune_at=[24],
        evals=1,
        flags=QUICK,
        out=tmp_path / "run",
    )
    assert isinstance(faster, Gate) and faster.weight is module.weight
    assert torch.equal(module.weight, torch.ones(16, device=DEVICE))
    (measured,) = faster.landrace_measurements
    assert measured.speedup == pytest.approx(measured.peers["PyTorch eager"] / measured.ms)

    other, x = Gate().to(DEVICE), randn(1, 3, 16)
    other.weight.normal_()
    assert_close(landrace.reuse(faster, other)(x, shift=0.5), other(x, shift=0.5))
    with pytest.raises(landrace.OptimizeError, match="classes"):
        landrace.reuse(faster, torch.nn.PReLU(16))
    other.squash = torch.tanh
    with pytest.raises(landrace.OptimizeError, match="squash is tanh, not sin"):
        landrace.reuse(faster, other)

    module.weight.normal_()
    saved = load(tmp_path / "run/kernels.py").ModelNew().to(DEVICE)
    saved.load_state_dict(module.state_dict())
    for x in (randn(1, 1, 16), randn(1, 77, 16), randn(1, 512, 16)):
        assert_close(faster(x, shift=0.5), module(x, shift=0.5))
        assert_close(saved(x, shift=0.5), module(x, shift=0.5))
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        x = randn(1, 513, 16)
        assert_close(faster(x, shift=0.5), module(x, shift=0.5))
        with torch.enable_grad():
            saved(x[:, :5], shift=0.5)[0].sum().backward()
    assert saved.weight.grad.abs().sum() > 0
    assert ["range" in str(each.message) for each in told if "landrace" in str(each.message)] == [
        True,
        False,
    ]


def test_a_module_that_cannot_be_traced_is_an_error_with_its_cause():
    class Sorting(torch.nn.Module):
        def forward(self, x):
            return x.sort().values

    with pytest.raises(landrace.OptimizeError, match="sort"):
        landrace.optimize(Sorting(), randn(8))
    with pytest.raises(landrace.OptimizeError, match="meta"):
        landrace.optimize(Sorting(), torch.empty(8, device="meta"))
    hooked = torch.nn.Sequential(torch.nn.ReLU())
    hooked.register_forward_hook(lambda _, __, y: y.clamp(max=1))
    with pytest.raises(landrace.OptimizeError, match="forward hook"):
        landrace.optimize(hooked, randn(8))
