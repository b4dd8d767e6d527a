"""Settings of Dynamo's that often help where the finding does not point to them, alone and together."""

from __future__ import annotations

from collections.abc import Iterator

from unspool._fix.candidates.site import Site
from unspool._fix.candidates.writing import after_imports, finished, start_of, top_statement
from unspool._fix.text.edits import Change, Edit, Reach

_DATA_TOPICS = ("scalar", "logged_scalar", "data_sized", "data_operator", "number_branch")
_CAPTURES = ("capture_scalar_outputs", "capture_dynamic_output_shape_ops")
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


def _setting(site: Site, values: dict[str, object], effect: str, reach: Reach) -> Change:
    statements = [f"torch._dynamo.config.{name} = {value}" for name, value in values.items()]
    title = f"Set {' and '.join(values)}, {effect}."
    return Change("+".join(values), "setting", title, running_first(site, statements), reach=reach)


def settings(site: Site) -> Iterator[Change]:
    now, finding = site.run.surroundings.settings, site.finding
    if site.is_export:
        return
    captures = [each for each in _CAPTURES if now.get(each) is False]
    if finding.topic in _DATA_TOPICS:
        for chosen in [[each] for each in captures] + [captures] * (len(captures) > 1):
            effect = "so that what depends on a tensor's data stays in the graph"
            yield _setting(site, dict.fromkeys(chosen, True), effect, Reach.REMOVES)
    if finding.kind in ("break", "skip") and now.get("nested_graph_breaks") is False and len(site.frames) > 1:
        effect = "so that a break in a called function ends one graph, and not one for each caller"
        yield _setting(site, {"nested_graph_breaks": True}, effect, Reach.WORKS_ROUND)
    limit = next((each for each in _LIMITS if each in now), None)
    is_limited = any(each.get("reached_limit") for _, summary in site.run.recordings for each in summary.problems)
    if limit and is_limited and (finding.kind == "recompile" or finding.cause == "recompile_limit"):
        effect = "so that the later calls are compiled too"
        yield _setting(site, {limit: now[limit] * _HIGHER_LIMIT}, effect, Reach.WORKS_ROUND)
