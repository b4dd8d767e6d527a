"""The changes that may mend a finding. Each file here makes one kind, and says when that kind is safe."""

from __future__ import annotations

from unspool._fix.candidates.boundaries import boundaries
from unspool._fix.candidates.branches import branches
from unspool._fix.candidates.constants import constants
from unspool._fix.candidates.idioms import idioms
from unspool._fix.candidates.numbers import numbers
from unspool._fix.candidates.settings import settings
from unspool._fix.candidates.site import Site
from unspool._fix.candidates.sizes import sizes
from unspool._fix.candidates.suggested import suggested
from unspool._fix.text.edits import Change, overlap

#: Of two that are alike, the first is kept.
_KINDS = (branches, settings, boundaries, suggested, sizes, numbers, idioms, constants)


def _is_well_formed(site: Site, change: Change) -> bool:
    if not change.edits or overlap(change.edits):
        return False
    edited = site.version.then(change)
    try:
        return all(edited[each.path].tree.body and edited[each.path].data for each in change.edits)
    except UnicodeError:  # the file's encoding cannot hold the new text
        return False


def changes_for(site: Site) -> list[Change]:
    """Safe ones first, and then in the order that the finding suggests them."""
    found: dict[object, Change] = {}
    names: dict[str, object] = {}
    for kind in _KINDS:
        for change in kind(site):
            is_twin = names.get(change.name, kind) is not kind and change.name != "disable"
            if not is_twin and _is_well_formed(site, change):
                texts = site.version.then(change).edited
                found.setdefault(tuple(each.text for each in texts.values()), change)
                names[change.name] = kind
    suggestions = [each.name for each in site.finding.suggestions]
    order = {name: place for place, name in reversed(list(enumerate(suggestions)))}
    return sorted(found.values(), key=lambda each: (bool(each.changes), order.get(each.name, len(suggestions))))
