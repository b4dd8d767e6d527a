"""Measures `unspool check` against the real Dynamo, line by line: python tests/bench/agreement.py [NAME...]

A blocker is a line of the program at which the graph breaks, or at which a break or an error ends a compile.
"""

import argparse
import collections
import contextlib
import json
import os
import runpy
import sqlite3
import sys
import tempfile
from pathlib import Path

import torch
import torch._dynamo
import unspool
from programs import PROGRAMS, source_of
from unspool import _native


@contextlib.contextmanager
def checking(path):
    """What `unspool check` sets up in the program's process."""
    from unspool._tracer.takeover import take_over

    with contextlib.closing(_native.Recorder(path, None, sys.version.split()[0])) as recorder:
        take_over(recorder, json.dumps({"inline": [], "skip": [], "dry_run": False, "calls": 0}))
        yield


def run(script, recording, path):
    """In a fork, which spares each program the import of PyTorch. Says whether it ran to its end."""
    sys.stdout.flush()
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    log = os.open(path.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    try:
        with recording(path):
            runpy.run_path(str(script), run_name="__main__")
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)


def blockers(path, script):
    found = collections.defaultdict(list)
    for each in unspool.open(path).summary().problems:
        if each.file == str(script) and (each.kind in ("break", "error") or "trigger" in each):
            found[each.line].append(each)
    return found


def traced_lines(path, script):
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        return {line for (line,) in database.execute("SELECT line FROM steps WHERE file = ?", [str(script)])}


def compare(name, folder):
    """Yields what was found, and where."""
    script, real, forecast = (folder / f"case_{name}{end}" for end in (".py", ".dynamo.unspool", ".check.unspool"))
    script.write_text(source_of(name))
    if not run(script, unspool.record, real):
        yield "fails under Dynamo", ""
    if not run(script, checking, forecast):
        yield "fails under check", ""
    truth, said, traced = blockers(real, script), blockers(forecast, script), traced_lines(real, script)
    for line in sorted(truth.keys() | said.keys()):
        problem = (truth.get(line) or said[line])[0]
        where = f"{source_of(name).splitlines()[line - 1].strip()}  [{problem.message.splitlines()[0][:90]}]"
        if line not in said:
            yield "miss", where
        elif line not in truth:
            yield "false alarm" if line in traced else "on a line that Dynamo never reached", where
        else:
            yield "hit", where
            lost = any(each.cause in ("break_in_loop", "break_in_block") for each in truth[line])
            noted = any("whole frame" in note for each in said[line] for note in each.notes)
            if lost or noted:
                yield "lost frame " + ("noted" if lost and noted else "missed" if lost else "noted falsely"), where
    if truth.keys() == said.keys():
        yield "program agrees", ""
    if disagreement := unspool.diff(real, forecast).disagreement:
        yield "diff names a disagreement", disagreement.summary


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS), metavar="NAME")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the programs and recordings here")
    options = parser.parse_args()
    torch.set_num_threads(1)
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch).resolve()
        folder.mkdir(exist_ok=True)
        for name in options.names:
            for finding, where in compare(name, folder):
                counts[finding] += 1
                if finding not in ("hit", "program agrees", "lost frame noted"):
                    print(f"{name}: {finding}  {where}")
    print(f"\n{len(options.names)} programs, PyTorch {torch.__version__}, Python {sys.version.split()[0]}")
    for finding, count in sorted(counts.items()):
        print(f"{count:4}  {finding}")


if __name__ == "__main__":
    main()
