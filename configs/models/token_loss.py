"""A language model's loss on the next token, with capped logits in f16."""

import torch
from torch import nn

batch = 4
tokens = 1024
vocabulary = 32000


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, cap: float) -> None:
        super().__init__()
        self.cap = cap

    def forward(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        capped = torch.tanh(logits[:, :-1].float() / self.cap) * self.cap
        return nn.functional.cross_entropy(capped.flatten(0, 1), labels[:, 1:].flatten())


def get_init_inputs() -> list[float]:
    return [30.0]


def get_inputs() -> list[torch.Tensor]:
    logits = torch.randn(batch, tokens, vocabulary, dtype=torch.float16)
    return [logits, torch.randint(vocabulary, (batch, tokens))]
