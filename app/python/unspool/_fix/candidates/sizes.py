"""Lets export work out the sizes, where the ranges and ties that were declared do not hold."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unspool._fix.candidates.site import Site
from unspool._fix.candidates.writing import finished, last_name, replacing, resolved
from unspool._fix.text.edits import Change, Reach

_TOPICS = ("constraint", "narrowed_size", "size_relation")


def sizes(site: Site) -> Iterator[Change]:
    line = site.compiling
    if line is None or not site.is_export or site.finding.topic not in _TOPICS:
        return
    source = line.source
    calls = [each for each in ast.walk(source.tree) if isinstance(each, ast.Call) and last_name(each) == "Dim"]
    calls = [each for each in calls if resolved(source, each.func) == "torch.export.Dim"]
    edits = [replacing(source, each, f"{source.text_of(each.func)}.DYNAMIC") for each in calls]
    title = "Declare the sizes as Dim.DYNAMIC, so that export works out their ranges, and which are equal."
    risk = "The sizes lose their names, and the ranges are those that the model allows."
    yield Change("dynamic_dims", "option", title, finished(source, edits), risk, Reach.WORKS_ROUND)
