"""Other ways to compute an eager run, which show how much of its result is rounding."""

from __future__ import annotations

import contextlib
import functools
import math
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode, _push_mode
from torch.utils._pytree import tree_map, tree_map_only
from unspool._verify.comparison import Hindered, is_out_of_memory
from unspool._verify.judging.tensors import Layout, is_plain, is_subclass, tensors_in

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

WIDE = {
    torch.float16: torch.float64,
    torch.bfloat16: torch.float64,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}
_CHOICES = frozenset("topk sort argsort argmax argmin max min kthvalue median nanmedian mode".split())
_TRACING_MODES = (torch._C._TorchDispatchModeKey.FAKE, torch._C._TorchDispatchModeKey.PROXY)
_PRODUCTS = frozenset("mm bmm addmm baddbmm addbmm matmul linear einsum tensordot".split())


def name_of(operator: Any) -> str:
    """Without its namespace and overload."""
    return str(operator.__name__).partition(".")[0]


def written_by(operator: Any, args: Arguments, kwargs: Keywords) -> Iterator[Tensor]:
    """Batch normalisation writes to its statistics without saying so."""
    for index, each in enumerate(operator._schema.arguments if hasattr(operator, "_schema") else ()):
        if (each.alias_info is not None and each.alias_info.is_write) or each.name in ("running_mean", "running_var"):
            yield from tensors_in(args[index] if index < len(args) else kwargs.get(each.name))


def arguments_of(operator: Any, args: Arguments, kwargs: Keywords) -> Keywords:
    """All by name, with the defaults."""
    given = {each.name: each.default_value for each in operator._schema.arguments}
    given.update(zip(list(given), args, strict=False), **kwargs)
    return given


def is_choice(operator: Any, args: Arguments, kwargs: Keywords) -> bool:
    """Whether it may give indices that it chooses by the values of its one input."""
    is_named = name_of(operator) in _CHOICES and operator.namespace == "aten"
    return is_named and len(list(tensors_in((args, kwargs)))) == 1 and is_plain(args[0]) and args[0].numel() > 0


@functools.cache
def _admit(kind: type, operator: Any) -> None:
    """In an older PyTorch, a higher-order operator raises under a mode that it has not been told of."""
    operator.py_impl(kind)(lambda mode, *args, **kwargs: mode.__torch_dispatch__(operator, (), args, kwargs))


class OperatorMode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Sees each operator on plain tensors. A subclass, such as DTensor, first turns its own into those."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        if not hasattr(TorchDispatchMode, "supports_higher_order_operators"):
            for each in list(torch._ops._higher_order_ops.values()):
                _admit(type(self), each)  # type: ignore[arg-type]

    def __init_subclass__(cls) -> None:
        """It is here only to have a type."""
        super().__init_subclass__()  # type: ignore[no-untyped-call]

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Eager `torch.cond` and `flex_attention` use Dynamo, which would otherwise give them up for good."""
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Arguments = (), kwargs: Keywords | None = None) -> Any:
        kwargs = kwargs or {}
        subclasses = [each for each in tensors_in((args, kwargs)) if is_subclass(each)]
        # DTensor works out shapes on fake tensors, and a backward may be compiled when it is first run.
        is_tracing = any(torch._C._get_dispatch_mode(each) is not None for each in _TRACING_MODES)
        if is_tracing or any(isinstance(each, FakeTensor) for each in subclasses):
            return func(*args, **kwargs)
        if subclasses and hasattr(func, "_schema"):
            return NotImplemented
        if not hasattr(func, "_schema") and name_of(func).startswith(("auto_functionalized", "with_effects")):
            # These wrap one operator, which a mode would not see.
            _push_mode(self)
            try:
                return func.py_kernels[torch._C.DispatchKey.CompositeExplicitAutograd](*args, **kwargs)
            finally:
                _pop_mode()
        return self.dispatch(func, args, kwargs)

    def dispatch(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        raise NotImplementedError


class Arithmetic(OperatorMode):
    """How a run computes, inside `with`. This one does as eager does. None lets a run communicate."""

    def __init__(self) -> None:
        super().__init__()
        #: Of all that was computed.
        self.dtypes: set[torch.dtype] = set()
        #: The first operator whose choice went another way than in eager.
        self.tie = ""
        #: The names of values that are indices, and point to what is not tied.
        self.refuted: set[object] = set()

    def dispatch(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        if "c10d" in operator.namespace:
            raise Hindered("distributed", name_of(operator))
        result = self.run(operator, args, kwargs)
        self.dtypes.update(each.dtype for each in tensors_in(result))
        return result

    def run(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        return operator(*args, **kwargs)

    def read(self, tensor: Tensor) -> Tensor:
        """What this run has computed for a tensor."""
        return tensor


def _may_use_tf32(operator: Any, device: torch.device) -> bool:
    """Whether PyTorch's settings let a kernel for it cut its float32 inputs to 10 bits."""
    name = name_of(operator)
    is_convolution = name.startswith(("conv", "_conv", "cudnn_", "_cudnn_"))
    if not (is_convolution or name in _PRODUCTS or "attention" in name):
        return False
    try:
        if is_convolution:
            return device.type == "cuda" and bool(torch.backends.cudnn.allow_tf32)
        return torch.get_float32_matmul_precision() != "highest"
    except RuntimeError:  # the newer settings have been used, and only to lower the precision does anybody do that
        return True


