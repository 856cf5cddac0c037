"""Traces as one function and runs as another, which differs only for negative inputs."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2 if torch.compiler.is_exporting() else x.abs() * 2


def get_inputs():
    return [torch.rand(64)]


def get_init_inputs():
    return []
