"""What a notebook shows. The styles are inline and take the notebook's colours, so they suit any theme."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping
from typing import Any

_MOST_FINDINGS = 20
_CELL = 'style="text-align:left;padding:1px 12px 1px 0;background:none"'
#: MathJax would take what stands between two dollar signs for a formula.
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'


def _text(value: object) -> str:
    return html.escape("".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(value)))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _finding(number: int, finding: Mapping[str, Any]) -> str:
    kind = "expected" if finding["expected"] else finding["kind"]
    colour = {"expected": "#8b93a1", "error": "#d9453d", "wrong": "#d9453d"}.get(kind, "#d08a1d")
    where = f"[{', '.join(finding['processes'][:8])}] " if "processes" in finding else ""
    rows = "".join(
        f'<tr><td {_CELL} title="{_text(each["file"])}">{_text(os.path.basename(each["file"]))}:{each["line"]}</td>'
        f"<td {_CELL}><code>{_text(each['code'])}</code></td><td {_CELL}>← {_text(each['remark'])}</td></tr>"
        for each in finding["evidence"]
    )
    return (
        f'<div style="border-left:4px solid {colour};padding:2px 12px;margin:12px 0">'
        f"<b>{number}. {_text(kind)}: {_text(where + finding['summary'])}</b>"
        f'<table style="margin:6px 0;table-layout:auto">{rows}</table>'
        f"<div>{_text(' '.join(finding['notes']))}</div><div><i>{_text(finding['advice'] or '')}</i></div></div>"
    )


def summary_html(summary: Mapping[str, Any]) -> str:
    findings = summary["findings"]
    counts = [
        _counted(len(findings), "finding"),
        _counted(summary["graphs"], "graph"),
        "from a log" if summary["log"] else _counted(summary["steps"], "step"),
    ]
    lines = [f"{', '.join(counts)} ({summary['engine']} engine)."]
    if not summary["compiles"]:
        lines.append("Nothing was compiled.")
    if not summary["complete"]:
        lines.append("It is still being recorded." if summary["live"] else "The recording was cut off.")
    if summary["died_of"]:
        lines.append(f"The program died of {summary['died_of'].splitlines()[0]}")
    if summary["missing"]:
        lines.append(f"This PyTorch has no hook for these: {'; '.join(summary['missing'])}.")
    told = "".join(_finding(number, each) for number, each in enumerate(findings[:_MOST_FINDINGS], 1))
    rest = f"{len(findings) - _MOST_FINDINGS} more are in <code>.findings</code>." * (len(findings) > _MOST_FINDINGS)
    return f"<div {_NO_MATHS}><div>{_text(' '.join(lines))}</div>{told}{rest}</div>"


def recording_html(summary: Mapping[str, Any], report: str) -> str:
    """The findings come first as plain HTML, since a notebook that is not trusted shows no frames."""
    return (
        f"{summary_html(summary)}<details><summary>The whole report: steps, values, graphs and costs</summary>"
        f'<iframe sandbox="allow-scripts" title="unspool report" style="width:100%;height:800px;border:0" '
        f'srcdoc="{html.escape(report)}"></iframe></details>'
    )


def graph_html(fragment: str) -> str:
    return f"<div {_NO_MATHS}>{fragment}</div>"
