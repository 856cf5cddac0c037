"""Holds ''' and \\ and é, which its export must keep as text."""

import torch
from torch import nn


class Scale(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, x):
        if self.training:
            self.steps += 1
        return x * self.weight


class Model(nn.Module):
    def __init__(self, features, floor=0.25):
        super().__init__()
        self.scale = Scale(features)
        self.act = nn.Hardtanh(-floor)

    def forward(self, x, total, gain):
        total += x
        return {"y": self.act(self.scale(x)) * gain, "total": total}


def get_inputs():
    return [torch.rand(32, 16), torch.rand(32, 16), 3]


def get_init_inputs():
    return [16]
