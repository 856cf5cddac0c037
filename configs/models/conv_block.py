"""A depthwise convolution, batch norm, SiLU and pooling, on a channels-last image."""

import torch
from torch import nn

batch = 32
channels = 64
side = 112


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return nn.functional.max_pool2d(nn.functional.silu(self.norm(self.conv(image))), 2)


def get_init_inputs() -> list[int]:
    return [channels]


def get_inputs() -> list[torch.Tensor]:
    image = torch.randn(batch, channels, side, side)
    return [image.contiguous(memory_format=torch.channels_last)]
