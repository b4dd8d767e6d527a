"""What came of `unspool fix`, for the terminal."""

from __future__ import annotations

import shlex
import textwrap

from unspool._fix.report import Json
from unspool._fix.text.patches import shown_path
from unspool._fix.text.terminal import harmless

_COLOURS = {"-": "31", "+": "32", "safe": "1;32", "unsafe": "1;33", "not fixed": "1;31", "place": "2"}
_INDENT = "   "


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _gains(plan: Json) -> str:
    before, after = plan["before"], plan["after"]
    if before["failed"] and not after["failed"]:
        return "it no longer fails" + (f", and makes {_counted(after['graphs'], 'graph')}" if after["graphs"] else "")
    keys = [
        each for each in ("errors", "hazards", "graphs", "breaks", "skips", "recompiles") if before[each] != after[each]
    ]
    parts = [f"{_counted(before[each], each[:-1])} → {after[each]}" for each in keys]
    if before["operations"] != after["operations"]:
        parts.append(f"{before['operations']} → {after['operations']} operations run in graphs")
    return ", ".join(parts)


def _proof(proof: Json) -> str:
    if proof["export_inputs"]:
        text = f"The export matches the original module on {_counted(proof['export_inputs'], 'input')}."
        text += f" But {proof['export_refusal']}." if proof["export_refusal"] else ""
    else:
        things = _listed(["Results", *["gradients"] * proof["gradients"], *["output"] * proof["output"]])
        rounding = " apart from rounding," * proof["rounding"]
        text = f"{things} match the original, {proof['matches']},{rounding} on {_counted(proof['calls'], 'call')}."
    if proof["matches"] == "compiled":
        text += " The original itself differs when it is compiled: `unspool verify` says where."
    return text + (f" Not compared: {_listed(proof['not_compared'][:4])}." if proof["not_compared"] else "")


class _Page:
    def __init__(self, width: int, colour: bool) -> None:
        self._width, self._colour = width, colour
        self.lines: list[str] = []
        self._number = 0

    def _painted(self, text: str, role: str) -> str:
        return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if self._colour and role in _COLOURS else text

    def paragraph(self, text: str, indent: str = "") -> None:
        self.lines += textwrap.wrap(
            harmless(text),
            self._width,
            initial_indent=indent,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )

    def command(self, lead: str, words: list[str]) -> None:
        self.lines.append(harmless(f"{lead} {shlex.join(words)}"))

    def gap(self) -> None:
        self.lines.append("")

    def _item(self, label: str, title: str) -> None:
        self._number += 1
        lead = f"{self._number}. {label}: "
        first, *rest = textwrap.wrap(
            harmless(title), self._width, initial_indent=lead, subsequent_indent=_INDENT, break_long_words=False
        )
        self.lines += ["", f"{self._number}. {self._painted(label, label)}: {first[len(lead) :]}", *rest]

    def _place(self, path: str | None, line: int | None) -> None:
        if path:
            self.lines.append(_INDENT + self._painted(harmless(f"{shown_path(path)}:{line}"), "place"))

    def change(self, change: Json, label: str = "") -> None:
        stopgap = "This is only a stopgap." * change["stopgap"]
        self._item(label or change["safety"], " ".join(filter(None, [change["title"], change["changes"], stopgap])))
        for hunk in change["hunks"]:
            self._place(hunk["file"], hunk["line"])
            for sign, key in (("-", "removed"), ("+", "added")):
                self.lines += [_INDENT + self._painted(sign + each, sign) for each in hunk[key]]

    def not_fixed(self, finding: Json) -> None:
        self._item("not fixed", finding["summary"])
        self._place(finding["file"], finding["line"])
        for each in finding["tried"]:
            self.paragraph(f"Tried: {each['title'].rstrip('.')}. But {each['objection']}.", _INDENT)
        if finding["advice"]:
            self.paragraph(f"Not tried: {finding['advice']}", _INDENT)


