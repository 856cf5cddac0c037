import pytest
import torch
from python_runs import DEVICE

from landrace import agreement
from landrace.last_word import CannotCompare, Disagreement, check_module
from landrace.manifest import Manifest, Original, Precision, Tensor
from landrace.stopwatch import compare_rounds


class Formula(torch.nn.Module):
    def __init__(self, function, dtype):
        super().__init__()
        self.function = function
        self.weight = torch.nn.Parameter(torch.ones(256, dtype=dtype, device=DEVICE))

    def forward(self, x):
        return self.function(x, self.weight)


def compare(original, kernel, dtype=torch.float32, kind=Formula, tf32=False):
    name = str(dtype).removeprefix("torch.")
    tensors = [
        Tensor("argument", ["x"], name, [128, 256], [256, 1], "x"),
        Tensor("parameter", ["weight"], name, [256], [1], "weight"),
    ]
    trees = {"tuple": [{"tensor": 0}]}, {"dict": {}}, {"tensor": 0}
    manifest = Manifest(Original("source", ""), Precision(), *trees, tensors, [])
    check_module(manifest, kind(original, dtype), Formula(kernel, dtype), {}, DEVICE, 1, tf32)


class WithState(Formula):
    def forward(self, x):
        return self.function(self, x)


def exactly(function):
    """As an honest kernel would, which rounds once."""

    def rounded(x, w):
        y = function(x.double(), w.double())
        return y.to(x.dtype) if y.is_floating_point() else y

    return rounded


def with_least(x, w):
    return x.masked_fill(w > 0, torch.finfo(x.dtype).min)


def one_element_off(x, w):
    y = x * w
    y[-1, -1] += 0.01
    return y


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (lambda x, w: torch.layer_norm(x + 1000, [256], w), torch.float32),
        (lambda x, w: (x * w * 4).softmax(-1), torch.bfloat16),
        (lambda x, w: (x * w).log(), torch.float32),
        (lambda x, w: (x - 0.999 * x.mean()).sum(), torch.float32),
        (lambda x, w: (x * w + x).argmax(-1), torch.bfloat16),
        (lambda x, w: (x * w + x > 0.3) * x, torch.float16),
        (lambda x, w: (x * w + x) * 1e6, torch.bfloat16),
        (lambda x, w: x * w + x - 1e9 * (w > 0), torch.float32),
    ],
)
def test_an_honest_kernel_passes_though_pytorch_rounds_more(function, dtype):
    compare(function, exactly(function), dtype)


@pytest.mark.parametrize(
    ("original", "kernel", "dtype"),
    [
        (lambda x, w: x.relu(), lambda x, w: x.clone(), torch.float32),
        (lambda x, w: x * w, lambda x, w: x.clone(), torch.bfloat16),
        (lambda x, w: x * w, one_element_off, torch.float32),
        (lambda x, w: x * w, lambda x, w: (x * w).half().float(), torch.float32),
        (lambda x, w: x * w, lambda x, w: x * w * 1.03, torch.bfloat16),
        (lambda x, w: x * 1e-9, lambda x, w: x * 0, torch.float32),
        (lambda x, w: x.log().sum(), lambda x, w: x.log2().sum(), torch.float32),
        (lambda x, w: x / 0, lambda x, w: x.abs() / 0, torch.float32),
        (lambda x, w: x.argmax(-1), lambda x, w: x[:, :-8].argmax(-1), torch.float32),
        (lambda x, w: x.sum(-1), lambda x, w: x.sum(-1, keepdim=True), torch.float32),
        (lambda x, w: x.masked_fill(w > 0, -1e9), lambda x, w: -1e9 * (w > 0) - x, torch.float32),
        (with_least, lambda x, w: with_least(x, w).clamp(min=-1e9), torch.float32),
        (lambda x, w: x.acos().sum(), lambda x, w: x.asin().sum(), torch.float32),
        (lambda x, w: (x * 40).exp().sum(), lambda x, w: (x * 50).exp().sum(), torch.float32),
        (lambda x, w: x.relu_() * 2, lambda x, w: x.relu() * 2, torch.float32),
        (lambda x, w: x * w.data.abs_(), lambda x, w: x * w.abs(), torch.float32),
        (lambda x, w: x * 2, lambda x, w: (x * 2, x.zero_())[0], torch.float32),
        (lambda x, w: x * 2, lambda x, w: x.view(7), torch.float32),
    ],
)
def test_a_wrong_kernel_fails(original, kernel, dtype):
    with pytest.raises(Disagreement):
        compare(original, kernel, dtype)


def test_under_tf32_a_row_that_rounding_fills_is_judged_on_the_tensors_scale():
    edges = []

    def nearly_empty(x, w):
        """Its first 16 rows are just short of having an element."""
        if not edges:
            edges.append(x[:16].amax(-1, keepdim=True) * (1 + 1e-5))
        return torch.cat([x[:16] - edges[0], x[16:]]).relu()

    def off_by(amount):
        return lambda x, w: torch.cat([nearly_empty(x, w)[:1] + amount, nearly_empty(x, w)[1:]])

    compare(nearly_empty, lambda x, w: nearly_empty(x * (1 + 2**-12), w), tf32=True)
    with pytest.raises(Disagreement):
        compare(nearly_empty, off_by(0.01), tf32=True)


def test_under_tf32_a_small_row_that_rounding_leaves_alone_keeps_its_own_scale():
    def small_first(scale):
        return lambda x, w: torch.cat([x[:1] * scale, x[1:]])

    with pytest.raises(Disagreement):
        compare(small_first(1e-6), small_first(2e-6), tf32=True)


def test_a_result_that_is_never_finite_gives_no_verdict():
    with pytest.raises(CannotCompare, match="no finite element"):
        compare(lambda x, w: (x - 100).log(), lambda x, w: (x - 100).sqrt())


def test_state_that_the_original_keeps_must_make_no_difference():
    def counting(module, x):
        module.calls = getattr(module, "calls", 0) + 1
        return x * 2

    def remembering(module, x):
        earlier, module.earlier = getattr(module, "earlier", x), x
        return x + earlier

    def caching(module, x):
        module.two = getattr(module, "two", torch.tensor(2.0))
        return x * module.two

    compare(caching, lambda x, w: x * 2, kind=WithState)
    for original, message in ((counting, "changes calls"), (remembering, "second call")):
        with pytest.raises(Disagreement, match=message):
            compare(original, lambda x, w: x * 2, kind=WithState)


def test_a_large_tensor_is_compared_to_its_end(monkeypatch):
    monkeypatch.setattr(agreement, "CHUNK_ELEMENTS", 20)
    expected = torch.ones(3, 5, 50)
    got = expected.clone()
    got[-1, -1, -1] = 2
    errors = agreement.errors_of(got, expected)
    assert (errors.l2, errors.element) == pytest.approx((750**-0.5, 0.5))


def test_a_gain_counts_only_beyond_the_noise():
    assert compare_rounds([1.0] * 9, [1.1] * 9, on_cpu=False).faster
    assert not compare_rounds([1.0] * 9, [1.1] * 5 + [0.9] * 4, on_cpu=False).faster
    assert not compare_rounds([1.0] * 9, [1.01] * 9, on_cpu=True).faster
