"""Tries changes round after round, since one break hides the next, and then drops those that are not needed."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from unspool._fix.candidates import changes_for
from unspool._fix.candidates.site import Site, savings_of, sites_of
from unspool._fix.proof.prover import Prover, Verdict
from unspool._fix.text.edits import Change, Reach, Version
from unspool._fix.text.patches import shown_path

#: A change that gains nothing by itself may uncover the next obstacle. So many may follow each other before one gains.
_LONGEST_CHAIN = 3
#: A program that fails gains nothing until its last obstacle is gone.
_LONGEST_FAILING_CHAIN = 16
#: For one finding in one round.
_MOST_TRIALS = 32
_MOST_ROUNDS = 64

Identity = tuple[str, ...]


@dataclass(frozen=True)
class Attempt:
    """A change that was tried in vain."""

    site: Identity
    change: Change
    objection: str


class Search:
    """`best` is always a version that has been proved, so the search may be cut off at any time."""

    def __init__(
        self, prover: Prover, start: Version, allows: Callable[[Change], bool], say: Callable[[str], None]
    ) -> None:
        self._prover, self._allows, self._say = prover, allows, say
        self.best = start
        self._kept = len(start.changes)
        self.attempts: list[Attempt] = []
        self._spent: set[tuple[Identity, Reach]] = set()
        self._trials_left = 0

    def sites(self, version: Version) -> list[Site]:
        run = self._prover.run(version)
        return sites_of(version, run) + savings_of(version, run)

    def improve(self, furthest: Reach = Reach.STOPGAP) -> None:
        for _ in range(_MOST_ROUNDS):
            if (better := next(self._improvements(furthest), None)) is None:
                return
            self.best = better.version

    def _improvements(self, furthest: Reach) -> Iterator[Verdict]:
        """A finding that nothing helped is tried once more in the end, when other changes may have cleared its way."""
        for is_second_try in (False, True):
            for reach in (each for each in Reach if each <= furthest):
                for site in self.sites(self.best):
                    is_cleared = any(each.reach == Reach.REMOVES for each in self.best.changes)
                    if ((site.identity, reach) in self._spent) != is_second_try or (is_second_try and not is_cleared):
                        continue
                    self._trials_left = _MOST_TRIALS
                    if (found := self._best_for(self.best, site, reach, site.finding.id)) is not None:
                        yield found
                    self._spent.add((site.identity, reach))

    def _best_for(self, version: Version, site: Site, reach: Reach, finding: str, depth: int = 0) -> Verdict | None:
        """The best change for a finding, or else the first chain of changes that ends in a gain."""
        wanted = (each for each in changes_for(site) if each.reach == reach or (depth and each.reach < reach))
        gains, stones = [], []
        for change in filter(self._allows, wanted):
            if self._trials_left <= 0:
                break
            self._trials_left -= 1
            self._say(f"{site.place}: {change.short_title}")
            verdict = self._prover.judge(version.then(dataclasses.replace(change, finding=finding)), self.best)
            left = self.sites(verdict.version)
            if not verdict.objection:
                gains.append(verdict)
                is_local = change.kind != "setting" or not left  # a setting bears on every finding
                if is_local and len(left) < len(self.sites(version)) and not self._uncovered(version, verdict):
                    break  # the finding is gone, and the candidates come best first
                continue
            # Leaving a function outside moves the break to its caller, and that could go on up to the top.
            uncovered = [] if verdict.is_wrong or change.name == "disable" else self._uncovered(version, verdict)
            is_gone = all(each.identity != site.identity for each in left)
            if uncovered and is_gone:
                stones.append((verdict, uncovered[0]))
            if not depth:
                moved = f"the {uncovered[0].noun} moves to {uncovered[0].place}" if uncovered and is_gone else ""
                reasons = [moved] if moved and verdict.tally.failed else filter(None, [moved, verdict.objection])
                self.attempts.append(Attempt(site.identity, change, ", and ".join(reasons)))
        if gains:
            return min(gains, key=lambda each: (each.tally.rank, not each.version.is_safe, len(each.version.changes)))
        for verdict, further in stones:
            is_short = depth + 1 < (_LONGEST_FAILING_CHAIN if verdict.before.failed else _LONGEST_CHAIN)
            if is_short and (found := self._best_for(verdict.version, further, reach, finding, depth + 1)) is not None:
                return found
        return None

    def _uncovered(self, version: Version, verdict: Verdict) -> list[Site]:
        known = {each.identity for each in self.sites(version)}
        return [each for each in self.sites(verdict.version) if each.identity not in known]

    def prune(self) -> None:
        """A change goes if the rest is proved without it, and it is no gain over the rest."""
        for index in reversed(range(self._kept, len(self.best.changes))):
            if (rest := self.best.without(index)) is None:
                continue
            change = self.best.changes[index]
            self._say(f"leaving out: {change.title} ({shown_path(change.edits[-1].path)})")
            is_proved = rest.changes and not self._prover.judge(rest, self._prover.original).objection
            if is_proved and self._prover.judge(self.best, rest).objection:
                self.best = rest
