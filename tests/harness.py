"""What the Python tests share: small programs, the command, and questions about a recording."""

import itertools
import json
import runpy
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from importlib import metadata
from pathlib import Path

import jsonschema
import pytest
import unspool
import warm
from referencing import Registry, Resource

ROOT = Path(__file__).resolve().parents[1]
FIXTURE = ROOT / "tests/fixtures/format-1.unspool"
UNSPOOL = Path(sys.executable).with_name("unspool")
TORCH = tuple(int(part) for part in metadata.version("torch").split(".")[:2])
HAS_WINDOW = Path(unspool.__file__).with_name("unspool-view").exists()

PRELUDE = """import functools, torch
compiled = functools.partial(torch.compile, backend="eager")
whole = functools.partial(compiled, fullgraph=True)
"""

PROGRAM_MODULE = "<program"
_RUNS = itertools.count(1)
_STARTS_PYTHON = {"record", "check", "verify", "repro"}

_SCHEMAS = {path.name: json.loads(path.read_text()) for path in (ROOT / "schemas").glob("*.json")}
_REGISTRY = Registry().with_resources((name, Resource.from_contents(schema)) for name, schema in _SCHEMAS.items())


needs_native = pytest.mark.skipif(sys.version_info < (3, 11), reason="the native engine needs Python 3.11")


def needs_torch(*version):
    return pytest.mark.skipif(version > TORCH, reason=f"needs PyTorch {version}")


def valid(schema, document):
    jsonschema.Draft202012Validator(_SCHEMAS[f"{schema}.schema.json"], registry=_REGISTRY).validate(document)
    return document


def write_program(path, text):
    path.write_text(PRELUDE + textwrap.dedent(text), encoding="utf-8")
    return path


def run_program(path):
    """Dynamo remembers modules by name until the process ends, so each run has its own, which no import finds."""
    return runpy.run_path(str(path), run_name=f"{PROGRAM_MODULE}{next(_RUNS)}>")


def _run(command, options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **{"timeout": 300} | options)


def fresh_cli(*words, **options):
    """The installed command, just as a user runs it. For tests of starting, signals, terminals and imports."""
    return _run([UNSPOOL, *words], options)


def cli(*words, **options):
    """The command. A Python that it starts has imported PyTorch already, which saves seconds."""
    if not words or words[0] not in _STARTS_PYTHON or not warm.can_serve(options.get("env")):
        return fresh_cli(*words, **options)
    start = "import sys, unspool.__main__ as command; sys.executable = sys.argv.pop(1); sys.exit(command.main())"
    return _run([sys.executable, "-c", start, warm.python(), *words], options)


def python(*words, **options):
    """Runs a script, `-m MODULE` or `-c CODE` in another process, which has imported PyTorch already."""
    return _run([warm.python() if warm.can_serve(options.get("env")) else sys.executable, *words], options)


def assert_refused(done, *words):
    """Bad input gets one line, and exit status 2."""
    assert done.returncode == 2, done.stderr
    assert done.stderr.startswith("unspool: ") and done.stderr.count("\n") == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Run(unspool.Recording):
    """A recording, whose every answer is checked against its JSON Schema."""

    def __init__(self, path, source=None, result=None, error=None):
        super().__init__(path)
        self.source, self.result, self.error = source, result, error

    def summary(self):
        return valid("summary", super().summary())

    def why(self, name):
        return valid("why", super().why(name))

    def at(self, step):
        return valid("show", super().at(step))

    def rows(self, query, *parameters):
        with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(query, parameters).fetchall()

    def line(self, text):
        (number,) = (number for number, line in enumerate(self.source.read_text().split("\n"), 1) if text in line)
        return number

    def last_in(self, function):
        """The frames at the last step of a function."""
        return self.at(self.rows("SELECT max(id) FROM steps WHERE function = ?", function)[0][0]).frames

    def steps_on(self, text):
        query = "SELECT id FROM steps WHERE line = ? AND file = ?"
        return [step for (step,) in self.rows(query, self.line(text), str(self.source))]

    def frame_on(self, text):
        """The innermost frame, as a line is first reached."""
        return self.at(self.steps_on(text)[0]).frames[0]

    def problem(self, cause):
        summary = self.summary()
        found = [each for each in summary.problems + summary.hazards if each.cause == cause]
        assert found, ([(each.kind, each.cause, each.message) for each in summary.problems], self.error)
        return found[0]


def texts(values):
    return {name: value.text for name, value in values.items()}
