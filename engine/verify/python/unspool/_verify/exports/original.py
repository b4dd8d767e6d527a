"""The module that was exported, with its example, as they were then."""

from __future__ import annotations

import functools
import random
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree
from unspool._verify.ambient import Ambient, Draws
from unspool._verify.exports.declared import declared_axes, leaf_names, named_arguments
from unspool._verify.exports.sizes import SizeSpace
from unspool._verify.exports.state import ModuleState


class Original:
    """`program` is what export first made of it."""

    def __init__(
        self,
        module: torch.nn.Module,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        dynamic_shapes: Any,
        program: ExportedProgram,
    ) -> None:
        self.module = module
        #: It is only the module of a program that was exported by another process.
        self.is_stand_in = False
        self.example, self._structure = pytree.tree_flatten((tuple(args), dict(kwargs)))
        self._keywords = list(kwargs)
        arguments = named_arguments(module, args, kwargs, dynamic_shapes)
        self.input_names = [each for name, value, _ in arguments for each in leaf_names(name, value)]
        self.space = SizeSpace(program, self.example, self.input_names, declared_axes(arguments))
        self.state = ModuleState(module)
        self.ambient = Ambient()

    @staticmethod
    def name_of(module: torch.nn.Module) -> str:
        return f"{type(module).__name__}.forward"

    def leaves_of(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any] | None:
        """None if the call has not the example's form."""
        if set(kwargs) != set(self._keywords):
            return None
        leaves, structure = pytree.tree_flatten((tuple(args), {name: kwargs[name] for name in self._keywords}))
        return leaves if structure == self._structure else None

    def call(self, function: Any, leaves: Sequence[Any]) -> Any:
        args, kwargs = pytree.tree_unflatten(leaves, self._structure)
        return function(*args, **kwargs)

    @functools.cached_property
    def _draws(self) -> tuple[Draws, Any, Any]:
        numpy = sys.modules.get("numpy.random")
        return Draws(), random.getstate(), numpy and numpy.get_state()

    def rewind(self) -> None:
        """Only for a sealed process. Every run there then starts as the first did."""
        self.state.restore()
        torchs, pythons, numpys = self._draws
        torchs.rewind()
        random.setstate(pythons)
        if numpys:
            sys.modules["numpy.random"].set_state(numpys)
