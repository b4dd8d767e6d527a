"""Whether one run compiled better than another. It goes by what happened, since any edit changes a finding's id."""

from __future__ import annotations

import collections
import statistics
from dataclasses import dataclass

from unspool._fix import notes
from unspool._fix.running.run import Run

#: The share of the work in graphs that a change may lose; or so many operations for each run of a graph that it saves.
_SHARE_LOST, _OPERATIONS_A_RUN = 0.1, 3
#: More work in graphs counts as a gain from this share on.
_SHARE_GAINED = 0.05
#: A time is much worse at this multiple, if it is also longer by these seconds.
_SLOWER, _COMPILE_SLACK, _CALL_SLACK = 2, 5, 0.002
_FEWEST_TIMED_CALLS = 3


@dataclass(frozen=True)
class Tally:
    """Summed over the processes of a job."""

    failed: bool
    #: Compiles that raised, though the program may have caught that.
    errors: int
    #: Findings of results that may be wrong, and exports that are.
    hazards: int
    #: With frames that were skipped.
    breaks: int
    skips: int
    graphs: int
    recompiles: int
    graph_runs: int
    #: That ran inside graphs, over all calls.
    operations: int
    exports: int
    #: Processor time of the calls that compiled something.
    compile_seconds: float
    #: Of one call of each function. None if there were too few to tell.
    call_seconds: float | None

    @property
    def rank(self) -> tuple[float, ...]:
        """Lower is better. It chooses among changes that each are a gain."""
        work = -round(self.operations**0.5)
        return self.failed, self.errors, self.hazards, self.breaks + self.recompiles + self.graphs, work


def tally_of(run: Run) -> Tally:
    work = [each[-1] for each in run.by_process(notes.Work).values()]
    problems = collections.Counter(
        each.kind
        for _, summary in run.recordings
        for each in summary.problems
        if each.kind != "skip" or each.cause not in ("never_called", "no_tensor")
    )
    kinds = collections.Counter(each.kind for _, each in run.findings)
    calls, exports = run.all(notes.Call), run.all(notes.Export)
    times = collections.defaultdict(list)
    for call in calls:
        if not call.compiled_something and call.seconds:
            times[call.name.anchor].append(call.seconds)
    is_timed = times and all(len(each) >= _FEWEST_TIMED_CALLS for each in times.values())
    recompiles = (each.count for _, summary in run.recordings for each in summary.problems if each.kind == "recompile")
    return Tally(
        run.failed,
        kinds["error"],
        kinds["hazard"] + sum(bool(each.fault) + bool(each.fault or each.refusal) for each in exports),
        problems["break"] + problems["skip"],
        problems["skip"],
        sum(each.graphs for each in work),
        sum(recompiles),
        sum(each.graph_runs for each in work),
        sum(each.operations for each in work),
        sum(each.succeeded for each in exports),
        sum(each.processor_seconds for each in calls if each.compiled_something),
        sum(map(statistics.median_low, times.values())) if is_timed else None,
    )


def _does_more(new: Tally, old: Tally) -> bool:
    """If the program is cut up as before, the further operations are those that the change itself wrote."""
    is_cut_alike = all(getattr(new, each) == getattr(old, each) for each in ("graphs", "graph_runs", "breaks", "skips"))
    return new.operations > (1 + _SHARE_GAINED) * old.operations and new.breaks <= old.breaks + 1 and not is_cut_alike


def loss(new: Tally, old: Tally, is_step: bool = False) -> str:
    """What has become much worse, apart from time. A step of the search may also spend what earlier steps gained."""
    if new.failed:
        return "it still fails" if old.failed else "it fails"
    if new.operations == new.exports == 0 and (old.failed or old.operations):
        return "nothing is compiled any more"
    if old.failed:
        return ""
    if new.errors > old.errors or new.hazards > old.hazards:
        return "a compile fails" if new.errors > old.errors else "it risks a wrong result"
    allowed = max(_SHARE_LOST * (1 + is_step) * old.operations, _OPERATIONS_A_RUN * (old.graph_runs - new.graph_runs))
    if old.operations - new.operations > min(allowed, old.operations / 2):
        return f"operations in graphs fall from {old.operations} to {new.operations}"
    serves_more_calls = new.skips < old.skips and new.graphs - old.graphs <= new.recompiles - old.recompiles
    is_worth_graphs = _does_more(new, old) or serves_more_calls or new.hazards < old.hazards
    if old.graphs and new.graphs > (1.5 * old.graphs + 2 if is_worth_graphs else old.graphs):
        return f"graphs rise from {old.graphs} to {new.graphs}"
    return ""


def slowdown(new: Tally, old: Tally, with_calls: bool) -> str:
    """More work in graphs may take longer to compile."""
    if old.failed or not old.graphs:
        return ""
    growth = max(1, new.operations / max(1, old.operations))
    if new.compile_seconds > _SLOWER * growth * old.compile_seconds + _COMPILE_SLACK:
        return f"compiling takes {new.compile_seconds:.0f} s, and not {old.compile_seconds:.0f} s"
    now, was = new.call_seconds, old.call_seconds
    if with_calls and now and was and now > _SLOWER * was + _CALL_SLACK:
        return f"a call takes {now * 1000:.1f} ms, and not {was * 1000:.1f} ms"
    return ""


def has_gain(new: Tally, old: Tally) -> bool:
    """For a run that has no `loss`."""
    counts = ("failed", "errors", "hazards", "breaks", "graphs")  # a recompile that makes a graph is among those
    return _does_more(new, old) or any(getattr(new, each) < getattr(old, each) for each in counts)
