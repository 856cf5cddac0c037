"""Two modules that compute different things must not pass for the one that was traced."""

import copy
import enum
import functools
import types

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from landrace.runtime.assumptions import Fingerprint, plain_attributes
from landrace.runtime.originals import import_source

SOURCE = """import torch
EPS = 0.5
def shifted(x, by=1):
    return x + by + EPS
class Base(torch.nn.Module):
    def forward(self, x):
        return x.sin()
class Model(Base):
    power = 2
    def forward(self, x):
        return self.raised(super().forward(x))
    @torch.no_grad()
    def raised(self, x):
        return shifted(x) ** self.power
"""


class Side(enum.Enum):
    LEFT, RIGHT = 1, 2


class Holder(nn.Module):
    gain = 1

    def __init__(self, thing):
        super().__init__()
        self.thing = thing

    def scaled(self):
        return self.thing.scale * self.gain

    def forward(self):
        return self.scaled()


def times(factor):
    return lambda x: x * factor


def described(source):
    return plain_attributes(import_source(source, "model.py").Model())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("**", "*"),
        ("0.5", "0.25"),
        ("by=1", "by=2"),
        ("x + by", "x - by"),
        ("sin", "cos"),
        ("2", "3"),
    ],
)
def test_an_edit_of_what_forward_reaches_shows(old, new):
    assert described(SOURCE.replace(old, new)) != described(SOURCE)


def test_an_edit_elsewhere_does_not():
    edited = SOURCE.replace("    return x +", "    # A comment.\n    return x +")
    assert described(f"UNUSED = 1\n{edited}    def other(self): pass\n") == described(SOURCE)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (functional.relu, functional.gelu),
        (torch.float16, torch.bfloat16),
        (Side.LEFT, Side.RIGHT),
        (np.sqrt(2), np.sqrt(3)),
        (np.arange(3), np.ones(3, int)),
        ({"scale": 1}, {"scale": 2}),
        ([torch.sin], [torch.cos]),
        (times(2), times(3)),
        (functools.partial(torch.sum, dim=0), functools.partial(torch.sum, dim=1)),
        (types.SimpleNamespace(scale=1), types.SimpleNamespace(scale=2)),
    ],
)
def test_another_attribute_shows(first, second):
    assert plain_attributes(Holder(first)) == plain_attributes(copy.deepcopy(Holder(first)))
    assert plain_attributes(Holder(first)) != plain_attributes(Holder(second))


def test_a_bias_that_was_absent_shows():
    traced, other = plain_attributes(nn.Linear(2, 2, bias=False)), plain_attributes(nn.Linear(2, 2))
    assert traced.items() - other.items() == {("bias", "None")}


@pytest.mark.parametrize("compiling", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda part: setattr(part.thing, "scale", 2),
        lambda part: setattr(part, "gain", 2),
        lambda part: setattr(part, "scaled", lambda: 0),
        lambda part: setattr(part, "forward", lambda: 0),
        lambda part: setattr(part, "bias", nn.Parameter(torch.ones(2))),
        lambda part: part.pads[0].append(3),
    ],
)
def test_a_later_change_shows(change, compiling):
    module = nn.Sequential(Holder(types.SimpleNamespace(scale=1)))
    module[0].register_parameter("bias", None)
    module[0].pads = [[1, 2]]
    fingerprint = Fingerprint("0", module[0])
    assert fingerprint.fits(copy.deepcopy(module), compiling)
    change(module[0])
    assert not fingerprint.fits(module, compiling)