def _is_random(operator: Any, args: Arguments, kwargs: Keywords) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(operator, "tags", ()):
        return False
    return bool(arguments_of(operator, args, kwargs).get("dropout_p", 1))


def _is_uninitialised(operator: Any) -> bool:
    return "empty" in name_of(operator)


class Repeat(Arithmetic):
    """As eager, but memory that nothing has written to holds something else than it did."""

    def run(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        result = operator(*args, **kwargs)
        if _is_uninitialised(operator) and isinstance(result, Tensor) and is_plain(result):
            with contextlib.suppress(RuntimeError):
                result.fill_(113)
        return result


class _Twice(Arithmetic):
    """Runs each operator in float64 too. The program gets the types that it expects, and makes its own choices."""

    def widened(self, tensor: Tensor) -> Tensor:
        return tensor.to(WIDE[tensor.dtype])

    def settle(self, tensor: Tensor, wide: Tensor | None, terms: float) -> None:
        """`wide` is None if there is no kernel for it. `terms` is how many inputs an element may be the sum of."""
        raise NotImplementedError

    def settle_draw(self, tensor: Tensor) -> None:
        """The same for what is not a function of the operator's inputs."""

    def run(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        # In inference mode a cast arrives as `to`, which is declared a view since it may give its input back.
        is_view = getattr(operator, "is_view", False) and name_of(operator) != "to"
        if is_view or torch.Tag.inplace_view in getattr(operator, "tags", ()):
            return operator(*args, **kwargs)
        inputs = [each for each in tensors_in((args, kwargs)) if each.is_floating_point() or each.is_complex()]
        written = list(written_by(operator, args, kwargs))
        is_computed = not (_is_random(operator, args, kwargs) or _is_uninitialised(operator))
        wide = self._run_wide(operator, args, kwargs, written) if inputs and is_computed else None
        result = operator(*args, **kwargs)
        outputs = [*tensors_in(result), *written]
        largest = max((each.numel() for each in inputs), default=0)
        pairs = zip(outputs, wide if wide and len(wide) == len(outputs) else [None] * len(outputs), strict=True)
        for tensor, exact in {id(each): (each, exact) for each, exact in pairs}.values():
            if not (is_plain(tensor) and (tensor.dtype in WIDE or tensor.dtype == torch.float64) and tensor.numel()):
                continue
            if inputs and is_computed:
                fits = exact is not None and exact.shape == tensor.shape
                self.settle(tensor, exact if fits else None, largest / tensor.numel())
            else:
                self.settle_draw(tensor)
        return result

    def _run_wide(self, operator: Any, args: Arguments, kwargs: Keywords, written: list[Tensor]) -> list[Tensor] | None:
        if operator.namespace != "aten" or not all(map(is_plain, tensors_in((args, kwargs)))):
            return None
        copies: dict[int, Tensor] = {}

        def widen(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return WIDE.get(value, value) if isinstance(value, torch.dtype) else value
            if id(value) not in copies:
                wide = self.widened(value) if value.dtype in WIDE else value
                copies[id(value)] = wide.clone() if any(value is each for each in written) else wide
            return copies[id(value)]

        try:
            result = operator(*tree_map(widen, args), **tree_map(widen, kwargs))
        except Exception as error:
            if is_out_of_memory(error):
                raise
            return None
        return [*tensors_in(result), *(copies[id(each)] for each in written)]


class Reference(_Twice):
    """Keeps a float64 shadow of each storage that the run writes, and computes each shadow from the others."""

    def __init__(self) -> None:
        super().__init__()
        #: Beside each shadow is what the storage held when that was written. A kernel may have written it since.
        self._shadows: weakref.WeakKeyDictionary[UntypedStorage, tuple[Tensor, Tensor]] = weakref.WeakKeyDictionary()

    def _shadow(self, tensor: Tensor) -> list[Tensor] | None:
        if not is_plain(tensor) or tensor.is_conj() or tensor.is_neg():
            return None
        storage = tensor.untyped_storage()
        pair = self._shadows.get(storage)
        if pair is None or pair[1].dtype != tensor.dtype or pair[1].nbytes != storage.nbytes():
            return None
        return [each.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()) for each in pair]

    def widened(self, tensor: Tensor) -> Tensor:
        if (pair := self._shadow(tensor)) is None:
            return super().widened(tensor)
        shadow, was = pair
        return shadow if torch.equal(was, tensor) else torch.where(was == tensor, shadow, tensor)

    def read(self, tensor: Tensor) -> Tensor:
        return tensor if self._shadow(tensor) is None else self.widened(tensor).clone()

    def settle(self, tensor: Tensor, wide: Tensor | None, terms: float) -> None:
        if wide is None:
            return self.settle_draw(tensor)
        if tensor.dtype in WIDE and self._shadow(tensor) is None:
            storage = tensor.untyped_storage()
            whole = Layout(tensor.dtype, (storage.nbytes() // tensor.element_size(),), (1,), 0).over(storage)
            self._shadows[storage] = whole.to(WIDE[tensor.dtype]), whole.clone()
        self._write(tensor, wide)

    def settle_draw(self, tensor: Tensor) -> None:
        self._write(tensor, tensor)

    def _write(self, tensor: Tensor, values: Tensor) -> None:
        if (pair := self._shadow(tensor)) is not None:
            with contextlib.suppress(RuntimeError):  # its elements overlap
                pair[0].copy_(values)
                pair[1].copy_(tensor)
                return
        self._shadows.pop(tensor.untyped_storage(), None)


class Jitter(_Twice):
    """Rounds each inexact result some other way, and breaks ties at random. What is exact stays so.

    Two runs with one seed and strengths of opposite sign push each value both ways.
    """

    def __init__(self, seed: int, strength: float) -> None:
        super().__init__()
        self._seed = seed
        self._strength = strength
        self._generators: dict[torch.device, torch.Generator] = {}

    def _noise(self, like: Tensor) -> Tensor:
        if like.device not in self._generators:
            self._generators[like.device] = torch.Generator(like.device).manual_seed(self._seed)
        even = torch.rand(like.shape, generator=self._generators[like.device], device=like.device, dtype=torch.float64)
        # A few units in the last place of a 16-bit number would drown any fault.
        strength = self._strength if like.element_size() > 2 else math.copysign(1, self._strength)
        return even.mul_(4).sub_(2).mul_(strength)

    def run(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        if is_choice(operator, args, kwargs):
            return self._choose(operator, args, kwargs)
        first = next(tensors_in(args), None)
        if first is not None and _may_use_tf32(operator, first.device):
            args = tree_map_only(Tensor, self._as_tf32, args)
        return super().run(operator, args, kwargs)

    def _as_tf32(self, tensor: Tensor) -> Tensor:
        """Kernels round to it, or cut the bits off."""
        if tensor.dtype != torch.float32 or not is_plain(tensor):
            return tensor
        half = 0x1000 if self._strength > 0 else 0
        return ((tensor.view(torch.int32) + half) & ~0x1FFF).view(torch.float32).where(tensor.isfinite(), tensor)

    def _choose(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        scores = args[0]
        step: Tensor | float
        plain = operator(*args, **kwargs)
        if scores.is_floating_point():
            limits = torch.finfo(scores.dtype)
            step = scores.double().abs().clamp(limits.tiny, limits.max) * limits.eps
        elif name_of(operator) in ("topk", "sort", "argsort") and not kwargs.get("stable"):
            step = 0.2 / abs(self._strength)
        else:
            return plain
        if not isinstance(plain, tuple) and not name_of(operator).startswith("arg"):
            return plain
        moved = operator(scores.double() + self._noise(scores) * step, *args[1:], **kwargs)
        indices, plain_indices = (each[1] if isinstance(each, tuple) else each for each in (moved, plain))
        if not torch.equal(indices, plain_indices):
            self.tie = self.tie or name_of(operator)
        return (plain[0], indices) if isinstance(plain, tuple) else indices

    def settle(self, tensor: Tensor, wide: Tensor | None, terms: float) -> None:
        limits = torch.finfo(tensor.dtype)
        unit = tensor.abs().double() * (limits.eps / 2)
        if wide is None or tensor.dtype not in WIDE:
            size = unit if tensor.is_complex() else unit * (tensor != tensor.round())
        else:
            # A term that a huge one absorbs, as an attention mask absorbs a score, is absorbed in any order.
            error = (tensor - wide).abs()
            size = torch.where(error * 32 > unit, torch.maximum(error, unit), 0)
        # A long sum may be added up in any order, though in float32 at the least.
        order = (math.sqrt(terms) + terms / 256) / 4 * min(1, torch.finfo(torch.float32).eps / limits.eps)
        change = (self._noise(tensor) * size * max(1, order)).nan_to_num(0, 0, 0)
        moved = (tensor + change).to(tensor.dtype)
        with contextlib.suppress(RuntimeError):  # its elements overlap
            tensor.copy_(torch.where(moved.isfinite() & (change != 0), moved, tensor))
