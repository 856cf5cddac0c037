"""A transformer's residual add and RMSNorm in bf16. The residual stream is changed in place."""

import torch
from torch import nn

tokens = 4096
hidden = 4096


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, hidden: int, eps: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(hidden, dtype=torch.bfloat16))
        self.eps = eps

    def forward(self, x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        residual += x
        wide = residual.float()
        wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + self.eps)
        return self.weight * wide.to(x.dtype)


def get_init_inputs() -> list[float]:
    return [hidden, 1e-5]


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(tokens, hidden, dtype=torch.bfloat16) for _ in range(2)]
