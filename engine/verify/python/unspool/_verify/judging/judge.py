"""Tells a fault from rounding. Each test is dearer than the last, and is made only for what the last left open."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from unspool._verify.comparison import Comparison, Difference, Hindered, Hindrance, Mismatch, left_out
from unspool._verify.judging.arithmetic import Arithmetic, Jitter, Reference, Repeat
from unspool._verify.judging.closeness import Spread, Tolerance, distance, is_exact
from unspool._verify.judging.outcome import Key, Outcome, Seen
from unspool._verify.judging.tensors import dtype_name, same_bits
from unspool._verify.judging.ties import Following

#: Runs eager again from the same state, computing in the given way. It raises `Hindered` if it cannot.
Rerun = Callable[[Arithmetic], Outcome]

#: How many times further from the reference than an innocent run a compiled one may be.
_SLACK = 4
#: The seed and the strength of each run with jitter.
_JITTERS = ((1, 1), (1, -1), (2, 3), (2, -3), (3, 8), (3, -8), (4, 16), (4, -16))
_ROLES = ("result", "write", "state", "gradient")
_MOST_NAMED = 4


@dataclass
class Ruling:
    """With nothing in it, all was compared and agrees."""

    #: Worst first.
    faults: list[Difference] = field(default_factory=list)
    #: What was not compared, by its name, and why.
    left_out: dict[str, Hindered] = field(default_factory=dict)
    #: If rounding explains a difference: the coarsest dtype that eager computes in.
    rounding: str = ""
    #: The operator that chose other indices, which point to tied values.
    tie: str = ""
    #: Which is nearer to the float64 reference: "eager", "compiled", or empty if that is not known.
    closer: str = ""

    def notes(self) -> list[Comparison]:
        """All but the faults."""
        parts: defaultdict[tuple[Hindrance, str], list[str]] = defaultdict(list)
        for part, why in self.left_out.items():
            parts[why.hindrance, why.detail].append(part)
        notes = [left_out(_listed(each), Hindered(*why)) for why, each in parts.items()][:_MOST_NAMED]
        if self.tie:
            notes.append(Comparison("tie", detail=self.tie))
        elif self.rounding:
            notes.append(Comparison("rounding", difference=Difference(dtype=self.rounding), closer=self.closer))
        return notes


def _listed(names: list[str]) -> str:
    shown = names if len(names) <= _MOST_NAMED else [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _name(key: Key) -> str:
    return f"the gradient of {key[1]}" if key[0] == "gradient" else key[1]


def _pair(key: Key, eager: Outcome, other: Outcome) -> tuple[Seen | None, Seen | None]:
    """A gradient that is missing is zero."""
    first, second = (each.seen.get(key, eager.before.get(key)) for each in (eager, other))
    present = first or second
    if key[0] == "gradient" and present is not None and present.tensor is not None:
        zero = Seen(present.tensor.new_zeros(()).expand_as(present.tensor), dtype=present.dtype)
        zero.placement = present.placement
        return first or zero, second or zero
    return first, second


def _describe(seen: Seen | None, key: Key) -> str:
    if seen is None:
        return "nothing new" if key[0] == "state" else "nothing"
    return seen.text[:80] if seen.text or seen.tensor is None else "a tensor"


def _tolerance(seen: Seen, before: Seen | None) -> Tolerance:
    assert seen.tensor is not None
    return Tolerance(seen.tensor, None if before is None or seen.is_number else before.tensor)


def _first_look(key: Key, eager: Outcome, other: Outcome) -> Difference | None:
    one, two = _pair(key, eager, other)
    differs = functools.partial(Difference, key[0], subject=key[1])
    is_optional = any(each is not None and each.is_optional for each in (one, two))
    if one is None or two is None or one.tensor is None or two.tensor is None or one.is_number != two.is_number:
        marks = [None if each is None else (each.text, each.digest, each.tensor is None) for each in (one, two)]
        if is_optional or marks[0] == marks[1]:
            return None
        mismatch: Mismatch = "presence" if one is None or two is None else "value"
        texts = _describe(one, key), _describe(two, key)
        return differs(mismatch=mismatch, eager="another" if texts[0] == texts[1] else texts[0], compiled=texts[1])
    first, second = one.tensor, two.tensor
    if one.placement != two.placement:
        return differs(mismatch="unknown")
    if first.shape != second.shape:
        return differs(mismatch="shape", eager=str(list(first.shape)), compiled=str(list(second.shape)))
    if one.dtype != two.dtype and not is_optional:
        return differs(mismatch="dtype", eager=one.dtype, compiled=two.dtype)
    if first.device != second.device and not is_optional:
        return differs(mismatch="device", eager=str(first.device), compiled=str(second.device))
    if same_bits(first, second) or _tolerance(one, eager.before.get(key)).admits(second.to(first.device)):
        return None
    return differs(mismatch="elements", dtype=one.dtype, elements=first.numel())


def first_differences(eager: Outcome, other: Outcome) -> dict[Key, Difference]:
    """All that is not plainly the same."""
    found = {}
    unseen = tuple(name + each for name in unseen_in(eager, other) for each in ".[")
    for key in [*eager.seen, *(key for key in other.seen if key not in eager.seen)]:
        if f"{key[1]}.".startswith(unseen):
            continue
        if key[0] == "gradient" and (eager.backward_failure or other.backward_failure):
            continue
        if (difference := _first_look(key, eager, other)) is not None:
            found[key] = difference
    for key, name in sorted(eager.sharing ^ other.sharing):
        if key in eager.seen and key in other.seen:
            with_eager, with_other = (name, "") if (key, name) in eager.sharing else ("", name)
            found["unknown", key[1]] = Difference(key[0], "aliasing", key[1], with_eager, with_other)
    if other.backward_failure and not eager.backward_failure:
        found["unknown", ""] = Difference("gradient", "failure", "the backward", compiled=other.backward_failure)
    return found


def unseen_in(eager: Outcome, other: Outcome) -> dict[str, Hindered]:
    found = {each.partition(", which")[0]: Hindered("unseen_value", each) for each in eager.unseen + other.unseen}
    if eager.backward_failure:
        found["the gradients"] = Hindered("no_gradients", eager.backward_failure)
    return found


def _index_text(position: int, shape: torch.Size) -> str:
    return (
        str([int(each) for each in torch.unravel_index(torch.tensor(position, device="cpu"), shape)]) if shape else "[]"
    )


def _number_texts(first: Tensor, second: Tensor) -> tuple[str, str]:
    """With enough digits to tell them apart."""
    numbers = first.item(), second.item()
    if is_exact(first):
        return str(numbers[0]), str(numbers[1])
    digits = next((each for each in range(5, 17) if f"{numbers[0]:.{each - 1}g}" != f"{numbers[1]:.{each - 1}g}"), 17)
    one, other = (f"{each:.{digits}g}".replace("nan", "NaN") for each in numbers)
    return one, other


class Judge:
    """Rules on any run that should give what eager gives: a compiled call, an exported model, an edited program."""

    def __init__(self, eager: Outcome, rerun: Rerun) -> None:
        self._eager = eager
        self._rerun = rerun

    def rule(self, compiled: Outcome) -> Ruling:
        """It raises `Hindered` if a difference needs explaining, and there is no memory or time for that."""
        doubts = first_differences(self._eager, compiled)
        ruling = Ruling(left_out=unseen_in(self._eager, compiled))
        for key in [key for key, each in doubts.items() if each.mismatch == "unknown"]:
            ruling.left_out[_name(key)] = Hindered("unseen_value", "a tensor that is spread over the ranks another way")
            del doubts[key]
        for key in [key for key in doubts if key in self._unrepeatable]:
            ruling.left_out[_name(key)] = Hindered("unrepeatable", "it")
            del doubts[key]
        refuted = self._follow_ties(doubts, compiled, ruling)
        numeric = [key for key, each in doubts.items() if each.mismatch in ("elements", "shape", "presence", "value")]
        measured = [key for key in numeric if doubts[key].mismatch == "elements"]
        numeric = [key for key in numeric if key not in refuted]
        spreads: defaultdict[Key, Spread] = defaultdict(Spread)

        def explain_by(innocent: Outcome) -> None:
            for key in list(numeric):
                if self._explains(key, innocent, compiled if key in measured else None, spreads[key]):
                    numeric.remove(key)
                    del doubts[key]
                    ruling.rounding = self._coarsest_dtype
                    if tie := tie_so_far or innocent.tie:
                        ruling.left_out[_name(key)] = Hindered("tie", tie)
                    elif key not in measured and _first_look(key, innocent, compiled) is not None:
                        ruling.left_out[_name(key)] = Hindered("unrepeatable", "it, if they round differently")

        tie_so_far = ""
        if numeric and measured:
            explain_by(self._eager)
        for seed, strength in _JITTERS:
            if numeric and (innocent := self._innocent(Jitter(seed, strength))) is not None:
                explain_by(innocent)
                tie_so_far = tie_so_far or innocent.tie
        if ruling.rounding and not doubts:
            ruling.closer = self._closer(measured, compiled)
        for key in doubts.keys() & measured:
            self._find_worst(key, doubts[key], compiled, spreads[key])
        ruling.faults = sorted(doubts.values(), key=lambda each: (_ROLES.index(each.role), not each.first_nan))
        return ruling

    def _innocent(self, arithmetic: Arithmetic) -> Outcome | None:
        """None if rounding another way makes the program raise."""
        try:
            return self._rerun(arithmetic)
        except Hindered as hindered:
            if hindered.hindrance != "eager_raised":
                raise
        return None

    @functools.cached_property
    def _repeated(self) -> tuple[set[Key], set[torch.dtype]]:
        again = self._rerun(Repeat())
        keys = self._eager.seen.keys() | again.seen.keys()
        return {key for key in keys if not self._repeats(key, again)}, again.dtypes

    @property
    def _unrepeatable(self) -> set[Key]:
        return self._repeated[0]

    @property
    def _coarsest_dtype(self) -> str:
        floats = [each for each in self._repeated[1] if each.is_floating_point]
        return dtype_name(max(floats, key=lambda each: torch.finfo(each).eps, default=torch.float32))

    def _repeats(self, key: Key, again: Outcome) -> bool:
        """Threads add some things up in a new order each time, which is not what this is about."""
        first, second = _pair(key, self._eager, again)
        if first is not None and second is not None and first.digest != second.digest:
            return False
        difference = _first_look(key, self._eager, again)
        if difference is None or difference.mismatch != "elements":
            return difference is None
        assert first is not None and first.tensor is not None and second is not None and second.tensor is not None
        if first.tensor.device.type == "cpu":
            return False
        size = float(first.tensor.abs().double().nan_to_num(0, 0).max())
        return key[0] == "gradient" or float(distance(first.tensor, second.tensor).max()) <= size / 10

    def _follow_ties(self, doubts: dict[Key, Difference], compiled: Outcome, ruling: Ruling) -> set[object]:
        """Settles what other choices among tied values explain. Gives the indices that point to other values."""
        pairs = {key: self._tensors(key, compiled) for key, each in doubts.items() if each.mismatch == "elements"}
        choices = {key: pair for key, pair in pairs.items() if is_exact(pair[0]) and pair[0].dtype != torch.bool}
        followed = self._innocent(Following(choices)) if choices else None
        if followed is None:
            return set()
        followed.before, ruling.tie = self._eager.before, followed.tie
        for key in pairs if followed.tie else ():
            if _first_look(key, followed, compiled) is None:
                del doubts[key]
        return followed.refuted

    @functools.cached_property
    def _reference(self) -> Outcome | None:
        return self._innocent(Reference())

    @functools.cached_property
    def _gradient_floor(self) -> float:
        """A gradient that is zero in exact arithmetic is all rounding, on the scale of the others."""
        seen = self._eager.seen.items()
        scales = [
            _tolerance(each, None).scale for key, each in seen if key[0] == "gradient" and each.tensor is not None
        ]
        return torch.finfo(torch.float32).eps * sorted(scales)[len(scales) // 2] if scales else 0

    def _tensors(self, key: Key, other: Outcome) -> tuple[Tensor, Tensor]:
        one, two = _pair(key, self._eager, other)
        assert one is not None and one.tensor is not None and two is not None and two.tensor is not None
        return one.tensor, two.tensor.to(one.tensor.device)

    def _values(self, key: Key, outcome: Outcome, like: Tensor) -> Tensor | None:
        seen = _pair(key, self._eager, outcome)[1]
        if seen is None:
            return like.reshape(-1) if key not in self._eager.seen and key[0] == "gradient" else None
        if seen.tensor is None or seen.tensor.shape != like.shape:
            return None
        return seen.tensor.to(like.device).reshape(-1)

    def _exact(self, key: Key, eager: Tensor) -> Tensor:
        exact = None if is_exact(eager) or self._reference is None else self._values(key, self._reference, eager)
        flat = eager.reshape(-1)
        return flat if exact is None else torch.where(exact.isfinite(), exact, flat.to(exact.dtype))

    def _excess(self, key: Key, compiled: Outcome) -> Tensor:
        """How much further than is tolerated each compiled element is from the reference."""
        eager, other = self._tensors(key, compiled)
        values = other.reshape(-1)
        nearest = torch.minimum(distance(values, self._exact(key, eager)), distance(values, eager.reshape(-1)))
        seen = _pair(key, self._eager, compiled)[0]
        assert seen is not None
        floor = self._gradient_floor if key[0] == "gradient" else 0
        return (nearest - _tolerance(seen, self._eager.before.get(key)).allowed() - floor).clamp_(min=0)

    def _explains(self, key: Key, innocent: Outcome, compiled: Outcome | None, spread: Spread) -> bool:
        """`compiled` is given if it differs in its elements."""
        if compiled is None:
            # A shape, a length or a truth may hang on a threshold too.
            return _first_look(key, self._eager, innocent) is not None
        eager = self._tensors(key, compiled)[0]
        values = self._values(key, innocent, eager)
        if values is None:
            return False
        spread.include(distance(values, self._exact(key, eager)))
        return spread.covers(self._excess(key, compiled), _SLACK, by_count=is_exact(eager))

    def _closer(self, keys: list[Key], compiled: Outcome) -> str:
        lead = 0
        for key in keys:
            eager, other = self._tensors(key, compiled)
            exact = self._exact(key, eager)
            ours, theirs = (float(distance(each.reshape(-1), exact).sum()) for each in (other, eager))
            # Where no operator has a float64 kernel, eager is its own reference, which says nothing.
            lead += (ours < theirs) - (ours > theirs) if theirs else 0
        return "compiled" if lead > 0 else "eager" if lead < 0 else ""

    def _find_worst(self, key: Key, found: Difference, compiled: Outcome, spread: Spread) -> None:
        eager, other = self._tensors(key, compiled)
        excess, values = self._excess(key, compiled), other.reshape(-1)
        beyond = 0 if is_exact(eager) else int((excess > _SLACK * spread.largest).sum())
        found.wrong = beyond or int(excess.count_nonzero())
        worst = int(excess.argmax())
        found.index = _index_text(worst, eager.shape)
        found.eager, found.compiled = _number_texts(eager.reshape(-1)[worst], values[worst])
        new_nans = values.isnan() & ~eager.reshape(-1).isnan()
        if new_nans.any():
            found.first_nan = _index_text(int(new_nans.byte().argmax()), eager.shape)
