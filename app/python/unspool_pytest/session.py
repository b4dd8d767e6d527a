"""Records a pytest session, and says what it found. Under xdist each worker records, and the controller reads."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import socket
import tempfile
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import pytest
import unspool
from unspool import _native
from unspool_pytest.demand import Demand

_OWN = "pytest.unspool"
_DEMAND = pytest.StashKey[Demand]()


def _environment_of_children(folder: Path, keep_data: bool) -> dict[str, str]:
    """What `unspool record` sets, so that a test's child processes are recorded here as they are there."""
    settings = {
        "output": str(folder),
        "run": folder.name,
        "engine": "dynamo",
        "forecast": "",
        "verify": "",
        "profile": "",
        "keep_data": "1" if keep_data else "",
    }
    boot = str(Path(unspool.__file__).with_name("_boot"))
    return {
        "PYTHONUNSPOOL": b"".join(os.fsencode(f"{name}={value}\0") for name, value in settings.items()).hex(),
        "PYTHONPATH": os.pathsep.join(filter(None, [boot, os.environ.get("PYTHONPATH")])),
    }


def _is_whole_suite(config: pytest.Config) -> bool:
    narrowing = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise", "file_or_dir")
    return not any(config.getoption(each, None) for each in narrowing)


def _was_kept_by_a_session(path: Path, processes: Iterable[str]) -> bool:
    """Not a report, nor a copy that the user has made under a like name."""
    try:
        unspool.open(path)
    except unspool.Error:
        return False
    names = "|".join([r"gw\d+", *map(re.escape, processes)])
    child = rf"{re.escape(socket.gethostname())}|.+-(rank\d+|pid\d+(-\d+)?)"
    return bool(re.fullmatch(rf"pytest-({names})(-({child}))?\.unspool", path.name))


class RecordedSession:
    def __init__(self, config: pytest.Config, keep_data: bool) -> None:
        self.config = config
        self.keep_data = keep_data
        self.folder = Path(tempfile.mkdtemp(prefix="unspool-"))
        self.folders = {"main": self.folder}  # by process
        self.passed: set[str] = set()
        self.whole = True
        self.unseen: list[str] = []  # why a part of the session is missing
        self.unseen_children: list[str] = []
        self.excuses_children = False  # a baseline of format 1 passes where it always did
        self.text = ""
        self.failed = False
        self.recording = contextlib.ExitStack()
        self.recording.enter_context(unspool.record(self.folder / _OWN, keep_data=keep_data))
        config.add_cleanup(self._clean_up)

    def _clean_up(self) -> None:
        self.recording.close()
        if not hasattr(self.config, "workerinput"):
            for each in self.folders.values():
                shutil.rmtree(each, ignore_errors=True)

    def _path(self, option: str) -> Path | None:
        given = self.config.getoption(option)
        return self.config.invocation_params.dir / given if given else None

    def pytest_configure(self) -> None:
        if (baseline := self._path("unspool_baseline")) and not self.config.getoption("help"):
            try:
                self.excuses_children = not _native.is_strict_baseline(baseline)
            except unspool.Error as error:
                raise pytest.UsageError(f"unspool: {error}") from None

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.whole &= not items

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with pytest.MonkeyPatch.context() as patch:
            if "PYTHONUNSPOOL" not in os.environ and not self.config.pluginmanager.has_plugin("dsession"):
                for name, value in _environment_of_children(self.folder, self.keep_data).items():
                    patch.setenv(name, value)
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if marker := item.get_closest_marker("unspool"):
            (self.folder / "marked").mkdir(exist_ok=True)
            item.stash[_DEMAND] = Demand(marker, self.folder / "marked" / _OWN)
        yield

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        if _DEMAND in item.stash:
            item.stash[_DEMAND].check()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        if _DEMAND in item.stash:
            item.stash[_DEMAND].close()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self.passed |= {report.nodeid, report.nodeid.rsplit("@", 1)[0]}  # xdist may add "@group"
        self.whole &= not report.failed

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        folder = getattr(node, "workeroutput", {}).get("unspool")
        if folder and Path(folder).is_dir():
            self.folders[node.gateway.id] = Path(folder)
        else:
            self.unseen.append(f"The worker {node.gateway.id} crashed, or ran on another host.")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.recording.close()
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["unspool"] = str(self.folder)
            return
        if self.config.getoption("collectonly") or session.exitstatus not in (0, 1):
            return
        try:
            self._judge()
        except (unspool.Error, OSError) as error:
            self.text += f"unspool: {error}\n"
            self.failed = True
        if self.failed:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _gather(self) -> list[Path]:
        """Moves the recordings that have anything in them to where they stay until the next session."""
        cache = getattr(self.config, "cache", None)
        output = self._path("unspool_output") or (
            cache.mkdir("unspool") if cache else self.config.rootpath / "unspool-tests"
        )
        output.mkdir(parents=True, exist_ok=True)
        for earlier in output.glob("pytest-*.unspool"):
            if _was_kept_by_a_session(earlier, self.folders):
                earlier.unlink()
        files = []
        for process, folder in sorted(self.folders.items()):
            for path in sorted({folder / _OWN, *folder.glob("*.unspool")}):
                summary = unspool.open(path).summary()
                is_own, is_used = path.name == _OWN, bool(summary.compiles or summary.findings)
                kept = output / (f"pytest-{process}.unspool" if is_own else f"pytest-{process}-{path.name}")
                if not summary.complete and is_own:
                    self.unseen.append(f"The recording stopped early: {summary.fault or 'it was cut off'}.")
                elif not summary.complete and is_used:
                    self.unseen_children.append(
                        f"A test's child was killed as it compiled, or still runs: see {kept.name}."
                    )
                if not is_used:
                    continue
                if kept.exists() and kept.stat().st_size > 0:
                    raise unspool.Error(f"cannot write {kept}: it is not an earlier session's, so it was left as it is")
                shutil.move(path, kept)
                files.append(kept.relative_to(Path.cwd()) if kept.is_relative_to(Path.cwd()) else kept)
        return files

    def _judge(self) -> None:
        baseline, to_write = self._path("unspool_baseline"), self._path("unspool_write_baseline")
        reporter = self.config.pluginmanager.has_plugin("terminalreporter")
        writer = self.config.get_terminal_writer() if reporter else None
        style = (writer.fullwidth, writer.hasmarkup) if writer else (80, False)
        whole = self.whole and _is_whole_suite(self.config)
        run = _native.TestRun(self._gather(), sorted(self.passed), whole, *style)
        if baseline:
            passed, self.text = run.compare(baseline)
            self.failed = not passed
        else:
            self.text = run.text()
        if unseen := self.unseen + self.unseen_children:
            self.text += f"Not all of the session was seen. {' '.join(unseen)}\n"
            self.failed |= bool(to_write or (baseline and (self.unseen or not self.excuses_children)))
        elif to_write:
            run.write_baseline(to_write)
            self.text += f"Wrote {to_write.name}, for the tests that ran.\n"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.text:
            terminalreporter.write_sep("=", "unspool", red=self.failed)
            terminalreporter.write(self.text)

    def pytest_unconfigure(self) -> None:
        # pytest's own last line counts only tests, and may be green.
        if self.failed and (reporter := self.config.pluginmanager.get_plugin("terminalreporter")):
            reporter.write_line("FAILED: see the section unspool above.", red=True, bold=True)
