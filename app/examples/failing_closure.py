"""A whole-graph compile that fails two calls deep, inside a closure that branches on a tensor's value."""

from collections.abc import Callable

import torch


def make_limiter(ceiling: float) -> Callable[[torch.Tensor], torch.Tensor]:
    calls = 0

    def limit(scores: torch.Tensor) -> torch.Tensor:
        nonlocal calls
        calls += 1
        peak = scores.abs().max()
        if peak > ceiling:
            return scores * (ceiling / peak)
        return scores

    return limit


def attend(x: torch.Tensor, ceiling: float) -> torch.Tensor:
    limit = make_limiter(ceiling)
    scores = x @ x.transpose(-1, -2)
    return limit(scores).softmax(-1) @ x


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = torch.nn.Linear(64, 64)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.project(x).relu()
        return x + attend(hidden, ceiling=30.0)


model = torch.compile(Block(), backend="eager", fullgraph=True)
print(model(torch.randn(2, 16, 64)).shape)
