"""Follows another run's choices in topk, sort, argmax and the like, as long as they fall on tied values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from unspool._verify.judging.arithmetic import WIDE, Arguments, Keywords, Reference, arguments_of, is_choice, name_of


def _are_distinct(indices: Tensor, dim: int) -> bool:
    return bool(indices.sort(dim).values.diff(dim=dim).all())


class Following(Reference):
    """`choices` has, for each integer tensor that is in doubt, eager's and the other run's."""

    def __init__(self, choices: Mapping[Any, tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self._choices = choices

    def read(self, tensor: Tensor) -> Tensor:
        return tensor

    def run(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        result = super().run(operator, args, kwargs)
        gives_indices = isinstance(result, tuple) or name_of(operator).startswith("arg")
        if not (is_choice(operator, args, kwargs) and gives_indices and args[0].dim()):
            return result
        given = arguments_of(operator, args, kwargs)
        scores = args[0] if given.get("dim") is not None else args[0].reshape(-1)
        dim = (given.get("dim") or 0) % scores.dim()
        indices = result[1] if isinstance(result, tuple) else result
        own = indices.reshape([-1 if at == dim else size for at, size in enumerate(scores.shape)]).clone()
        rows = own.numel() // max(1, own.size(dim))
        for name, (eager, other) in self._choices.items():
            # The program may have kept only the first few of each row.
            count = eager.numel() // rows
            if not 0 < count <= own.size(dim) or count * rows != eager.numel():
                continue
            first = own.narrow(dim, 0, count)
            if not torch.equal(first, eager.to(own).reshape(first.shape)):
                continue
            chosen = other.to(own).reshape(first.shape)
            if self._are_tied(scores, dim, first, chosen, given):
                first.copy_(chosen)
                indices.copy_(own.view(indices.shape))
                self.tie = self.tie or name_of(operator)
                break
            self.refuted.add(name)
        return result

    def _are_tied(self, scores: Tensor, dim: int, own: Tensor, chosen: Tensor, given: Keywords) -> bool:
        if chosen.min() < 0 or chosen.max() >= scores.size(dim) or not _are_distinct(chosen, dim):
            return False
        exact = self.widened(scores) if scores.dtype in WIDE else scores.double()
        error = (exact - scores).abs().nan_to_num(0, 0).amax(dim, keepdim=True)
        if scores.dtype == torch.float64:  # it has no reference
            error = scores.abs().nan_to_num(0, 0).amax(dim, keepdim=True) * torch.finfo(torch.float64).eps
        # Each run may be off by about as much, on each of two values. A float32 sum may be off by much more.
        slack = error * (4 if scores.element_size() <= 2 else 32)
        ours, theirs = exact.gather(dim, own), exact.gather(dim, chosen)
        if given.get("sorted") is False:
            ours, theirs = ours.sort(dim).values, theirs.sort(dim).values
        if given.get("stable") and bool(((own != chosen) & (slack == 0)).any()):
            return False
        return bool((((ours - theirs).abs() <= slack) | (ours == theirs) | (ours.isnan() & theirs.isnan())).all())
