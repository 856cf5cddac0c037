"""Embeddings of tokens and positions, a layer norm, and the mean over the unmasked tokens."""

import torch
from torch import nn

batch = 64
tokens = 512
vocabulary = 30000
hidden = 768


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, vocabulary: int, tokens: int, hidden: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, hidden)
        self.places = nn.Parameter(torch.randn(tokens, hidden))
        self.norm = nn.LayerNorm(hidden)
        self.dropout = nn.Dropout(0.0)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.dropout(self.norm(self.words(ids) + self.places))
        kept = states.masked_fill(~mask[..., None], 0)
        return kept.sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def get_init_inputs() -> list[int]:
    return [vocabulary, tokens, hidden]


def get_inputs() -> list[torch.Tensor]:
    return [torch.randint(vocabulary, (batch, tokens)), torch.rand(batch, tokens) < 0.9]
