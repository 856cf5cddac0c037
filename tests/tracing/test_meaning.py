"""A task keeps its module's meaning: modes, changes in place, aliases, rounding and domains."""

import collections
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention.flex_attention import flex_attention
from tracing_testing import Calling, Traced

from landrace.manifest import Precision
from landrace.original import randomise_parameters, settings
from landrace.tracing import TraceError, trace_live

pytestmark = pytest.mark.filterwarnings("ignore")
EXACT = 1e-9


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def updated(traced):
    return [tensor.names[0] for tensor in traced.manifest.tensors if tensor.updated]


def domains(function, *args):
    return [(x.range, x.special) for x in Traced(function, *args).manifest.tensors]


@pytest.mark.parametrize("training", [True, False])
def test_norms_follow_their_mode_and_update_running_statistics(training):
    module = nn.Sequential(
        nn.BatchNorm2d(3, momentum=0.3), nn.Tanh(), nn.InstanceNorm2d(3, track_running_stats=True)
    )
    traced = Traced(module.train(training), torch.randn(4, 3, 5, 2))
    randomise_parameters(module, traced.manifest, seed=1)
    assert traced.error() < EXACT
    assert len(updated(traced)) == (5 if training else 0)


def test_changes_in_place_reach_the_arguments_even_through_views():
    def forward(x, residual, cache):
        residual += x
        y = F.relu(residual * 2, inplace=True)
        y[:, ::2] = 1
        y[y > 2] = 0
        cache[1, :, 1:].mul_(x[0, 1:])
        return y, residual, cache[1].t()

    traced = Traced(forward, torch.randn(3, 4), torch.randn(4, 3).t(), torch.randn(2, 2, 4))
    assert traced.error() < EXACT
    assert updated(traced) == ["args_1", "args_2"]
    assert [result.alias for result in traced.manifest.results] == [None, 1, 2]


def test_changes_in_place_pass_through_aliases_that_no_schema_declares():
    def forward(x, y, z):
        F.dropout(x, 0.5, training=False).add_(1)
        torch.einsum("ab->ba", y)[0] = 2
        z.data.mul_(x.data)
        return x + y + z

    traced = Traced(forward, *(torch.randn(3, 4) for _ in range(3)))
    assert traced.error() < EXACT
    assert len(updated(traced)) == 3


def test_a_norm_with_two_names_is_updated_at_each_use():
    norm = nn.BatchNorm1d(3)
    traced = Traced(nn.Sequential(norm, nn.Tanh(), norm), torch.randn(4, 3))
    assert traced.error() < EXACT
    assert [len(x.names) for x in traced.manifest.tensors if x.updated] == [2, 2, 2]


def test_results_have_the_strides_that_pytorch_gives_them():
    def forward(image, x):
        return image.relu(), (x * 2).permute(2, 0, 1), x.transpose(0, 1) + 1

    image = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    traced = Traced(forward, image, torch.randn(2, 3, 8)[..., 1::2])
    assert traced.error() < EXACT
    expected = [list(result.stride()) for result in forward(*traced.call[0])]
    assert [result.strides for result in traced.manifest.results] == expected


def test_a_tensor_passed_twice_is_still_two_inputs():
    x = torch.randn(5)
    assert Traced(lambda a, b: a - 2 * b, x, x).error(x, torch.randn(5)) < EXACT


def test_tied_weights_are_one_input_and_unused_tensors_are_none():
    module = nn.Sequential(nn.Embedding(7, 3), nn.Linear(3, 7, bias=False))
    module[1].weight, module.spare = module[0].weight, nn.Parameter(torch.ones(2))
    traced = Traced(module, torch.tensor([[1, 6, 0]]))
    assert traced.error() < EXACT
    taken = [sorted(x.names) for x in traced.manifest.tensors if x.input]
    assert taken == [["0.weight", "1.weight"], ["input"]]


def test_nested_arguments_constants_and_plain_attributes_keep_their_places():
    Pair = collections.namedtuple("Pair", "total count")

    class Module(nn.Module):
        def __init__(self):
            super().__init__()
            self.offsets = torch.randn(3)

        def forward(self, parts, scale, *, inf=None):
            total = (parts["a"] + parts["b"][0]) * scale + self.offsets + inf
            return {"pair": Pair(total, 3), "again": total, "none": None}

    parts = {"a": torch.randn(3), "b": [torch.randn(3), "label"]}
    traced = Traced(Module(), parts, 2.5, inf=torch.randn(()))
    assert traced.error() < EXACT
    assert traced.manifest.args["tuple"][1] == {"constant": 2.5}
    assert len(traced.manifest.results) == 1
    assert traced.manifest.tensors[0].kind == "attribute"


