"""How far two tensors of one shape are apart."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

_CHUNK = 1 << 16
_DEVICE_CHUNK = 1 << 22
_SAMPLE = 4096


def is_exact(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def _same(first: Tensor, second: Tensor) -> Tensor:
    return (first == second) | (first.isnan() & second.isnan())


def distance(first: Tensor, second: Tensor) -> Tensor:
    """Infinite where only one is finite, or they are not finite in different ways."""
    first, second = _wide(first), _wide(second)
    return (first - second).abs().nan_to_num(torch.inf, torch.inf).masked_fill_(_same(first, second), 0)


class Tolerance:
    """The differences from an eager tensor that are too small to ask about.

    They are measured against what the call changed, so that a small update to a large weight is still checked.
    """

    def __init__(self, eager: Tensor, before: Tensor | None) -> None:
        self.eager = eager.reshape(-1)
        fits = before is not None and before.shape == eager.shape
        self._before = before.to(eager.device).reshape(-1) if before is not None and fits else None
        self._unit = 0.0 if is_exact(eager) else torch.finfo(eager.dtype).eps
        self._share = self._unit if eager.element_size() <= 2 else 2e-5 if self._unit > 1e-10 else 1e-11
        # The median, because a mask's huge values would drown a mean.
        sample = self._change(slice(None, None, max(1, eager.numel() // _SAMPLE) | 1))
        sample = sample[(sample > 0) & (sample < 1e4 * sample.median().clamp(min=1))] if sample.numel() else sample
        self.scale = float(sample.median()) if sample.numel() else 0.0

    def _change(self, part: slice) -> Tensor:
        eager = _wide(self.eager[part])
        return (eager if self._before is None else eager - _wide(self._before[part])).abs().nan_to_num(0, 0)

    def allowed(self, part: slice = slice(None)) -> Tensor:
        size = _wide(self.eager[part]).abs().nan_to_num(0, 0)
        if is_exact(self.eager):
            return size.zero_()
        return 2 * self._unit * size + self._share * (self._change(part) + self.scale)

    def admits(self, other: Tensor) -> bool:
        other = other.reshape(-1)
        if is_exact(self.eager):
            return torch.equal(self.eager, other.to(self.eager.dtype))
        chunk = _CHUNK if other.device.type == "cpu" else _DEVICE_CHUNK
        parts = (slice(start, start + chunk) for start in range(0, other.numel(), chunk))
        return all(bool((distance(self.eager[part], other[part]) <= self.allowed(part)).all()) for part in parts)


@dataclass
class Spread:
    """How far innocent runs have strayed from the reference, at the most."""

    largest: float = 0
    norm: float = 0
    count: int = 0
    #: Where one of them overflowed, or the like.
    unbounded: Tensor | None = None

    def include(self, errors: Tensor) -> None:
        unbounded = errors.isinf()
        if unbounded.any():
            self.unbounded = unbounded if self.unbounded is None else self.unbounded | unbounded
            errors = errors.masked_fill(unbounded, 0)
        if errors.numel():
            self.largest = max(self.largest, float(errors.max()))
            self.norm = max(self.norm, float(errors.square().sum().sqrt()))
            self.count = max(self.count, int(errors.count_nonzero()))

    def covers(self, errors: Tensor, slack: float, by_count: bool) -> bool:
        """An index that a tie changed may be any distance off, so for those only the count matters."""
        if self.unbounded is not None:
            errors = errors.masked_fill(self.unbounded, 0)
        if by_count:
            return int(errors.count_nonzero()) <= slack * self.count
        return float(errors.max()) <= slack * self.largest and float(errors.square().sum().sqrt()) <= slack * self.norm
