"""Whether a run of an edited program did what the original does."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from unspool._fix import notes
from unspool._fix.proof import printed
from unspool._fix.proof.outcomes import calls_of, described, outcome_of, subject_of, title_of, without
from unspool._fix.running.run import Run
from unspool._verify.comparison import Difference, Hindered
from unspool._verify.judging.arithmetic import Arithmetic, Jitter, Repeat
from unspool._verify.judging.closeness import distance
from unspool._verify.judging.judge import Judge, first_differences
from unspool._verify.judging.outcome import Key, Outcome

#: The seed and the strength of each run that shows how much rounding there is.
_JITTERS = ((1, 1), (3, 8))
#: Two runs of the original that are further apart than this share of a tensor's size leave nothing to compare with.
_WIDEST_SPREAD = 0.02
#: Rounding explains no difference of more than this share of a tensor's size.
_WIDEST_ROUNDING = 0.25


@dataclass
class Originals:
    """Runs of the original. Each but the first is made only when it is needed."""

    eager: Run
    again: Callable[[], Run]
    compiled: Callable[[], Run]
    jittered: Callable[[tuple[int, int]], Run]


@dataclass
class Sameness:
    #: Empty if all that was compared is the same.
    difference: str = ""
    #: Which original it matches: "uncompiled" or "compiled".
    matches: str = "uncompiled"
    calls: int = 0
    has_gradients: bool = False
    has_output: bool = False
    is_rounded: bool = False
    not_compared: list[str] = field(default_factory=list)


def _share_apart(key: Key, one: Outcome, other: Outcome) -> float:
    first, second = (each.seen[key].tensor if key in each.seen else None for each in (one, other))
    if first is None or second is None or first.shape != second.shape:
        return float("inf")
    return float(distance(first, second).norm() / distance(first, first * 0).nan_to_num(0, 0).norm().clamp(min=1e-30))


def variation(one: Run, other: Run) -> tuple[set[str], str]:
    """What varies too much between two runs of the original to be compared, and in words, a result that does."""
    places = {each: title_of(each) for each in calls_of(one)}
    first, second = (outcome_of(each, places, by_value=False) for each in (one, other))
    found = first_differences(first, second).items()
    wide = {key: each for key, each in found if _share_apart(key, first, second) > _WIDEST_SPREAD}
    results = (each for key, each in wide.items() if key[0] == "result" and _is_tensor(first, key))
    return {subject_of(key[1]) for key in wide}, next(map(described, results), "")


def _is_tensor(outcome: Outcome, key: Key) -> bool:
    return key in outcome.seen and outcome.seen[key].tensor is not None and not outcome.seen[key].is_number


class _Comparison:
    def __init__(self, run: Run, originals: Originals, by_value: bool) -> None:
        self._run, self._originals, self._by_value = run, originals, by_value
        self._places = {each: title_of(each) for each in calls_of(originals.eager)}
        self._varying: set[str] = set()
        self.result = Sameness(calls=len(self._places), has_gradients=bool(originals.eager.all(notes.Gradient)))

    def _outcome(self, run: Run) -> Outcome:
        return without(outcome_of(run, self._places, self._by_value), self._varying)

    def other_calls(self) -> str:
        eager, made = self._originals.eager, calls_of(self._run)
        if missing := self._places.keys() - set(made):
            return f"it no longer makes {min(title_of(each) for each in missing)}"
        extra = [each for each in made if each not in self._places and each[1].anchor in eager.anchors]
        is_whole = not eager.failed and not eager.all(notes.Export)
        return f"it makes {title_of(extra[0])}, and the original does not" if extra and is_whole else ""

    def other_values(self) -> str:
        eager, ours = self._outcome(self._originals.eager), self._outcome(self._run)
        self.result.not_compared = sorted({subject_of(each) for each in eager.unseen + ours.unseen})
        if not first_differences(eager, ours):
            return ""
        self._varying = variation(self._originals.eager, self._originals.again())[0]
        self.result.not_compared += [f"{each}, which varies from run to run" for each in sorted(self._varying)]
        eager, ours = self._outcome(self._originals.eager), self._outcome(self._run)
        if not (faults := self._faults(eager, ours)):
            return ""
        compiled = self._originals.compiled()
        if not compiled.failed and not first_differences(self._outcome(compiled), ours):
            self.result.matches = "compiled"
            return ""
        return described(faults[0])

    def _faults(self, eager: Outcome, ours: Outcome) -> list[Difference]:
        doubts = first_differences(eager, ours)
        plain = [each for each in doubts.values() if each.mismatch != "elements"]
        is_far = any(key[0] == "result" and _share_apart(key, eager, ours) > _WIDEST_ROUNDING for key in doubts)
        if plain or not doubts:
            return plain
        runs = [self._originals.again]
        runs += [] if is_far else [functools.partial(self._originals.jittered, each) for each in _JITTERS]

        def rerun(arithmetic: Arithmetic) -> Outcome:
            if isinstance(arithmetic, Repeat):
                return eager
            if not isinstance(arithmetic, Jitter) or not runs or (run := runs.pop(0)()).failed:
                raise Hindered("eager_raised")
            return self._outcome(run)

        ruling = Judge(eager, rerun).rule(ours)
        self.result.is_rounded = True
        return ruling.faults

    def other_output(self) -> str:
        eager = self._originals.eager
        if eager.all(notes.Export) and any(each.fault for each in self._originals.compiled().all(notes.Export)):
            return ""  # what a wrong export printed is no standard
        is_job = len(eager.by_process(notes.Call)) > 1

        def lines(run: Run, verb: str) -> list[str]:
            found = run.printed if verb == "print" else [each.line for each in run.all(notes.Logged)]
            return sorted(found) if is_job else found

        def compare(verb: str, others: list[Run]) -> tuple[str | None, str | None] | None:
            wanted, got = lines(eager, verb), lines(self._run, verb)
            self.result.has_output |= bool(wanted)
            return printed.first_difference(wanted, got, [lines(each, verb) for each in others], eager.failed)

        for verb in ("print", "log"):
            if compare(verb, []) is None:
                continue
            compiled = self._originals.compiled()
            others = [self._originals.again(), *[compiled] * (not compiled.failed)]
            others += [self._originals.jittered(each) for each in _JITTERS] if self.result.is_rounded else []
            if (pair := compare(verb, others)) is None:
                continue
            is_as_compiled = printed.first_difference(lines(compiled, verb), lines(self._run, verb), [], False) is None
            if is_as_compiled and not compiled.failed:
                self.result.matches = "compiled"
                continue
            was, now = (each and repr(each.strip()[:60]) for each in pair)
            if was is None or now is None:
                return f"it also {verb}s {now}" if was is None else f"it no longer {verb}s {was}"
            return f"it {verb}s {now}, and not {was}"
        return ""


def _other_exports(run: Run, original: Run) -> str:
    declared = {each.name: each.dynamic_sizes for each in original.all(notes.Export)}
    for each in run.all(notes.Export):
        if each.dynamic_sizes < declared.get(each.name, 0):
            return "it gives up a size that was declared dynamic"
        if each.fault:
            return each.fault
        if each.succeeded and not each.compared:
            return "the exported program could not be compared with its module"
    return ""


def sameness(run: Run, originals: Originals, by_value: bool) -> Sameness:
    """With `by_value`, a tensor may stand for a number, and a copy for a view: an unsafe change says so itself."""
    comparison = _Comparison(run, originals, by_value)
    comparison.result.difference = (
        _other_exports(run, originals.eager)
        or comparison.other_calls()
        or comparison.other_values()
        or comparison.other_output()
    )
    return comparison.result
