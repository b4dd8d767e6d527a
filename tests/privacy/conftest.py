import contextlib
import ctypes
import ctypes.util
import re
import sqlite3

import pytest
from harness import Run, fresh_cli

#: What `mark("name")` and `number(n)` give in a program. Neither stands in its source.
MARK = re.compile(rb"zq[a-z]+9f3k|(?<![0-9a-z])7\.?3519[0-9][0-9]", re.IGNORECASE)


def unpacked(blob):
    zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
    out = ctypes.create_string_buffer(8 << 20)
    size = zstd.ZSTD_decompress(out, ctypes.c_size_t(len(out)), blob, ctypes.c_size_t(len(blob)))
    assert size >= 0
    return ctypes.string_at(out, size)


def fields_of(path):
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for row in database.execute(f"SELECT * FROM {table}"):
                yield from ((table, unpacked(each)) for each in row if isinstance(each, bytes))


def outputs_of(path):
    """What each reading command gives. The window has no other source than the file, whose every byte is here."""
    folder = path.with_suffix(".out")
    folder.mkdir()
    commands = [["summary", "--all"], ["summary", "--json"], ["sizes"], ["cost", "--json"], ["why", "f"]]
    commands += [["show", "failure"], ["diff", path], ["report"], ["summary", "--write-baseline", "baseline.json"]]
    commands += [["export", "--graph", "all", "--format", each, "-o", each] for each in ("py", "json", "dot")]
    commands += [["export", "--stage", each] for each in ("optimised", "code")]
    for command, *words in commands:
        done = fresh_cli(command, path, *words, cwd=folder)
        assert "damaged" not in done.stderr, done.stderr
        yield command, (done.stdout + done.stderr).encode()
    assert (folder / "report.html").exists()
    yield from ((each.name, each.read_bytes()) for each in folder.rglob("*") if each.is_file())
    run = Run(path)
    for (step,) in run.rows("SELECT max(id) FROM steps GROUP BY frame LIMIT 40"):
        yield "show", repr(run.at(step)).encode()


@pytest.fixture
def marks_in():
    """The marks in a recording, in the files beside it and in the commands' output, by name or last two digits."""

    def search(path, unpack=True, commands=True):
        places = [(each.name, each.read_bytes()) for each in path.parent.glob(f"{path.name}*")]
        places += fields_of(path) if unpack else []
        places += outputs_of(path) if commands else []
        found = {}
        for name, data in places:
            for each in MARK.finditer(data):
                word = each[0].decode().lower().removeprefix("zq").removesuffix("9f3k")
                word = word if word.isalpha() else int(word[-2:])
                found.setdefault(word, (name, data[max(each.start() - 90, 0) : each.end() + 20]))
        return found

    return search
