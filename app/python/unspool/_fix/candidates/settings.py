"""Settings of Dynamo's that often help where the finding does not point to them, alone and together."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from unspool._fix.candidates.site import Site
from unspool._fix.candidates.writing import after_imports, finished, start_of, top_statement
from unspool._fix.text.edits import Change, Edit, Reach

_DATA_TOPICS = ("scalar", "logged_scalar", "data_sized", "data_operator", "number_branch")
_NESTED, _SCALARS, _SHAPES = "nested_graph_breaks", "capture_scalar_outputs", "capture_dynamic_output_shape_ops"
_EFFECTS = {
    _SCALARS: "which keeps a number that is read from a tensor in the graph",
    _SHAPES: "which keeps a tensor whose size depends on data in the graph",
    _NESTED: "so that a break in a called function ends one graph, and not one for each caller",
}
_RISKS = {
    _NESTED: "A graph then also returns the called function's tensors. One that goes unused gets a gradient of zero, "
    "which can turn into NaN on its way back."
}
_LIMITS = ("recompile_limit", "cache_size_limit")
_HIGHER_LIMIT = 8


def running_first(site: Site, statements: list[str], imports: list[Edit] | None = None) -> tuple[Edit, ...]:
    """Puts them under the imports of the file that compiles, beside any that are there already."""
    if (line := site.compiling) is None:
        return ()
    source, offset = line.source, line.source.offset(line.number)
    top = top_statement(source, offset)
    place = after_imports(source, offset) or (start_of(source, top) if top else 0)
    lead = "\n"
    for each in source.tree.body:
        is_ours = source.text_of(each).startswith("torch._dynamo.config.") or ".disable(" in source.text_of(each)
        if source.span(each)[0] >= place and each is not top:
            if not is_ours or hasattr(each, "body"):
                break
            place, lead = source.offset((each.end_lineno or 0) + 1), ""
    return finished(source, [*(imports or ()), Edit(source.path, place, place, lead + "\n".join(statements) + "\n")])


def _setting(site: Site, name: str, value: object, effect: str, reach: Reach = Reach.REMOVES) -> Change:
    edits = running_first(site, [f"torch._dynamo.config.{name} = {value}"])
    return Change(name, "setting", f"Set {name}, {effect}.", edits, _RISKS.get(name, ""), reach)


def _switching_on(site: Site, names: list[str]) -> Change:
    first = _setting(site, names[0], True, _EFFECTS[names[0]])
    if not first.edits:
        return first
    path, place = first.edits[-1].path, first.edits[-1].start + sum(len(each.text) for each in first.edits)
    more = []
    for name in names[1:]:
        text = f"torch._dynamo.config.{name} = True{site.version[path].newline}"
        alone = _setting(site, name, True, _EFFECTS[name])
        more.append(dataclasses.replace(alone, edits=(Edit(path, place, place, text),)))
        place += len(text)
    return dataclasses.replace(first, also=tuple(more))


def settings(site: Site) -> Iterator[Change]:
    now, finding = site.run.surroundings.settings, site.finding
    if site.is_export:
        return
    is_nested = finding.kind in ("break", "skip") and len(site.frames) + len(finding.evidence) > 2
    nested = [_NESTED] * (is_nested and now.get(_NESTED) is False)
    captures = [each for each in (_SCALARS, _SHAPES) if now.get(each) is False and finding.topic in _DATA_TOPICS]
    own = [each for each in captures if (each == _SHAPES) == (finding.topic == "data_sized")]
    chosen = [own, captures, nested, nested + captures]
    for names in dict.fromkeys(map(tuple, filter(None, chosen))):
        yield _switching_on(site, list(names))
    limit = next((each for each in _LIMITS if each in now), None)
    is_limited = any(each.get("reached_limit") for _, summary in site.run.recordings for each in summary.problems)
    if limit and is_limited and (finding.kind == "recompile" or finding.cause == "recompile_limit"):
        effect = "so that the later calls are compiled too"
        yield _setting(site, limit, now[limit] * _HIGHER_LIMIT, effect, Reach.WORKS_ROUND)
