"""All the calls of a run as one outcome, which `verify`'s judge can rule on."""

from __future__ import annotations

import dataclasses

import torch
from unspool._fix import notes
from unspool._fix.running.run import Run
from unspool._verify.comparison import Difference
from unspool._verify.judging.outcome import Outcome, Seen

Place = tuple[str, notes.CallName]
_BETWEEN = "\0"


def calls_of(run: Run) -> list[Place]:
    return [(process, call.name) for process, calls in run.by_process(notes.Call).items() for call in calls]


def title_of(place: Place) -> str:
    return f"{place[1]}{' in ' * bool(place[0])}{place[0]}"


def _as_number(seen: Seen) -> Seen:
    """So that a tensor of one element equals the number in it."""
    if seen.tensor is None or seen.tensor.numel() != 1:
        return Seen(torch.tensor(float(seen.text == "True"))) if seen.text in ("True", "False") else seen
    if seen.is_number or not seen.tensor.is_complex():
        value = seen.tensor.reshape(())
        return Seen(value if value.is_floating_point() else value.double(), is_optional=seen.is_optional)
    return seen


def outcome_of(run: Run, places: dict[Place, str], by_value: bool) -> Outcome:
    """`places` has a title for each call that is wanted. With `by_value`, a value's type and identity do not count."""
    whole = Outcome()
    parts = [
        ((process, each.name), each.outcome) for process, all in run.by_process(notes.Call).items() for each in all
    ]
    for process, gradients in run.by_process(notes.Gradient).items():
        parts += [((process, each.call), each.outcome) for each in gradients]
    for place, outcome in parts:
        if place not in places:
            continue
        lead = places[place] + _BETWEEN
        for (role, name), seen in outcome.seen.items():
            whole.seen[role, lead + name] = _as_number(seen) if by_value else seen
        whole.unseen += [lead + each for each in outcome.unseen]
        if not by_value:
            whole.sharing |= {((role, lead + name), other) for (role, name), other in outcome.sharing}
    return whole


def without(outcome: Outcome, subjects: set[str]) -> Outcome:
    """Leaves these out of every call."""
    seen = {key: each for key, each in outcome.seen.items() if subject_of(key[1]) not in subjects}
    return dataclasses.replace(outcome, seen=seen)


def subject_of(name: str) -> str:
    return name.rpartition(_BETWEEN)[2]


def described(difference: Difference) -> str:
    call, _, name = difference.subject.rpartition(_BETWEEN)
    name = name.removesuffix(".blocks")
    name = f"the gradient of {name}" if difference.role == "gradient" else "the result" if name == "result" else name
    was, now = difference.eager, difference.compiled
    if difference.mismatch == "aliasing":
        words = f"shares memory with {now}" if now else f"no longer shares memory with {was}"
    elif difference.mismatch in ("shape", "dtype", "device"):
        words = f"has the {difference.mismatch} {now}, and not {was}"
    elif name.endswith("random generator"):
        words = "ends up in another state"
    elif now.startswith("raises ") or was.startswith("raises "):
        name, words = "it", now if now.startswith("raises ") else f"no longer {was}"
    elif was == "another" or not was:
        words = "differs"
    elif difference.mismatch == "elements":
        words = f"has {now} where the original has {was}"
    else:
        words = f"is {now}, and not {was}"
    return f"in {call}, {name} {words}"
