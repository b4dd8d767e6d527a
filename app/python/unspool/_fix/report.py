"""What came of `unspool fix`, as the JSON that schemas/fix.schema.json describes."""

from __future__ import annotations

import collections
from dataclasses import dataclass, field
from typing import Any

from unspool._fix import notes
from unspool._fix.candidates.site import Site
from unspool._fix.proof.gain import Tally, tally_of
from unspool._fix.proof.prover import Verdict
from unspool._fix.running.run import Run
from unspool._fix.search import Attempt
from unspool._fix.text.edits import Change, Reach, Version
from unspool._fix.text.patches import hunks_between, patch_between, shown_path
from unspool._fix.text.terminal import harmless

Json = dict[str, Any]


@dataclass
class Results:
    original: Version
    first: Run
    found: list[Site]
    #: With unsafe changes too, and with only safe ones.
    best: Verdict | None = None
    safe: Verdict | None = None
    #: `best`, with changes to installed libraries.
    upstream: Verdict | None = None
    #: On the patch that was given.
    patch: Verdict | None = None
    applied: Verdict | None = None
    #: The findings that `best` or the patch still has.
    left: list[Site] | None = None
    attempts: list[Attempt] = field(default_factory=list)
    unconfirmed: list[tuple[Change, str]] = field(default_factory=list)
    is_pinned: bool = False
    lacks_own_backend: bool = False
    ran_out_of_time: bool = False
    was_interrupted: bool = False
    #: Why --apply wrote nothing.
    refusal: str = ""
    undo_file: str = ""
    patch_file: str = ""
    upstream_file: str = ""
    recording: str = ""
    trials: int = 0
    seconds: float = 0


def _tally(tally: Tally) -> Json:
    names = ("failed", "errors", "hazards", "graphs", "skips", "recompiles", "operations")
    return {name: getattr(tally, name) for name in names} | {"breaks": tally.breaks - tally.skips}


def _change(version: Version) -> Json:
    """The last one. Its lines are numbered as in the text that the changes before it left."""
    change, before = version.changes[-1], version.history()[-2]
    hunks = [
        {
            "file": path,
            "line": each.line,
            "removed": [harmless(line) for line in each.removed],
            "added": [harmless(line) for line in each.added],
        }
        for path in dict.fromkeys(each.path for each in change.edits)
        for each in hunks_between(before[path], version[path])
    ]
    return {
        "title": harmless(change.title),
        "name": change.name,
        "kind": change.kind,
        "safety": None if change.name == "patch" else "unsafe" if change.changes else "safe",
        "changes": harmless(change.changes) or None,
        "stopgap": change.reach == Reach.STOPGAP,
        "finding": change.finding or None,
        "hunks": hunks,
    }


def _plan(verdict: Verdict | None, base: Version) -> Json | None:
    if verdict is None:
        return None
    same = verdict.sameness
    proof = same and {
        "matches": None if same.difference else same.matches,
        "calls": same.calls,
        "gradients": same.has_gradients,
        "output": same.has_output,
        "rounding": same.is_rounded,
        "export_inputs": sum(each.compared for each in verdict.run.all(notes.Export)),
        "export_refusal": next((harmless(x.refusal) for x in verdict.run.all(notes.Export) if x.refusal), None),
        "not_compared": [harmless(each) for each in same.not_compared],
    }
    diff = patch_between(base, verdict.version).decode(errors="replace")
    return {
        "changes": [_change(each) for each in verdict.version.history()[len(base.changes) + 1 :]],
        "before": _tally(verdict.before),
        "after": _tally(verdict.tally),
        "proof": proof,
        "objection": harmless(verdict.objection) or None,
        "diff": "\n".join("\r".join(map(harmless, line.split("\r"))) for line in diff.split("\n")),
    }


def _not_fixed(site: Site, results: Results) -> Json:
    tried = {each.change.short_title: each.objection for each in results.attempts if each.site == site.identity}
    for change, objection in results.unconfirmed:
        if change.finding == site.finding.id:
            tried[change.title] = f"in a new process with your own backend, {objection}"
    finding = site.finding
    return {
        "id": finding.id,
        "topic": finding.topic,
        "summary": finding.summary,
        "file": finding.file,
        "line": site.original_line,
        "advice": " ".join(each.title for each in finding.suggestions if not each.edits) or None,
        "tried": [{"title": harmless(title), "objection": harmless(why)} for title, why in tried.items()],
    }


def _left(results: Results) -> list[Site]:
    return results.found if results.left is None else results.left


def _status(results: Results) -> int:
    if results.refusal:
        return 2
    if results.patch is not None:
        return int(bool(results.patch.objection))
    has_stopgap = results.best and any(each.reach == Reach.STOPGAP for each in results.best.version.changes)
    return int(bool(_left(results) or has_stopgap or results.was_interrupted))


def document_of(results: Results) -> Json:
    original, best, left = results.original, results.best, _left(results)
    still = {each.identity for each in left}
    is_stopgap = best and all(each.reach == Reach.STOPGAP for each in best.version.changes)
    return {
        "status": _status(results),
        "findings": len(results.found),
        "fixed": 0 if is_stopgap else sum(each.identity not in still for each in results.found),
        "original": _tally(tally_of(results.first)),
        "best": _plan(best, original),
        "safe": _plan(results.safe, original),
        "upstream": _plan(results.upstream, best.version if best else original),
        "patch": _plan(results.patch, original),
        "not_fixed": [_not_fixed(each, results) for each in left],
        "applied": next(
            (name for name in ("patch", "safe", "best") if results.applied and results.applied is vars(results)[name]),
            None,
        ),
        "refusal": results.refusal or None,
        "files": {
            "recording": results.recording or None,
            "undo": results.undo_file or None,
            "patch": results.patch_file or None,
            "upstream": results.upstream_file or None,
        },
        "stopped_after_calls": (best.run if best else results.first).stopped_at or None,
        "inputs_were_pinned": results.is_pinned,
        "without_inductor": results.lacks_own_backend,
        "interrupted": results.was_interrupted,
        "out_of_time": results.ran_out_of_time,
        "trials": results.trials,
        "seconds": round(results.seconds, 1),
    }


def notes_for_findings(results: Results) -> list[tuple[str, str]]:
    """For each of the original's findings, the proved changes, as recorder/replay/proved_fixes.cpp reads them."""
    texts: dict[str, list[str]] = collections.defaultdict(list)
    ids = [each.finding.id for each in results.found]
    for version in results.best.version.history()[1:] if results.best else ():
        change = _change(version)
        lines = texts[change["finding"] if change["finding"] in ids else ids[0]]
        lines += [f"T{change['title']}", f"C{change['changes'] or ''}"]
        for hunk in change["hunks"]:
            lines.append(f"@{harmless(shown_path(hunk['file']))}:{hunk['line']}")
            lines += [f"-{each}" for each in hunk["removed"]] + [f"+{each}" for each in hunk["added"]]
    return [(finding, "\n".join(lines)) for finding, lines in texts.items()]
