"""What a module holds at one moment, so that each run in a sealed process can start from it."""

from __future__ import annotations

import contextlib
import copy
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from unspool._verify.judging.tensors import is_backed, is_plain

_CONTAINERS = (list, set, dict, OrderedDict)
_SAMPLE = 16
_MOST_COPIED_BYTES = 64 << 20


def _version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _mark(tensor: Tensor) -> object:
    """A write through `.data` does not count as a version, so a few elements are looked at too."""
    if not (is_plain(tensor) and is_backed(tensor) and tensor.is_contiguous() and tensor.is_cpu):
        return _version(tensor)
    sample = tensor.detach().view(-1)[:: max(1, tensor.numel() // _SAMPLE)]
    return _version(tensor), tensor.dtype, repr(sample.tolist())


def _shallow(attributes: dict[str, Any]) -> dict[str, Any]:
    """A module keeps its parameters, buffers, children and hooks in dicts."""
    return {name: copy.copy(each) if type(each) in _CONTAINERS else each for name, each in attributes.items()}


class ModuleState:
    """Making one changes nothing, and copies no tensor."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._modules = [(name, each, _shallow(vars(each))) for name, each in module.named_modules()]
        self._contents: list[tuple[Tensor, Tensor]] = []

    def _tensors(self) -> Iterator[Tensor]:
        for _, _, attributes in self._modules:
            values = (*attributes.values(), *attributes["_parameters"].values(), *attributes["_buffers"].values())
            yield from (each for each in values if isinstance(each, Tensor))

    def marks(self) -> list[object]:
        """They change when the weights do."""
        return [_mark(each) for each in self._tensors()]

    def keep_contents(self, more: Iterable[object]) -> None:
        """Copies what a run may write to. A forward seldom writes to parameters, so large ones are left out."""
        found = (*self._tensors(), *(each for each in more if isinstance(each, Tensor)))
        tensors = {id(each): each for each in found if is_plain(each) and is_backed(each)}.values()
        weights = sum(each.nbytes for each in tensors if isinstance(each, torch.nn.Parameter))
        kept = [each for each in tensors if weights < _MOST_COPIED_BYTES or not isinstance(each, torch.nn.Parameter)]
        self._contents = [(each, each.detach().clone()) for each in kept]

    def restore(self) -> None:
        """Only for a sealed process."""
        for _, module, attributes in self._modules:
            vars(module).clear()
            vars(module).update(_shallow(attributes))
        for tensor, contents in self._contents:
            with contextlib.suppress(RuntimeError):  # an expanded tensor, which nothing can write to
                if tensor.is_inference():
                    with torch.inference_mode():
                        tensor.copy_(contents)
                else:
                    tensor.data.copy_(contents)

    def watches(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """The name of each attribute, with a function whose answer changes when it does."""

        def reader(holder: dict[str, Any], key: str) -> Callable[[], object]:
            def read() -> object:
                value: Any = holder.get(key)
                if isinstance(value, Tensor):
                    return id(value), _version(value)
                return len(value) if type(value) in _CONTAINERS else id(value)

            return read

        for path, module, _ in self._modules:
            for holder in (vars(module), module._buffers):
                for key in list(holder):
                    yield ".".join(filter(None, ["self", path, key])), reader(holder, key)