def test_state_outside_buffers_is_refused_or_named(tmp_path):
    class Module(nn.Module):
        def forward(self, x):
            self.calls, self.total = self.calls + 1, self.total + x
            return self.total * 2

    module, file = Module(), tmp_path / "module.traced"
    module.calls, module.total = 0, torch.zeros(3)
    with pytest.raises(TraceError, match="'total' and then replaces it; make it a buffer"):
        trace_live(module, [torch.ones(3)], path=file)
    del module.total
    module.register_buffer("total", torch.zeros(3))
    assert trace_live(module, [torch.ones(3)], path=file).tensors[0].updated
    assert "forward assigns to calls" in file.read_text()
    assert module.calls == 0 and not module.total.any()


class Stateful(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.cache, self.seen = function, None, []
        self.register_buffer("last", torch.zeros(3))

    def forward(self, x):
        return self.function(self, x)


def test_a_cache_and_pythons_random_numbers_are_named(tmp_path):
    def forward(self, x):
        self.cache = x if self.cache is None else torch.cat([self.cache, x])
        self.seen.append(1)
        return self.cache * random.random()

    trace_live(Stateful(forward), [torch.ones(3)], path=tmp_path / "m")
    assert "forward assigns to seen, cache;" in (tmp_path / "m").read_text()
    assert "draws random numbers" in (tmp_path / "m").read_text()


LOST = {
    r"\.py:\d+: an assignment to \.data": lambda m, x: (setattr(m.last, "data", x * 2), x + m.last),
    "returns the buffer 'last' and replaces it": lambda m, x: (m.last, setattr(m, "last", -x)),
    "'last' another shape": lambda m, x: setattr(m, "last", torch.cat([m.last, x])),
    "an argument's shape in place": lambda m, x: x.unsqueeze_(0) * 2,
}


@pytest.mark.parametrize("message", LOST)
def test_a_change_that_export_would_lose_is_refused(tmp_path, message):
    with pytest.raises(TraceError, match=message):
        trace_live(Stateful(LOST[message]), [torch.ones(3)], path=tmp_path / "m")


def test_what_pytorch_decides_by_a_type_is_decided_alike():
    """The type of a comparison, the usual epsilon, and f32's rounding of a position."""

    def forward(narrow, wide, line):
        tenth = narrow * 0 + 0.1
        return (
            tenth == wide[0].float() * 0 + 0.1,
            tenth * 2560 == torch.full([4], 257),
            F.rms_norm((wide * 1e-4).float() * 2, [4]),
            *(
                F.interpolate(line, n, mode=m)
                for n in (22, 46)
                for m in ("nearest", "nearest-exact")
            ),
        )

    call = torch.randn(4).bfloat16(), torch.randn(4).double(), torch.randn(1, 1, 26)
    assert Traced(forward, *call).error(wide=False) < 1e-6


def test_a_transformers_mask_is_an_input_even_if_its_example_is_causal():
    decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 3, dropout=0), 1)
    x, memory = torch.randn(2, 5, 1, 4)
    traced = Traced(decoder, x, memory, nn.Transformer.generate_square_subsequent_mask(5))
    assert traced.error() < EXACT
    assert traced.error(x, memory, torch.randn(5, 5)) < EXACT


def test_output_padding_may_reach_the_stride_below_a_larger_dilation():
    layer = nn.ConvTranspose2d(2, 3, 2, stride=(2, 1), dilation=3, output_padding=2)
    assert Traced(layer, torch.randn(1, 2, 3, 3)).error() < EXACT


def test_a_recurrent_layer_is_unrolled_unless_that_is_too_long(monkeypatch):
    assert Traced(nn.LSTM(3, 2), torch.randn(2, 1, 3)).error() < EXACT
    monkeypatch.setattr("landrace.tracing.lowering._MOST_PARTS", 20)
    with pytest.raises(TraceError, match=r"lstm\.input: unrolled, it is more than 20"):
        Traced(nn.LSTM(3, 2), torch.randn(2, 1, 3))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sixteen_bits_are_rounded_only_where_that_shows(dtype):
    x, y = torch.randn(2, 16, 64).to(dtype)
    shown = Traced(lambda x, y: ((x * y + x).float(), x * 3 > 0.1, (x * y * 9).floor()), x, y)
    assert shown.error(wide=False) == 0
    once = (x.double() * y + x).to(dtype)
    assert torch.equal(Traced(lambda x, y: x * y + x, x, y).results(), once.double())
    assert not torch.equal(x * y + x, once)


