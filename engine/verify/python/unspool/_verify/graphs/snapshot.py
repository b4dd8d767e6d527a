"""Copies of some values as they are now. The copies of tensors share memory as the tensors did."""

from __future__ import annotations

import contextlib
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, UntypedStorage
from unspool._verify.comparison import Hindered
from unspool._verify.judging.tensors import (
    Layout,
    descendant_of,
    inner_tensors,
    is_backed,
    is_plain,
    is_subclass,
    plain_parts,
    same_bits,
    settled,
    storage_key,
    tensors_in,
)
from unspool._verify.limits import require_room

_ALIGNMENT = 64
#: So many bytes that no tensor has may be copied along, to keep offsets and strides as they are.
_SPARE = 1 << 20


def rebuilt(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """A tensor with no history, made of what `change` gives for each plain tensor in it."""
    if not isinstance(value, Tensor):
        return value
    value = settled(value)
    if (inner := inner_tensors(value)) is not None:
        parts = {name: rebuilt(each, change) for name, each in inner[0].items()}
        with torch.no_grad():
            return type(value).__tensor_unflatten__(parts, inner[1], value.shape, value.stride()).detach()
    if is_subclass(value) or torch._C._functorch.is_functorch_wrapped_tensor(value):
        raise Hindered("tensor_kind", f"a {type(value).__name__}")
    if not is_plain(value):
        return value.detach().clone()
    made = change(value)
    torch._C._set_conj(made, value.is_conj())
    torch._C._set_neg(made, value.is_neg())
    return made


def raw(tensor: Tensor) -> Tensor:
    """The same memory. Autograd does not hear of a write to it."""
    return Layout.of(tensor).over(tensor.untyped_storage())


def copy_of_value(value: Any) -> Any:
    return rebuilt(value, lambda each: raw(each).clone())


def overwrite(target: Tensor, source: Tensor) -> None:
    once = tuple(slice(0, 1) if stride == 0 else slice(None) for stride in target.stride())
    raw(target)[once].copy_(raw(source)[once])


def _without_gaps(layout: Layout) -> Layout | None:
    """A gap shrinks to one element, so that what could be viewed another way still can. None if elements overlap."""
    strides, old_end, new_end, reach = list(layout.strides), 1, 1, 1
    for at in sorted(range(len(strides)), key=strides.__getitem__):
        size, stride = layout.shape[at], layout.strides[at]
        if size == 1 or stride == 0:
            continue
        if stride < reach:
            return None
        strides[at] = new_end + (stride != old_end)
        old_end, new_end, reach = size * stride, size * strides[at], reach + (size - 1) * stride
    return layout._replace(strides=tuple(strides), offset=0)


class _Stretch(NamedTuple):
    """The bytes of one storage that some tensors have."""

    low: int
    high: int
    tensors: list[Tensor]

    def is_mostly_gaps(self) -> bool:
        return self.high - self.low > _SPARE + 2 * sum(each.nbytes for each in self.tensors)


def _stretches(tensors: list[Tensor]) -> list[_Stretch]:
    found: list[_Stretch] = []
    for tensor in sorted(tensors, key=lambda each: Layout.of(each).span()):
        low, high = Layout.of(tensor).span()
        if found and low <= found[-1].high + _SPARE:
            found[-1] = _Stretch(found[-1].low, max(high, found[-1].high), [*found[-1].tensors, tensor])
        else:
            found.append(_Stretch(0 if low <= _SPARE else low - low % _ALIGNMENT, high, [tensor]))
    return found


#: Graphs that wait for their backward often have the same weights.
_copies: weakref.WeakValueDictionary[tuple[int, int, int], Tensor] = weakref.WeakValueDictionary()


def _bytes_of(stretch: _Stretch) -> Tensor:
    storage = stretch.tensors[0].untyped_storage()
    high = min(stretch.high, storage.nbytes())
    now = Layout(torch.uint8, (max(0, high - stretch.low),), (1,), stretch.low).over(storage)
    key = storage_key(now), stretch.low, high
    if (kept := _copies.get(key)) is None or not same_bits(kept, now):
        kept = _copies[key] = now.clone()
    return kept


class _Source(NamedTuple):
    """Where a plain tensor lies in the program."""

    storage: weakref.ref[UntypedStorage]
    layout: Layout


class Snapshot:
    """`room` is how many bytes the work on it needs besides. With `whole`, each storage is copied whole."""

    def __init__(self, values: Sequence[Any], room: int = 0, whole: bool = False) -> None:
        values = [settled(each) if isinstance(each, Tensor) else each for each in values]
        parts = [part for each in tensors_in(values) for part in plain_parts(each)]
        if not all(map(is_backed, parts)):
            raise Hindered("tensor_kind", "a tensor whose memory has been freed")
        sharers: defaultdict[int, list[Tensor]] = defaultdict(list)
        for each in parts:
            sharers[storage_key(each)].append(each)
        stretches = [
            stretch
            for each in sharers.values()
            for stretch in ([_Stretch(0, each[0].untyped_storage().nbytes(), each)] if whole else _stretches(each))
        ]
        dense = [
            _without_gaps(Layout.of(each.tensors[0]))
            if len(each.tensors) == 1 and not whole and each.is_mostly_gaps()
            else None
            for each in stretches
        ]
        sizes = [
            each.high - each.low if layout is None else layout.span()[1]
            for each, layout in zip(stretches, dense, strict=True)
        ]
        self.size = sum(sizes)
        self.device = next((each.device for each in parts if each.device.type != "cpu"), torch.device("cpu"))
        require_room(self.size + room, self.device)
        #: Whether a copy has other strides than its tensor, so that code which was compiled for that cannot take it.
        self.has_other_strides = any(dense)
        self._kept: list[Tensor] = []
        copies: dict[int, Tensor] = {}
        with torch.inference_mode(False):
            for stretch, layout in zip(stretches, dense, strict=True):
                copies.update(self._copy(stretch, layout))
            self.values = [rebuilt(each, lambda part: raw(copies[id(part)])) for each in values]
        self._sources = [_Source(weakref.ref(each.untyped_storage()), Layout.of(each)) for each in parts]
        self._needs_gradient = [isinstance(each, Tensor) and each.requires_grad for each in values]
        self._is_leaf = [not isinstance(each, Tensor) or each.is_leaf for each in values]
        places = {id(each): at for at, each in enumerate(values)}
        #: For each view that shares memory with another value: the value that is its base, or None.
        self._bases = {
            at: places.get(id(each._base))
            for at, each in enumerate(values)
            if isinstance(each, Tensor) and is_plain(each) and each._base is not None
            if len(sharers[storage_key(each)]) > 1 and not each.requires_grad and not each.is_conj()
        }

    def _copy(self, stretch: _Stretch, dense: Layout | None) -> dict[int, Tensor]:
        if dense is not None:
            (tensor,) = stretch.tensors
            made = dense.over(torch.zeros(dense.span()[1], dtype=torch.uint8, device=tensor.device).untyped_storage())
            overwrite(made, tensor)
            return {id(tensor): made}
        self._kept.append(_bytes_of(stretch))
        layouts = ((each, Layout.of(each)) for each in stretch.tensors)
        return {
            id(each): layout._replace(offset=layout.offset - stretch.low // each.element_size()).over(
                self._kept[-1].untyped_storage()
            )
            for each, layout in layouts
        }

    def fresh(self) -> tuple[list[Any], dict[int, Tensor]]:
        """Values for one run, and by their place the leaves that get their gradients. A write copies the memory."""
        storages: dict[int, UntypedStorage] = {}

        def lazily(part: Tensor) -> Tensor:
            if storage_key(part) not in storages:
                storages[storage_key(part)] = torch._lazy_clone(raw(part)).untyped_storage()
            return Layout.of(part).over(storages[storage_key(part)])

        with torch.inference_mode(False):
            values = [rebuilt(each, lazily) for each in self.values]
            bases: dict[object, Tensor] = {}
            for at, place in self._bases.items():
                view, storage = values[at], values[at].untyped_storage()
                whole = Layout(view.dtype, (storage.nbytes() // view.element_size(),), (1,), 0).over(storage)
                base = bases.setdefault((storage_key(view), view.dtype), whole)
                if (
                    place is not None
                    and values[place].dtype == view.dtype
                    and storage_key(values[place]) == storage_key(view)
                ):
                    base = values[place]
                values[at] = base.as_strided(view.shape, view.stride(), view.storage_offset())
            leaves = {at: each.requires_grad_() for at, each in enumerate(values) if self._needs_gradient[at]}
            for at, each in leaves.items():
                values[at] = each if self._is_leaf[at] else descendant_of(each)
        return values, leaves

    def differs(self, at: int, value: Any) -> bool:
        """Whether a value is not, bit for bit, as that at this place was."""
        if not isinstance(value, Tensor):
            return False
        pairs = list(zip(plain_parts(value), plain_parts(self.values[at]), strict=True))
        return not pairs or not all(
            (torch._C._is_cow_tensor(now) and Layout.of(now) == Layout.of(was)) or same_bits(now, was)
            for now, was in pairs
        )

    def parts(self, values: Sequence[Any]) -> list[tuple[int, Tensor]]:
        """The plain tensors of values like its own, each with the place of its value."""
        return [(at, part) for at, each in enumerate(values) if isinstance(each, Tensor) for part in plain_parts(each)]

    def changes_in_program(self, expected: dict[int, Tensor]) -> dict[int, Tensor]:
        """By their number among `parts`: copies of the program's tensors that are no longer as expected, or as kept."""
        found = {}
        for number, ((_, was), source) in enumerate(zip(self.parts(self.values), self._sources, strict=True)):
            storage = source.storage()
            if storage is not None and source.layout.span()[1] <= storage.nbytes():
                now = source.layout.over(storage)
                if not same_bits(now, expected.get(number, raw(was))):
                    found[number] = now.clone()
        return found

    def put_back(self) -> None:
        """Undoes what has been written to the program's tensors."""
        for (_, was), source in zip(self.parts(self.values), self._sources, strict=True):
            if (storage := source.storage()) is not None and not same_bits(
                now := source.layout.over(storage), raw(was)
            ):
                with contextlib.suppress(RuntimeError):  # its elements overlap, so nothing can have written to it
                    overwrite(now, was)
