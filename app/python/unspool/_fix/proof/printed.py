"""Whether two runs print the same, apart from rounding and from what varies between runs of the original."""

from __future__ import annotations

import decimal
import itertools
import re
from collections.abc import Sequence

_WORD = re.compile(r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?|\w+|\S", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?", re.IGNORECASE)
#: Two runs may agree on these by chance: a time, a rate, a clock, an address, and a progress bar.
_MEASURED = re.compile(
    r"[\d.,]+(?:e[-+]?\d+)?\s*(?:[nuµm]?s|secs?|seconds?|mins?|\w+/s(?:ec)?|[KMG]i?B)\b|\d+:\d\d(?::\d\d)?(?:[.,]\d+)?"
    r"|0x[0-9a-f]{6,}|[█▏▎▍▌▋▊▉━╸╺]+"
)
#: A compiled graph has a backward of its own, which a printed tensor names.
_BACKWARD = re.compile(r"grad_fn=<\w+>")
_SHARE = 1e-4


def _words(line: str) -> list[str]:
    return _WORD.findall(_BACKWARD.sub("grad_fn", _MEASURED.sub("#", line)))


def _is_close(one: str, other: str) -> bool:
    """Rounding may tip the last digit that is shown."""
    first, second = _NUMBER.fullmatch(one), _NUMBER.fullmatch(other)
    if first is None or second is None or not any([*first.groups(), *second.groups()]):
        return one == other
    exponent = min(int(decimal.Decimal(each).as_tuple().exponent) for each in (one, other))
    return abs(float(one) - float(other)) <= 1.01 * 10.0 ** min(exponent, 300) + _SHARE * abs(float(one))


def _differing(one: list[str], other: list[str]) -> set[int] | None:
    """None if they are not even of one form."""
    if len(one) != len(other):
        return None
    return {at for at, pair in enumerate(zip(one, other, strict=True)) if not _is_close(*pair)}


def _form(words: list[str]) -> tuple[str, ...]:
    return tuple("#" if _NUMBER.fullmatch(each) else each for each in words)


def first_difference(
    original: Sequence[str], lines: Sequence[str], others: Sequence[Sequence[str]], may_go_on: bool
) -> tuple[str | None, str | None] | None:
    """The original's line and this run's, of which one may be missing. `others` are more runs of the original.

    A number that varies in one line is taken to vary in every line of that form.
    """
    wanted = [_words(each) for each in original]
    varying: dict[tuple[str, ...], set[int]] = {}
    formless = set()
    for other in others:
        for at, (words, line) in enumerate(zip(wanted, other, strict=False)):
            if (places := _differing(words, _words(line))) is None:
                formless.add(at)
            else:
                varying.setdefault(_form(words), set()).update(places)
    for at, (was, now) in enumerate(itertools.zip_longest(original, lines)):
        if was is None and may_go_on:
            break
        if was is None or now is None:
            return was, now
        places = _differing(wanted[at], _words(now))
        if at not in formless and (places is None or places - varying.get(_form(wanted[at]), set())):
            return was, now
    return None
