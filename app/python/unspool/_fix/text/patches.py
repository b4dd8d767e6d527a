"""Unified diffs: writes them, and reads anyone's."""

from __future__ import annotations

import codecs
import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from unspool._fix.text.edits import Change, Edit, Files, Version
from unspool._fix.text.source import Source
from unspool._native import Error

_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_LARGEST_PATCH = 16 << 20
_NO_FILE = "/dev/null"


def shown_path(path: str) -> str:
    """From the working folder, if it is under that. A library's file is named from the folder that holds it."""
    library = re.split(r"/(?:site|dist)-packages/", path)
    relative = os.path.relpath(path, os.path.realpath("."))
    return library[-1] if len(library) > 1 else path if relative.startswith("../") else relative


def patch_between(before: Version, after: Version) -> bytes:
    """For `patch -p1` or `git apply`, in the working folder. Each file's lines are in its own encoding."""
    lines = []
    for path in sorted(before.edited.keys() | after.edited.keys()):
        name = os.fsencode(shown_path(path) if "-packages/" in path else os.path.relpath(path, os.path.realpath(".")))
        old, new = (re.findall(rb"[^\n]*\n|[^\n]+", each[path].data) for each in (before, after))
        end = b"\t" * (b" " in name)
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name + end, b"b/" + name + end):
            lines.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return b"".join(lines)


@dataclass
class Hunk:
    #: Of the first old line, from 1.
    line: int
    removed: list[str]
    added: list[str]


def hunks_between(before: Source, after: Source) -> Iterator[Hunk]:
    old, new = ([each.rstrip("\r\n") for each in source.lines] for source in (before, after))
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind != "equal":
            yield Hunk(start + 1, old[start:end], new[new_start:new_end])


@dataclass
class _Part:
    """A hunk of someone's patch, with its context."""

    line: int
    #: Each begins with a space, a minus or a plus, and has its line end if the file has.
    lines: list[bytes] = field(default_factory=list)


def _name_in(header: bytes) -> str:
    name = header[4:].rstrip(b"\r\n").partition(b"\t")[0]
    return os.fsdecode(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)


def _parts_in(data: bytes, patch: str) -> dict[tuple[str, str], list[_Part]]:
    found: dict[tuple[str, str], list[_Part]] = {}
    names: tuple[str, str] | None = None
    old, new, previous = 0, 0, b""
    for number, line in enumerate(data.splitlines(keepends=True), 1):
        if line.startswith(b"\\") and names is not None and names in found:
            found[names][-1].lines[-1] = found[names][-1].lines[-1].rstrip(b"\r\n")
        elif names is not None and (old > 0 or new > 0):
            line = line if line.strip(b"\r\n") else b" " + line  # an editor has trimmed it
            if line[:1] not in b" -+":
                raise Error(f"{patch}:{number}: this line is not part of a hunk, though the hunk above counts it")
            found[names][-1].lines.append(line if line.endswith((b"\n", b"\r")) else line + b"\n")
            old, new = old - (line[:1] != b"+"), new - (line[:1] != b"-")
        elif line.startswith(b"+++ ") and previous.startswith(b"--- "):
            names = _name_in(previous), _name_in(line)
        elif names is not None and (header := _HUNK.match(line)):
            old, new = int(header[2] or 1), int(header[4] or 1)
            found.setdefault(names, []).append(_Part(int(header[1]) + (old == 0)))
        elif line.startswith((b"GIT binary patch", b"Binary files ", b"rename from ")):
            raise Error(f"{patch} changes a binary file or renames one, which cannot be tried")
        previous = line
    if old > 0 or new > 0:
        raise Error(f"{patch} is cut off in its last hunk")
    if not found:
        raise Error(f"{patch} is not a unified diff, as `git diff` or `diff -u` writes")
    return found


def _path_for(old: str, new: str, patch: str) -> str:
    """git names files from the top of the repository, which may be above the working folder."""
    if new == _NO_FILE:
        raise Error(f"{patch} deletes {old}, which cannot be tried")
    names = [each for name in (old, new) if name != _NO_FILE for each in (name.partition("/")[2], name) if each]
    if old == _NO_FILE:
        top = next((each for each in (Path.cwd(), *Path.cwd().parents) if (each / ".git").exists()), Path.cwd())
        return os.path.realpath(top / new.removeprefix("b/"))
    if not old.startswith("a/"):
        names.sort(key=lambda each: (each != new, each != old))
    for folder in (Path.cwd(), *Path.cwd().parents):
        for name in names:
            if (folder / name).is_file():
                return os.path.realpath(folder / name)
    raise Error(f"{patch} changes {new.removeprefix('b/')}, which does not exist here")


def _decoded(line: bytes, source: Source) -> str:
    """git keeps a file's own bytes, and an editor saves a patch as UTF-8."""
    try:
        return line.decode("utf-8-sig")
    except UnicodeError:
        return line.decode(source.encoding, errors="replace")


def _edits_for(source: Source, parts: list[_Part], removing: bytes, adding: bytes) -> list[Edit] | None:
    """None if a part's lines are not in the file. Line ends are the file's own, whatever the patch has."""
    bare, edits = [each.rstrip("\r\n") for each in source.lines], []
    earliest = 0
    for part in parts:
        lines = [(each[:1], _decoded(each[1:], source)) for each in part.lines]
        wanted = [text.rstrip("\r\n") for sign, text in lines if sign != adding]
        places = [at for at in range(earliest, len(bare) - len(wanted) + 1) if bare[at : at + len(wanted)] == wanted]
        if not places or (not wanted and part.line == 1 and bare and len(parts) == 1 and removing == b"-"):
            return None
        place = min(places, key=lambda at: abs(at + 1 - part.line))
        for sign, text in lines:
            start = source.offset(place + 1)
            if sign == adding:
                edits.append(Edit(source.path, start, start, re.sub(r"\r?\n\Z", source.newline, text)))
                continue
            place += 1
            if sign == removing:
                edits.append(Edit(source.path, start, source.offset(place + 1), ""))
        earliest = place
    return edits


def read_patch(patch: str, files: Files) -> tuple[Version, bool]:
    """The patched version, and whether the files have the patch already. Then the original is made by undoing it."""
    try:
        with open(patch, "rb") as file:
            data = file.read(_LARGEST_PATCH + 1)
    except OSError as error:
        raise Error(f"cannot read {patch}: {error.strerror}") from None
    if len(data) > _LARGEST_PATCH:
        raise Error(f"{patch} is larger than {_LARGEST_PATCH >> 20} MB")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell saves `git diff`
        data = data.decode("utf-16", errors="replace").encode()
    parts = _parts_in(data.removeprefix(codecs.BOM_UTF8), patch)
    by_path = {_path_for(*names, patch): each for names, each in parts.items()}

    def made(removing: bytes, adding: bytes) -> Version | str:
        edits: list[Edit] = []
        for path, each in by_path.items():
            if (found := _edits_for(files[path], each, removing, adding)) is None:
                return path
            edits += found
        return Version(files).then(Change("patch", "rewrite", os.path.basename(patch), tuple(edits)))

    patched, undone = made(b"-", b"+"), made(b"+", b"-")
    only_adds = not any(line[:1] == b"-" for each in by_path.values() for part in each for line in part.lines)
    if isinstance(undone, str) or not (isinstance(patched, str) or only_adds):
        if isinstance(patched, str):
            raise Error(f"{patch} does not fit {shown_path(patched)}: the lines that it changes are not there")
        return patched, False
    for source in undone.edited.values():
        files.pretend(source)
    again = made(b"-", b"+")
    assert not isinstance(again, str)
    return again, True
