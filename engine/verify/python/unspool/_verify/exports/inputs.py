"""Makes inputs of other sizes from the example's, with values that are as valid as can be told from those."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from unspool._verify.exports.declared import Place
from unspool._verify.judging.tensors import Layout, is_plain

#: `guessing` takes integers for positions, lengths or indices where they look like those. `repeating` takes them as
#: they are. `small` makes each a valid index into any of the sizes.
Manner = Literal["guessing", "repeating", "small"]
MANNERS: tuple[Manner, ...] = ("guessing", "repeating", "small")


def copy_of(tensor: Tensor) -> Tensor:
    """With the same strides, gaps and all."""
    if not is_plain(tensor) or tensor.is_conj() or tensor.is_neg():
        return tensor.detach().clone()
    layout = Layout.of(tensor)
    low, high = layout.span()
    memory = Layout(tensor.dtype, ((high - low) // tensor.element_size(),), (1,), layout.offset)
    made = layout._replace(offset=0).over(memory.over(tensor.untyped_storage()).clone().untyped_storage())
    return made.requires_grad_().clone() if tensor.requires_grad and made.is_contiguous() else made


def copies_of(leaves: Sequence[Any]) -> list[Any]:
    """A tensor that is there twice is so again."""
    made = {id(each): copy_of(each) for each in leaves if isinstance(each, Tensor)}
    return [made.get(id(each), each) for each in leaves]


def _order_of(tensor: Tensor) -> list[int]:
    return list(range(tensor.dim())) if tensor.is_contiguous() else list(tensor.dim_order())


def laid_out_like(tensor: Tensor, example: Tensor) -> Tensor:
    made = torch.empty_permuted(tensor.shape, _order_of(example), dtype=tensor.dtype, device=tensor.device)
    return made.copy_(tensor)


def _is_mask(tensor: Tensor) -> bool:
    if tensor.is_complex() or not tensor.numel():
        return False
    low, high = tensor.min(), tensor.max()
    has_two_values = bool(((tensor == low) | (tensor == high)).all())
    return has_two_values and (
        {low.item(), high.item()} <= {0, 1} or (tensor.is_floating_point() and tensor.numel() > 2)
    )


def _triangle(mask: Tensor, size: int) -> Tensor | None:
    """A causal mask, or any other that goes only by the side of the diagonal."""

    def pattern(side: int) -> Tensor:
        rows, columns = torch.arange(side, device="cpu")[:, None], torch.arange(side, device="cpu")
        off = torch.where(rows > columns, mask[..., 1:2, :1], mask[..., :1, 1:2])
        return torch.where(rows == columns, mask[..., :1, :1], off)

    return pattern(size) if mask.shape[-1] > 1 and torch.equal(pattern(mask.shape[-1]), mask) else None


def _resized_mask(mask: Tensor, axis: int, size: int) -> Tensor:
    """Padding stays on its side, and is the first to go, so that no row is all padding."""
    old = mask.shape[axis]
    if size >= old:
        return mask.index_select(axis, torch.arange(size, device="cpu") * old // size)
    usual = mask == mask.flatten().to(torch.float64).median().to(mask.dtype)
    fullness = usual.movedim(axis, 0).reshape(old, -1).sum(1)
    return mask.index_select(axis, fullness.argsort(descending=True, stable=True)[:size].sort().values)


def _repeated(tensor: Tensor, axis: int, size: int) -> Tensor:
    return tensor.index_select(axis, torch.arange(size, device="cpu") % tensor.shape[axis])


def _along(values: Tensor, axis: int, rank: int) -> Tensor:
    return values.reshape([-1 if each == axis else 1 for each in range(rank)])


def _blended(tensor: Tensor, axis: int, size: int, generator: torch.Generator) -> Tensor:
    """A new slice lies between two of the example's. So it keeps their range, order and sum, and ties with neither."""
    old, repeated = tensor.shape[axis], _repeated(tensor, axis, size)
    if size <= old or tensor.element_size() == 1:
        return repeated
    places = torch.arange(size, device="cpu")
    others = (places + torch.randint(1, max(old, 2), (size,), generator=generator, device="cpu")) % old
    shares = _along(torch.rand(size, generator=generator, device="cpu") * (places >= old), axis, tensor.dim())
    made = torch.lerp(repeated, tensor.index_select(axis, others), shares.to(tensor.dtype))
    return torch.where(made.isfinite(), made, repeated)