def test_each_product_has_the_precision_of_pytorchs_settings():
    module = nn.Sequential(nn.Conv1d(2, 2, 1), nn.Linear(3, 3))

    def allowed(precision):
        with settings(precision):
            lines = Traced(module, torch.randn(1, 2, 3)).task.splitlines()
        return [line.split()[0] for line in lines if "allow_tf32=True" in line]

    assert allowed(Precision()) == ["conv1d"]
    assert allowed(Precision(matmul_tf32=True, convolution_tf32=False)) == ["linear"]
    module[0].forward = torch.backends.cudnn.flags(allow_tf32=False)(module[0].forward)
    assert allowed(Precision()) == []


def test_floats_are_narrowed_only_where_other_values_mean_nothing():
    p, q = torch.rand(2, 4, 3)
    signed = (None, None)
    assert domains(lambda p, q: p.relu() * q.softmax(1), p, q) == [signed, signed]
    assert domains(F.binary_cross_entropy, p, q) == [([0, 1], None)] * 2
    (logged, _), other = domains(lambda p, q: ((p + 1e-6).log() * q).sum(), p, q)
    assert logged[0] > 0 and other == signed
    assert domains(lambda p: torch.where(p > 0, p.log(), p), p) == [signed]
    assert domains(lambda p: (p.sqrt(), p.relu()), p) == [signed]
    assert domains(lambda p: p[:2].sqrt() + p[2:], p) == [signed]


def test_indices_span_their_axis_whatever_the_example_shows():
    x, few = torch.randn(3, 9), torch.tensor([2, 3, 2])
    assert domains(F.cross_entropy, x, few)[1] == ([0, 8], -100)
    assert domains(lambda x, i: F.embedding(i.view(1, 3), x.t()), x, few)[1] == ([0, 8], None)
    assert domains(lambda x, i: x[:, i], x, few)[1] == ([-9, 8], None)
    assert domains(lambda x, i: x[:, i * 2], x, few)[1] == ([2, 3], None)
    assert domains(lambda x, i: F.cross_entropy(x, i.long()), x, few.float())[1] == ([0, 8], None)
    assert domains(lambda x, i: x.scatter(1, i[:, None], 1), x, few)[1] == ([0, 8], None)


@torch.library.custom_op("landrace_tests::relu", mutates_args=())
def custom_relu(x: torch.Tensor) -> torch.Tensor:
    return x + 1


custom_relu.register_fake(torch.empty_like)

REFUSED = {
    "aten.sort.default: this operator is not supported": lambda x: x.sort().values + 1,
    "landrace_tests.relu.default: this operator": lambda x: custom_relu(x),
    "aten.erfinv.default: this operator": lambda x: x.erfinv(),
    "aten.rand_like.default: a random result": lambda x: x * torch.rand_like(x),
    "dropout is active.*--eval": lambda x: F.dropout(x, 0.1),
    "a random result.*--eval": lambda x: F.dropout(x.clone(), 0.1, inplace=True),
    "aten.index.Tensor: the shape of its result is data-dependent": lambda x: x[x > 0] * 2,
    "aten.item.default: it makes a data-dependent": lambda x: x * x.max().item(),
    "where an index repeats": lambda x: x.scatter(0, (x > 0).long(), -x),
    "torch.uint8 is not supported": lambda x: x.to(torch.uint8) + 1,
    "multiplies torch.float16 by torch.float32": lambda x: F.linear(x.half(), x[None], x[:1]),
    "output_padding must be less": lambda x: F.conv_transpose1d(
        x[None], x[None, None], stride=2, output_padding=2
    ),
    "flex_attention: this operator is not": lambda x: flex_attention(*[x.expand(1, 1, 4, 4)] * 3),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusal_names_the_operator_and_the_line(message):
    with pytest.raises(TraceError, match=rf"\.py:\d+: .*{message}"):
        Traced(Calling(REFUSED[message]), torch.randn(4))
