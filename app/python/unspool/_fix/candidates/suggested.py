"""The changes that the finding itself suggests, with their edits."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterator

from unspool._fix.candidates.site import Site
from unspool._fix.candidates.writing import finished
from unspool._fix.text.edits import Change, Edit, Reach

#: These give up what the user asked for, which no default may do.
_GIVES_UP = {
    "fullgraph": "A graph break is then no longer an error.",
    "backend": "Inductor then no longer speeds it up.",
}
_NO_FIX = ("static_size", "configuration", "cycle_momentum")
#: What a recording has in place of a credential.
_MASK = "****"


def suggested(site: Site) -> Iterator[Change]:
    for each in site.finding.suggestions:
        by_file = collections.defaultdict(list)
        for edit in each.edits if each.name not in _NO_FIX else ():
            at = edit.at
            if (line := site.line(at.file, 1)) is None or (_MASK in edit.text and _MASK not in line.source.text):
                break
            span = line.source.offset(at.line, at.column), line.source.offset(at.end_line, at.end_column)
            by_file[os.path.realpath(at.file)].append(Edit(line.source.path, *span, edit.text))
        else:
            edits = tuple(edit for path, found in by_file.items() for edit in finished(site.version[path], found))
            works_round = each.kind == "boundary" or (each.stopgap and each.name not in _GIVES_UP)
            reach = Reach.STOPGAP if each.name in _GIVES_UP else Reach.WORKS_ROUND if works_round else Reach.REMOVES
            yield Change(each.name, each.kind, each.title, edits, each.changes or _GIVES_UP.get(each.name, ""), reach)
