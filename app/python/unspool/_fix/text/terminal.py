"""Users' text, made fit to show."""

from __future__ import annotations

import re

from unspool import _native

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """It has no credentials, and nothing that a terminal would obey."""
    return _native.without_credentials(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text))
