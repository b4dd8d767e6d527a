"""Gives a call the inputs that it had in another run, for a program that no seed makes repeat itself."""

from __future__ import annotations

import os
import random
import sys
import zlib

import torch
from torch import Tensor
from unspool._fix.inside.observing import generators
from unspool._fix.notes import CallName, process_name
from unspool._verify.ambient import untraced
from unspool._verify.judging.objects import Survey
from unspool._verify.judging.outcome import cotangent_for
from unspool._verify.judging.tensors import is_backed, is_plain


def _path(folder: str, call: CallName) -> str:
    return os.path.join(folder, f"{zlib.crc32(repr((process_name(), call.anchor)).encode())}-{call.number}.inputs")


def store(folder: str, call: CallName, tensors: dict[str, Tensor]) -> None:
    plain = {name: each.detach().clone() for name, each in tensors.items() if is_plain(each) and is_backed(each)}
    torch.save((plain, generators()), _path(folder, call))


def restore(folder: str, call: CallName, tensors: dict[str, Tensor]) -> None:
    if not os.path.exists(path := _path(folder, call)):
        return
    stored, (python, numpy, states) = torch.load(path, weights_only=False)
    for name in stored.keys() & tensors.keys():
        if stored[name].dtype == tensors[name].dtype and not torch.equal(stored[name], tensors[name]):
            tensors[name].data = stored[name]
    random.setstate(python)
    if numpy and "numpy.random" in sys.modules:
        sys.modules["numpy.random"].set_state(numpy)
    for generator, state in zip((torch.default_generator, *torch.cuda.default_generators), states, strict=False):
        generator.set_state(state)


def pin_gradients(result: object) -> None:
    """The loss may be worked out from labels that the call never sees, so its gradient is replaced too."""
    survey = Survey()
    survey.add({"result": result})
    for name, each in survey.leaves.items():
        if isinstance(each.value, Tensor) and each.value.grad_fn is not None:
            replace = untraced(lambda gradient, name=name: None if gradient is None else cotangent_for(name, gradient))
            each.value.register_hook(replace)  # type: ignore[no-untyped-call]
