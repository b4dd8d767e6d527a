"""All that a caller can see of one run: its results, its writes, what it stored, and its gradients."""

from __future__ import annotations

import hashlib
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from unspool._verify.comparison import Role
from unspool._verify.judging.arithmetic import Arithmetic
from unspool._verify.judging.objects import Leaf, Remark, Row, Survey, is_array
from unspool._verify.judging.tensors import (
    Layout,
    dtype_name,
    inner_tensors,
    is_backed,
    is_plain,
    is_subclass,
    overlap,
    settled,
    storage_key,
)

Key = tuple[Role, str]
_MOST_SHARERS = 64


@dataclass
class Seen:
    """A tensor, which may stand for a number or an array, or else another value."""

    tensor: Tensor | None = None
    #: What may be shown of another value. Of a string that is only its length.
    text: str = ""
    #: Tells values with the same text apart.
    digest: str = ""
    dtype: str = ""
    is_number: bool = False
    #: Only elements that both runs have here are compared.
    is_optional: bool = False
    #: How a tensor is spread over ranks. Two that differ in that cannot be compared on one.
    placement: str = ""


def _number(value: Any) -> Seen | None:
    """A float may have been read out of a float32 tensor."""
    values = value.values if type(value) is Row else (value,)
    kind = type(values[0])
    if kind not in (int, float) or not all(abs(each) < (2**62 if kind is int else 1e38) for each in values):
        return None
    tensor = torch.tensor(values, dtype=torch.float32 if kind is float else torch.int64, device="cpu")
    if type(value) is Row:
        return Seen(tensor, f"a list of {len(values)}", dtype=kind.__name__, is_number=True)
    return Seen(tensor[0], repr(value), repr(value), kind.__name__, is_number=True)


def _other(value: Any) -> Seen:
    if type(value) is Remark:
        return Seen(text=value.text)
    if type(value) is int and value.bit_length() > 64:
        value = Row((hex(value),))
    if type(value) not in (str, bytes, Row):
        return Seen(text=repr(value))
    digest = hashlib.sha256(ascii(value).encode()).hexdigest()
    if type(value) is Row:
        return Seen(text=f"{len(value.values)} values", digest=digest)
    return Seen(text=f"a {type(value).__name__} of length {len(value)}", digest=digest)


def _dense(tensor: Tensor) -> Tensor:
    if tensor.is_nested:
        return tensor.to_padded_tensor(0)
    if tensor.is_quantized:
        return tensor.dequantize()
    if tensor._is_zerotensor():
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    return tensor if tensor.layout == torch.strided else tensor.to_dense()


@dataclass
class Outcome:
    """It holds only plain tensors and text, so it can be sent to another process."""

    seen: dict[Key, Seen] = field(default_factory=dict)
    #: What was there before the run. A key that is here and not in `seen` was left as it was.
    before: dict[Key, Seen] = field(default_factory=dict)
    #: Pairs of a value and an earlier one that shares memory with it.
    sharing: set[tuple[Key, str]] = field(default_factory=set)
    #: What could not be looked into.
    unseen: list[str] = field(default_factory=list)
    #: The class of the error that the backward raised.
    backward_failure: str = ""
    #: From the run's `Arithmetic`.
    dtypes: set[torch.dtype] = field(default_factory=set)
    tie: str = ""
    refuted: set[object] = field(default_factory=set)

    def add(self, role: Role, name: str, value: Any, arithmetic: Arithmetic | None, is_optional: bool = False) -> None:
        """The value is a leaf of a `Survey`. A tensor is not copied."""
        if is_array(value):
            numpy = sys.modules["numpy"]
            value = torch.from_numpy(numpy.array(value, dtype=value.dtype.newbyteorder("=")))
        if isinstance(value, Tensor):
            self._add_tensor((role, name), settled(value), Seen(is_optional=is_optional), arithmetic)
        else:
            self.seen[role, name] = _number(value) or _other(value)

    def add_leaves(self, role: Role, leaves: Mapping[str, Leaf], arithmetic: Arithmetic | None) -> None:
        for name, each in leaves.items():
            self.add(role, name, each.value, arithmetic, each.is_optional)

    def _add_tensor(self, key: Key, tensor: Tensor, like: Seen, arithmetic: Arithmetic | None) -> None:
        if (inner := inner_tensors(tensor)) is not None:
            parts = {name: each for name, each in inner[0].items() if isinstance(each, Tensor)}
            like = Seen(is_optional=like.is_optional, placement=str(getattr(tensor, "placements", "")))
            for name, each in parts.items():
                self._add_tensor(key if len(parts) == 1 else (key[0], f"{key[1]}.{name}"), each, like, arithmetic)
            return
        if tensor.is_meta:
            self.seen[key] = Seen(text=f"a meta tensor of the shape {list(tensor.shape)}")
            return
        with torch._C.DisableTorchFunctionSubclass():
            dense = tensor if is_subclass(tensor) else _dense(tensor.detach())
        if not (is_plain(dense) and is_backed(dense)):
            self.unseen.append(f"{key[1]}, which is a {type(tensor).__name__} without plain memory")
            return
        dense = dense if arithmetic is None else arithmetic.read(dense)
        if dense.is_floating_point() and dense.element_size() == 1:  # few operators take float8
            dense = dense.bfloat16()
        self.seen[key] = Seen(dense, "", "", dtype_name(tensor.dtype), False, like.is_optional, like.placement)

    def add_sharing(self, earlier: Iterable[tuple[str, Tensor]], values: Iterable[tuple[Key, Tensor]]) -> None:
        """Notes which of the values share memory with one of `earlier`, or with each other."""
        places: defaultdict[int, list[tuple[str, Layout]]] = defaultdict(list)
        for name, tensor in earlier:
            if is_plain(tensor):
                places[storage_key(tensor)].append((name, Layout.of(tensor)))
        for key, tensor in values:
            if is_plain(tensor) and tensor.numel():
                layout, others = Layout.of(tensor), places[storage_key(tensor)]
                sharers = (name for name, other in others[:_MOST_SHARERS] if overlap(layout, other, tensor.device))
                self.sharing.update((key, name) for name in sharers if name != key[1])
                others.append((key[1], layout))

    def computed_by(self, arithmetic: Arithmetic | None) -> Outcome:
        if arithmetic is not None:
            self.dtypes, self.tie, self.refuted = arithmetic.dtypes, arithmetic.tie, arithmetic.refuted
        return self


def outcome_of(result: object, arithmetic: Arithmetic | None = None) -> Outcome:
    """Of a run that only returns something, which may be any object."""
    survey = Survey()
    survey.add({"result": result})
    outcome = Outcome(unseen=survey.unseen + ["all of so large a result"] * survey.is_cut_short)
    outcome.add_leaves("result", survey.leaves, arithmetic)
    return outcome.computed_by(arithmetic)


def rerunning(function: Callable[[], object]) -> Callable[[Arithmetic], Outcome]:
    """What a `Judge` needs, for a function that may be called again and again."""

    def rerun(arithmetic: Arithmetic) -> Outcome:
        with arithmetic:
            result = function()
        return outcome_of(result, arithmetic)

    return rerun


def cotangent_for(name: str, root: Tensor) -> Tensor:
    """The same in every run. All ones would hide whatever sums to a constant, as a softmax does."""
    if root.numel() == 1:
        return torch.ones_like(root)
    generator = torch.Generator(root.device).manual_seed(zlib.crc32(name.encode(errors="replace")))
    return torch.randn(root.shape, generator=generator, device=root.device, dtype=root.dtype)
