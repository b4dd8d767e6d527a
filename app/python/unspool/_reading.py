"""Reads recordings. Only `Recording.repro` needs PyTorch."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Literal, overload

from unspool import _display, _native
from unspool._answers import Cost, Diff, Moment, Sizes, Summary, Why, parse

Format = Literal["py", "dot", "svg", "json"]
Step = int | Literal["failure"]
AnyPath = str | os.PathLike[str]


class Graph:
    """A graph that reached a backend, or the partial graph at a step."""

    def __init__(self, recording: _native.Recording, number: int | None, step: int | None) -> None:
        self._recording = recording
        self.number = number
        self.step = step

    @property
    def stages(self) -> list[str]:
        """The stages that were recorded of it, as `export` takes them. A partial graph has only "dynamo"."""
        return self._recording.stages(self.number) if self.number else ["dynamo"]

    @overload
    def export(self, format: Format = "py", *, stage: str = "dynamo") -> str: ...
    @overload
    def export(
        self, format: Format | None = None, *, path: AnyPath, stage: str = "dynamo", force: bool = False
    ) -> None: ...
    def export(
        self, format: Format | None = None, *, path: AnyPath | None = None, stage: str = "dynamo", force: bool = False
    ) -> str | None:
        """Gives the graph as text, or writes it to `path`, whose extension is then the default format.

        Only `force` replaces a file that unspool did not write, or that has been changed.
        """
        which = self.number or 0, str(self.step or "")
        if stage != "dynamo" and not self.number:
            raise _native.Error("a partial graph has no later stage")
        if path is None and stage == "dynamo":
            return self._recording.export_text(*which, format or "py")
        if path is None:
            return self._recording.export_stage_text(which[0], stage, format or "py")
        if stage == "dynamo":
            self._recording.export_file(*which, format or "", path, force)
        else:
            self._recording.export_stage_file(which[0], stage, format or "", path, force)
        return None

    def _repr_html_(self) -> str:
        return _display.graph_html(self._recording.graph_html(self.number or 0, str(self.step or "")))

    def __repr__(self) -> str:
        return f"<unspool.Graph {self.number}>" if self.number else f"<unspool.Graph at step {self.step}>"


class Recording:
    """An open recording. One that is still being written is seen as far as it had come when opened."""

    def __init__(self, path: AnyPath, *, source: AnyPath | None = None) -> None:
        self.path = Path(path)
        self._input = _native.Input(path, source)
        self._native = _native.Recording(self._input.first)
        self.graphs = [Graph(self._native, number + 1, None) for number in range(self._native.graph_count())]

    def summary(self) -> Summary:
        """The recording's facts, its findings and its problems, worst first."""
        return parse(Summary, self._native.summary())

    def why(self, name: str) -> Why:
        """The verdicts on a function, given by name, qualified name or "file:line"."""
        return parse(Why, self._native.why(name))

    def at(self, step: Step) -> Moment:
        """The frames, innermost first, as a step finds them."""
        return parse(Moment, self._native.show(str(step)))

    def sizes(self, name: str = "") -> Sizes:
        """The history of each symbolic size, or of those that have this name."""
        return parse(Sizes, self._native.sizes(name))

    def cost(self) -> Cost:
        """Where compile time went, what the caches did, and what the graphs became."""
        return parse(Cost, self._native.cost())

    def write_trace(self, path: AnyPath = "trace.json", *, force: bool = False) -> None:
        """Writes the compiles, their phases and the timed calls as a trace that Perfetto opens."""
        self._native.write_trace(path, force)

    def repro(
        self, path: AnyPath = "repro.py", *, finding: int | None = None, time_limit: int = 300, force: bool = False
    ) -> bool:
        """Writes a small script for a bug report, and says whether it was seen to fail as the recording did.

        Unlike the other methods, it needs PyTorch, and runs the code that the recording names.
        """
        options = [f"--output={os.fspath(path)}", f"--time-limit={time_limit}"]
        options += [] if finding is None else [f"--finding={finding}"]
        options += ["--force"] if force else []
        command = [sys.executable, "-m", "unspool", "repro", *options, "--", os.fspath(self.path)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode not in (0, 1):
            raise _native.Error(done.stderr.strip().rpartition("\n")[2].removeprefix("unspool: "))
        return done.returncode == 0

    def graph_at(self, step: Step) -> Graph:
        """The graph as it stood at a step. Its outputs are the tensors then alive."""
        return Graph(self._native, None, self.at(step).step)

    def export_all(self, folder: AnyPath, format: Format = "py", *, force: bool = False) -> list[Path]:
        """Writes every graph into a folder. If one is refused, raises `unspool.Error` once the others are written."""
        return self._native.export_all(format, folder, force)

    def _repr_html_(self) -> str:
        return _display.recording_html(self.summary(), self._native.report_html())

    def __repr__(self) -> str:
        return f"<unspool.Recording {str(self.path)!r}>"


def open(path: AnyPath, *, source: AnyPath | None = None) -> Recording:
    """Opens a recording, or a TORCH_TRACE log with the folder of its program. Raises `unspool.Error` for other files.

    Of logs of several processes, it opens the lowest rank's.
    """
    return Recording(path, source=source)


def diff(a: Recording | AnyPath, b: Recording | AnyPath) -> Diff:
    """What changed from one recording to another."""
    before, after = (each if isinstance(each, Recording) else Recording(each) for each in (a, b))
    return parse(Diff, before._native.diff(after._native))


def summarise_job(folder: AnyPath, *, source: AnyPath | None = None) -> Summary:
    """The merged findings and problems of the recordings in a folder, or of its logs."""
    return parse(Summary, _native.job_summary(folder, source))
