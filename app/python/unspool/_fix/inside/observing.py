"""What one call did: its results, its writes, its exception, its draws, and later its gradients."""

from __future__ import annotations

import contextlib
import dataclasses
import pickle
import random
import sys
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from unspool._verify.ambient import aside, untraced
from unspool._verify.calls.reach import Reach, fingerprint
from unspool._verify.judging.closeness import is_exact
from unspool._verify.judging.objects import Leaf, Remark
from unspool._verify.judging.outcome import Key, Outcome, Seen
from unspool._verify.judging.tensors import is_backed, plain_parts

#: The elements that are kept of one call, and of one of its tensors at the least.
_MOST_ELEMENTS, _FEWEST_ELEMENTS = 1 << 20, 1 << 10


def generators() -> list[Any]:
    numpy = sys.modules.get("numpy.random")
    states = [each.get_state() for each in (torch.default_generator, *torch.cuda.default_generators)]
    return [random.getstate(), numpy and numpy.get_state(), states]


def _draws() -> dict[str, int]:
    python, numpy, states = generators()
    found = {"Python's": python, "PyTorch's": [each.tolist() for each in states]}
    if numpy:
        found["NumPy's"] = [numpy[1].tobytes(), *numpy[2:]]
    return {f"{name} random generator": zlib.crc32(pickle.dumps(state)) for name, state in found.items()}


def _content(value: Any) -> object:
    """Compiled code may write a value back unchanged, so a tensor's version says nothing."""
    if not isinstance(value, Tensor):
        return fingerprint(value)
    parts = [each.detach() for each in plain_parts(value) if is_backed(each)]
    return [(each.shape, zlib.crc32(_bytes_of(each))) for each in parts]


def _bytes_of(tensor: Tensor) -> bytes:
    """Of a large tensor, the sums of its blocks."""
    flat = tensor.resolve_conj().resolve_neg().contiguous().reshape(-1)
    octets = flat.view(torch.uint8) if flat.stride(0) == 1 else flat.clone().as_strided((0,), (1,)).view(torch.uint8)
    whole = octets.numel() // (8 * _FEWEST_ELEMENTS) * (8 * _FEWEST_ELEMENTS)
    sums = octets[:whole].clone() if octets.storage_offset() % 8 else octets[:whole]
    table = sums.view(torch.int64).view(_FEWEST_ELEMENTS, -1).sum(1).tolist() if whole else []
    return pickle.dumps((table, bytes(octets[whole:].tolist())))


def _shrunk(key: Key, seen: Seen, most: int) -> dict[Key, Seen]:
    """A large tensor is compared by its shape, an even sample, and the means of blocks that take in every element."""
    if seen.tensor is None or seen.tensor.numel() <= most:
        return {key: seen if seen.tensor is None else dataclasses.replace(seen, tensor=seen.tensor.cpu().clone())}
    flat = seen.tensor.reshape(-1)
    step = -(-2 * flat.numel() // most) | 1
    sizes = flat if is_exact(flat) else flat.abs().nan_to_num(0, 0, 0)
    blocks = torch.nn.functional.pad(sizes, (0, -flat.numel() % step)).view(-1, step)
    means = blocks.sum(1) if is_exact(flat) else blocks.mean(1)
    role, name = key
    return {
        key: dataclasses.replace(seen, tensor=flat[::step].cpu().clone()),
        (role, f"{name}.blocks"): dataclasses.replace(seen, tensor=means.cpu()),
        (role, f"{name}.shape"): Seen(text=str(list(seen.tensor.shape)), is_optional=seen.is_optional),
    }


def kept(seen: Mapping[Key, Seen], among: int = 1) -> dict[Key, Seen]:
    """Copies, small enough to store."""
    most = max(_FEWEST_ELEMENTS, _MOST_ELEMENTS // max(among, len(seen)))
    return {name: part for key, each in seen.items() for name, part in _shrunk(key, each, most).items()}


class Observation:
    """Made as a call begins. Unless it is `thorough`, it takes only the result, the exception and the draws."""

    def __init__(self, roots: dict[str, object], thorough: bool) -> None:
        self._roots = roots if thorough else {}
        self.reach = aside(lambda: Reach(self._roots))
        self._marks: dict[str, object] = {}
        self._draws: dict[str, int] = {}

    def tensors(self) -> dict[str, Tensor]:
        return {name: each.value for name, each in self.reach.leaves.items() if isinstance(each.value, Tensor)}

    def begin(self) -> int:
        """Gives a checksum of the tensors that the call can reach, and of PyTorch's generators."""
        self._marks = aside(lambda: {name: _content(each.value) for name, each in self.reach.leaves.items()})
        self._draws = _draws()
        marks = [self._marks[name] for name in self.tensors()], self._draws["PyTorch's random generator"]
        return zlib.crc32(repr(marks).encode()) if self._roots else 0

    def end(self, result: object, error: BaseException | None) -> Outcome:
        return aside(lambda: self._outcome(result, error))

    def _outcome(self, result: object, error: BaseException | None) -> Outcome:
        reach = _Afterwards(self._roots, self.reach.names)
        changed = {
            name: each
            for name, each in reach.leaves.items()
            if name not in self._marks or self._marks[name] != _content(each.value)
        }
        gone = (name for name, each in self.reach.leaves.items() if name not in reach.leaves and not each.is_optional)
        changed.update((name, Leaf(Remark("nothing"))) for name in gone if not reach.is_cut_short)
        results = reach.take_result(result if error is None else Remark(f"raises {type(error).__name__}"))
        outcome = Outcome(unseen=reach.unseen + ["all of the many objects that it can reach"] * reach.is_cut_short)
        outcome.add_leaves("result", results, None)
        outcome.add_leaves("state", changed, None)
        made: list[tuple[Key, Tensor]] = [
            (("result", name), each.value) for name, each in results.items() if isinstance(each.value, Tensor)
        ]
        outcome.add_sharing(self.tensors().items(), made)
        outcome.seen = kept(outcome.seen)
        for name, position in _draws().items():
            if self._draws.get(name, position) != position:
                outcome.seen["state", name] = Seen(text="a draw", digest=str(position))
        return outcome

    def listen_for_gradients(self, take: Callable[[Outcome], None]) -> Callable[[], None]:
        """Each input that needs one reports the first gradient that the program's own backward gives it."""
        wanted = {id(each): (name, each) for name, each in reversed(self.tensors().items()) if each.requires_grad}
        waiting, count = {name for name, _ in wanted.values()}, len(wanted)

        def listener(name: str) -> Callable[[Tensor | None], None]:
            def note(gradient: Tensor) -> None:
                outcome = Outcome()
                outcome.add("gradient", name, gradient, None)
                take(Outcome(kept(outcome.seen, count), unseen=outcome.unseen))

            @untraced
            def listen(gradient: Tensor | None) -> None:
                if gradient is not None and name in waiting:
                    waiting.remove(name)
                    aside(lambda: note(gradient))

            return listen

        handles = []
        for name, each in wanted.values():
            with contextlib.suppress(RuntimeError):  # a view that was made without gradients has no place for a hook
                handles.append(Tensor.register_hook(each, listener(name)))  # type: ignore[no-untyped-call]

        def stop() -> None:
            for handle in handles:
                handle.remove()

        return stop


class _Afterwards(Reach):
    def _use_up(self, name: str, iterator: Any, is_optional: bool) -> None:
        """The program still needs it."""
        self.unseen.append(f"{name}, which is an iterator")