def _patch_verdict(page: _Page, plan: Json) -> None:
    if plan["objection"]:
        return page.paragraph(f"The patch is not proved: {plan['objection']}.")
    page.paragraph(f"The patch is proved: {_gains(plan)}.")
    page.paragraph(_proof(plan["proof"]) + " That says nothing of inputs that this run does not have.")


def _fixes(page: _Page, document: Json) -> None:
    best, left = document["best"], len(document["not_fixed"])
    if best is None:
        graphs = _counted(document["original"]["graphs"], "graph")
        none = f"No fix was proved for {_counted(left, 'finding')}." if left else ""
        return page.paragraph(none or f"Nothing needs fixing in what was run: {graphs}, and no finding.")
    fixed = document["fixed"]
    lead = (
        f"Fixed {fixed} of {_counted(fixed + left, 'finding')}" if fixed else "No finding is gone, but this is better"
    )
    page.paragraph(f"{lead}: {_gains(best)}.")
    page.paragraph(_proof(best["proof"]))
    for change in best["changes"]:
        page.change(change)


def _other_plans(page: _Page, document: Json) -> None:
    best, safe, upstream = document["best"], document["safe"], document["upstream"]
    if safe and safe["diff"] != best["diff"]:
        page.gap()
        page.paragraph(f"With only safe changes: {_gains(safe)}.")
        shown = [(each["name"], [hunk["added"] for hunk in each["hunks"]]) for each in best["changes"]]
        for change in safe["changes"]:
            if (change["name"], [hunk["added"] for hunk in change["hunks"]]) not in shown:
                page.change(change)
    if upstream:
        page.gap()
        page.paragraph(
            f"A change to an installed library is proved too: {_gains(upstream)}. Libraries are never edited, so send "
            f"{document['files']['upstream']} to its makers."
        )
        for change in upstream["changes"]:
            page.change(change, f"upstream, {change['safety']}")


def _limits(document: Json) -> list[str]:
    calls = document["stopped_after_calls"]
    said = {
        f"Each run was stopped after {calls} calls. For more, give --calls.": calls,
        "The program's inputs vary from run to run, so every run was given those of one.": document[
            "inputs_were_pinned"
        ],
        "The time ran out before everything had been tried: raise --time-limit.": document["out_of_time"],
        "This was interrupted, so it is the best so far, and no file of yours was changed.": document["interrupted"],
        "It was tried with aot_eager in place of Inductor.": document["without_inductor"],
    }
    return [text for text, holds in said.items() if holds]


def _next_steps(page: _Page, document: Json, again: list[str]) -> None:
    files, best, safe = document["files"], document["best"], document["safe"]
    start = ["unspool", "fix"]
    if files["patch"]:
        return page.command("Confirm it and apply it:", [*start, "--apply", "--patch", files["patch"], *again])
    if document["applied"]:
        plan = document[document["applied"]]
        changed = {hunk["file"]: None for each in plan["changes"] for hunk in each["hunks"]}
        which = "the safe changes" if best and plan["diff"] != best["diff"] else "this"
        page.paragraph(f"Applied {which} to {_listed([shown_path(each) for each in changed])}.")
        page.command("Undo:", ["patch", "--binary", "-p1", "-i", files["undo"]])
    elif safe:
        page.command("Apply:", [*start, "--apply", *again])
    if best and best["diff"] != (safe or {}).get("diff") and document["applied"] != "best":
        page.command("Apply unsafe changes too:", [*start, "--apply", "--unsafe", *again])


def text_of(document: Json, again: list[str], width: int, colour: bool) -> str:
    """`again` is the end of a command line that would run the same trials."""
    page = _Page(width, colour)
    if document["patch"]:
        _patch_verdict(page, document["patch"])
    else:
        _fixes(page, document)
    for finding in document["not_fixed"] if not (document["patch"] or {}).get("objection") else ():
        page.not_fixed(finding)
    _other_plans(page, document)
    page.gap()
    page.paragraph(" ".join(_limits(document)))
    _next_steps(page, document, again)
    return "\n".join(page.lines).rstrip("\n") + "\n"
