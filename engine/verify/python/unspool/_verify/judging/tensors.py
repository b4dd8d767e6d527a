"""Where a tensor lies in memory, and views and copies that autograd does not hear of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, UntypedStorage

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Layout(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def of(tensor: Tensor) -> Layout:
        return Layout(tensor.dtype, tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))

    def span(self) -> tuple[int, int]:
        """In bytes."""
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        count = 0 if 0 in self.shape else last + 1
        return self.offset * self.dtype.itemsize, (self.offset + count) * self.dtype.itemsize

    def over(self, storage: UntypedStorage) -> Tensor:
        empty: Any = torch.empty(0, dtype=self.dtype, device=storage.device)
        view: Tensor = empty.set_(storage, self.offset, self.shape, self.strides)
        return view


def is_subclass(tensor: Tensor) -> bool:
    """Of the kind that keeps its data elsewhere."""
    return type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__


def is_plain(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not (
        torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        or tensor.is_nested
        or tensor.is_quantized
        or tensor.is_meta
        or is_subclass(tensor)
        or tensor._is_zerotensor()
    )


def settled(tensor: Tensor) -> Tensor:
    """The result of a collective, once it has arrived."""
    wait = getattr(type(tensor), "trigger_wait", None)
    return tensor if wait is None else wait(tensor)


def inner_tensors(tensor: Tensor) -> tuple[dict[str, Any], Any] | None:
    """For a subclass that wraps others, as a DTensor does its shard: those, and what it takes to wrap them again."""
    flatten = getattr(tensor, "__tensor_flatten__", None) if is_subclass(tensor) else None
    if flatten is None:
        return None
    names, context = flatten()
    parts = {name: getattr(tensor, name) for name in names}
    return {name: settled(each) if isinstance(each, Tensor) else each for name, each in parts.items()}, context


def plain_parts(tensor: Tensor) -> Iterator[Tensor]:
    tensor = settled(tensor)
    if (inner := inner_tensors(tensor)) is not None:
        for each in tensors_in(inner[0]):
            yield from plain_parts(each)
    elif is_plain(tensor):
        yield tensor


def is_backed(tensor: Tensor) -> bool:
    """Whether a plain tensor's memory is there. FSDP frees a parameter's and keeps the tensor."""
    return tensor.numel() == 0 or Layout.of(tensor).span()[1] <= tensor.untyped_storage().nbytes()


def bits_of(tensor: Tensor) -> Tensor:
    """The same memory as integers, which are quick to compare, and among which a NaN equals itself."""
    layout, storage = Layout.of(tensor), tensor.untyped_storage()
    low, high = layout.span()
    if tensor.is_contiguous() and low % 8 == 0 and high % 8 == 0:
        return Layout(torch.int64, ((high - low) // 8,), (1,), low // 8).over(storage)
    if layout.dtype.itemsize > 8:
        return torch.view_as_real(layout.over(storage)).view(torch.int64)
    return layout._replace(dtype=_INTEGERS[layout.dtype.itemsize]).over(storage)


def same_bits(first: Tensor, second: Tensor) -> bool:
    """Of two plain tensors."""
    if first.dtype != second.dtype or first.shape != second.shape:
        return False
    first, second = (each.resolve_conj().resolve_neg() for each in (first, second.to(first.device)))
    one, other = bits_of(first), bits_of(second)
    if one.dtype != other.dtype or one.shape != other.shape or first.is_contiguous() != second.is_contiguous():
        one, other = (bits_of(each.clone(memory_format=torch.contiguous_format)) for each in (first, second))
    return torch.equal(one, other)


def storage_key(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(each)


def overlap(first: Layout, second: Layout, device: torch.device) -> bool:
    """Whether two tensors in one storage have an element in common."""
    (low, high), (other_low, other_high) = first.span(), second.span()
    if max(low, other_low) >= min(high, other_high):
        return False
    if low == other_low or first.dtype.itemsize != second.dtype.itemsize:
        return True
    start = min(first.offset, second.offset)
    marks = torch.zeros(max(high, other_high) // first.dtype.itemsize - start, dtype=torch.bool, device=device)
    marks.as_strided(first.shape, first.strides, first.offset - start).fill_(True)
    return bool(marks.as_strided(second.shape, second.strides, second.offset - start).any())


class _Descend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, leaf: Tensor) -> Tensor:
        return leaf.data

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return gradients[0]


def descendant_of(leaf: Tensor) -> Tensor:
    """The same memory, but no leaf, so that it may be written in place. Its gradient goes to the leaf."""
    apply: Any = _Descend.apply
    with torch.enable_grad():
        made: Tensor = apply(leaf)
    return made


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