def _counted_on(tensor: Tensor, axis: int, size: int) -> Tensor | None:
    """For positions."""
    if tensor.shape[axis] < 2 or not bool((tensor.diff(dim=axis) == 1).all()):
        return None
    return tensor.narrow(axis, 0, 1) + _along(torch.arange(size, dtype=tensor.dtype, device="cpu"), axis, tensor.dim())


def _fitted(tensor: Tensor, changes: Sequence[tuple[int, int]]) -> Tensor:
    """For integers that may be lengths along an axis that has changed, or indices into one."""
    low, high = int(tensor.min()), int(tensor.max())
    for old, new in changes:
        if low >= 0 and high == old:
            return ((tensor.long() * new + old - 1) // old).to(tensor.dtype)
        if low >= 0 and new <= high < old:
            return tensor % new
    return tensor


def _resized(
    tensor: Tensor, sizes: dict[int, int], changes: list[tuple[int, int]], manner: Manner, generator: torch.Generator
) -> Tensor:
    rank = tensor.dim()
    if _is_mask(tensor):
        is_square = rank > 1 and tensor.shape[-1] == tensor.shape[-2] and sizes.get(rank - 1) == sizes.get(rank - 2, 0)
        if is_square and (made := _triangle(tensor, sizes[rank - 1])) is not None:
            tensor = made
        for axis, size in sizes.items():
            tensor = _resized_mask(tensor, axis, size)
        return tensor
    is_integer = not (tensor.is_floating_point() or tensor.is_complex())
    if is_integer and manner == "small":
        tensor = tensor.clamp(max=min(new for _, new in changes) - 1)
    elif is_integer and manner == "guessing":
        counted = (_counted_on(tensor, axis, size) for axis, size in sizes.items())
        made = next((each for each in counted if each is not None), None)
        tensor = _fitted(tensor, changes) if made is None else made
    for axis, size in sizes.items():
        tensor = _repeated(tensor, axis, size) if is_integer else _blended(tensor, axis, size, generator)
    return tensor


def _is_workable(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and is_plain(leaf) and leaf.numel() > 0


def resized(leaves: Sequence[Any], axes: Mapping[Place, int], manner: Manner) -> list[Any]:
    def old_size(index: int, axis: int) -> int:
        return int(leaves[index] if axis < 0 else leaves[index].shape[axis])

    changed = {place: size for place, size in axes.items() if size != old_size(*place)}
    changes = sorted({(old_size(*place), size) for place, size in changed.items()})
    made: list[Any] = []
    for index, leaf in enumerate(leaves):
        sizes = {axis: size for (at, axis), size in changed.items() if at == index}
        first = next(at for at, each in enumerate(leaves) if each is leaf)
        if not isinstance(leaf, Tensor):
            made.append(sizes.get(-1, leaf))
        elif first < index and all(made[first].shape[axis] == size for axis, size in sizes.items()):
            made.append(made[first])
        elif _is_workable(leaf) and changes and (sizes or not leaf.is_floating_point()):
            values = _resized(leaf.detach(), sizes, changes, manner, torch.Generator().manual_seed(index))
            made.append(laid_out_like(values, leaf).requires_grad_(leaf.requires_grad))
        else:
            made.append(leaf.new_zeros([sizes.get(at, each) for at, each in enumerate(leaf.shape)]) if sizes else leaf)
    return made


def with_other_values(leaves: Sequence[Any]) -> list[Any] | None:
    """For an example that shows little: one whose floats are all the same, or that has one tensor in two places."""
    made = list(leaves)
    for index, leaf in enumerate(leaves):
        if not _is_workable(leaf) or leaf.numel() < 2:
            continue
        generator = torch.Generator().manual_seed(index)
        if leaf.is_floating_point() and bool((leaf == leaf.flatten()[0]).all()):
            made[index] = laid_out_like(torch.rand(leaf.shape, generator=generator, device="cpu").to(leaf.dtype), leaf)
        elif any(each is leaf for each in leaves[:index]):
            made[index] = laid_out_like(leaf.detach().flatten().roll(index).view(leaf.shape), leaf)
    return made if any(new is not old for new, old in zip(made, leaves, strict=True)) else None
