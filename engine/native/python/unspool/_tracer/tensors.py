"""What is known of each tensor operation, by its name."""

from __future__ import annotations

import functools
from typing import Any

import torch
from unspool._native.tracer import Fact

_C: Any = torch._C


_ROWS = {
    Fact.METADATA: """dim ndimension element_size is_floating_point is_complex is_signed get_device
        _has_compatible_shallow_copy_type result_type type has_names sparse_dim dense_dim""",
    Fact.METADATA | Fact.SIZED: "size numel nelement stride is_contiguous is_same_size",
    Fact.READS | Fact.DETERMINISTIC: """item tolist equal allclose is_nonzero __int__ __float__ __index__
        _nnz""",
    Fact.READS | Fact.OPAQUE: "data_ptr",
    Fact.DYNAMIC: """nonzero argwhere where masked_select unique unique_consecutive _unique _unique2 unique_dim
        bincount repeat_interleave one_hot tensor_split _pack_padded_sequence _pad_packed_sequence linalg_lstsq
        histogramdd to_sparse to_sparse_csr
        to_sparse_csc col_indices row_indices coalesce
        _indices _values indices values index embedding_bag _nested_tensor_from_mask
        to_padded_tensor""",
    Fact.LITERAL | Fact.DETERMINISTIC: "tensor as_tensor scalar_tensor asarray",
    Fact.LITERAL | Fact.DETERMINISTIC | Fact.OPAQUE: "from_numpy numpy __array__",
    Fact.DETERMINISTIC: "float double half long int bool cpu to type_as",
    Fact.OPAQUE: """unsqueeze_ squeeze_ t_ transpose_ swapaxes_ swapdims_ resize_ resize_as_ as_strided_ requires_grad_
        detach_ as_subclass retain_grad""",
    Fact.FACTORY: """arange range linspace logspace zeros ones empty full rand randn randint randperm eye empty_strided
        tril_indices triu_indices hann_window hamming_window blackman_window bartlett_window kaiser_window fft_fftfreq
        fft_rfftfreq Tensor""",
    Fact.REFUSED: """backward storage untyped_storage _typed_storage set_ register_post_accumulate_grad_hook
        apply_ map_ map2_ share_memory_ is_shared is_set_to record_stream _is_view _use_count is_pinned is_inference
        __repr__ __reduce_ex__ __setstate__ __dlpack__ frombuffer from_file""",
    Fact.EFFECT: "__setitem__ _assert_async retain_grad _sparse_grad _amp_foreach_non_finite_check_and_unscale_",
    Fact.INDEXES: "__getitem__",
    Fact.UNCOUNTED: """batch_norm instance_norm native_batch_norm _native_batch_norm_legit cudnn_batch_norm
        miopen_batch_norm batch_norm_update_stats _batch_norm_impl_index _batch_norm_with_update
        batch_norm_gather_stats batch_norm_gather_stats_with_counts fused_moving_avg_obs_fake_quant
        _fused_moving_avg_obs_fq_helper""",
    Fact.LEGACY: "new Tensor",
}

#: Properties. STATE marks those of autograd's, which are guarded on an input. Any that is not here is refused.
_PROPERTIES = {
    Fact.METADATA: "dtype device ndim layout requires_grad itemsize names name",
    Fact.METADATA | Fact.SIZED | Fact.READS: "shape nbytes size",
    Fact.STATE: "grad _grad grad_fn is_leaf retains_grad _base _backward_hooks grad_dtype",
    Fact.DETERMINISTIC: "data T mT H mH real imag",
}

#: A name can say what kind of call it is: "numpy:sqrt".
_KINDS = {
    "state": Fact.STATE,
    "handle": Fact.STATE | Fact.OBJECTS | Fact.OPAQUE,
    "override": Fact.STATE | Fact.OBJECTS | Fact.OPAQUE,
    "numpy": Fact.LITERAL | Fact.DETERMINISTIC | Fact.OPAQUE | Fact.READS | Fact.DYNAMIC | Fact.EFFECT,
    "unset": Fact.OPAQUE | Fact.DYNAMIC,
    "custom": Fact.OBJECTS | Fact.EFFECT | Fact.DYNAMIC,
    "opaque": Fact.OBJECTS | Fact.EFFECT | Fact.DYNAMIC | Fact.READS,
    "traced": Fact.OBJECTS | Fact.EFFECT | Fact.READS,
    "uncertain": Fact.OBJECTS | Fact.EFFECT | Fact.READS | Fact.DYNAMIC,
    "kernel": Fact.OBJECTS | Fact.EFFECT | Fact.OPAQUE,
}

_RANDOM = ("empty", "rand", "new")


def _listed(rows: dict[Fact, str], name: str) -> Fact:
    return Fact(sum({bit for facts, names in rows.items() if name in names.split() for bit in Fact if bit & facts}))


@functools.cache
def overloads_of(name: str) -> tuple[Any, ...]:
    packet: Any = getattr(torch.ops.aten, name, None) if name.isidentifier() and not name.startswith("__") else None
    if type(packet).__name__ != "OpOverloadPacket":
        return ()
    return tuple(getattr(packet, each) for each in packet.overloads())


@functools.cache
def _tags_of(name: str) -> frozenset[torch.Tag]:
    return frozenset(tag for overload in overloads_of(name) for tag in overload.tags)


def facts_of(name: str) -> Fact:
    if name.startswith(("tensor.", "array.")):
        attribute = name.partition(".")[2]
        return (
            Fact.METADATA
            if attribute.startswith("is_") and attribute != "is_leaf"
            else _listed(_PROPERTIES, attribute) or Fact.REFUSED
        )
    if ":" in name:
        return _KINDS[name.partition(":")[0]]
    facts, tags = _listed(_ROWS, name), _tags_of(name)
    if torch.Tag.dynamic_output_shape in tags:
        facts |= Fact.DYNAMIC
    if torch.Tag.pointwise in tags and not facts & Fact.DYNAMIC:
        facts |= Fact.POINTWISE
    if tags and torch.Tag.nondeterministic_seeded not in tags and not name.startswith(_RANDOM):
        facts |= Fact.DETERMINISTIC
    if name.endswith("_") and not name.endswith("__"):
        facts |= Fact.EFFECT
    return facts


def hidden_writes(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    """The running statistics that an operation may have updated. A norm's sixth argument says if it is training."""
    if (args[5] if len(args) > 5 else kwargs.get("training", kwargs.get("use_input_stats"))) is False:
        return []
    operands = (*args[1:], *(each for name, each in kwargs.items() if name != "input"))
    with _C.DisableTorchFunction():
        return [each for each in operands if isinstance(each, torch.Tensor) and not each.requires_grad]


def metadata_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    """What is guarded, read without waking a subclass's or a mode's `__torch_function__`."""
    with _C.DisableTorchFunction():
        fixed = not tensor.is_nested and all(type(size) is int for size in torch.Tensor.size(tensor))
        shape = torch.Tensor.size(tensor) if fixed else None
        stride = tensor.stride() if fixed and tensor.layout is torch.strided else None
        return tensor.dtype, shape, stride, tensor.device, tensor.requires_grad, tensor.layout
