"""The pytest plugin. Every pytest loads it, so it stands outside the package `unspool`, which loads the engine."""

from __future__ import annotations

import argparse
from typing import Any

import pytest
from unspool_pytest.root_folder import refuse_misled_root

_SESSION = "unspool-session"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("unspool", "graph breaks and recompiles")
    group.addoption("--unspool", action="store_true", help="Record what is compiled, and name each finding's tests.")
    group.addoption(
        "--unspool-baseline",
        metavar="FILE.json",
        help="Fail if a finding is new or worse than in this file, or if code is no longer compiled.",
    )
    group.addoption("--unspool-write-baseline", metavar="FILE.json", help="Write the findings to this file.")
    group.addoption("--unspool-output", metavar="DIR", help="Keep the recordings here, and not in pytest's cache.")
    group.addoption("--unspool-keep-data", action="store_true", help="Record as `unspool record --keep-data` does.")


def _start(config: pytest.Config, options: argparse.Namespace) -> None:
    endings = ("", "_baseline", "_write_baseline", "_output", "_keep_data")
    asked = any(getattr(options, "unspool" + each, None) for each in endings)
    if asked and not config.pluginmanager.has_plugin(_SESSION):
        from unspool_pytest.session import RecordedSession

        config.pluginmanager.register(RecordedSession(config, options.unspool_keep_data), _SESSION)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    refuse_misled_root(early_config, args)
    # This early, because a conftest.py may compile as it is imported.
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "unspool(breaks=0, recompiles=0): under --unspool, fail the test if it compiles nothing, or has more graph "
        "breaks or recompiles than this. None allows any number.",
    )
    _start(config, config.option)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if config.pluginmanager.has_plugin(_SESSION):
        return
    passed = terminalreporter.stats.get("passed", [])
    unchecked = sum(getattr(each, "unspool_unchecked", False) for each in passed)
    if unchecked:
        tests = "1 test was" if unchecked == 1 else f"{unchecked} tests were"
        terminalreporter.write_line(f"{tests} marked unspool and not checked. Add --unspool.", yellow=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Any:
    outcome = yield
    if item.get_closest_marker("unspool") and not item.config.pluginmanager.has_plugin(_SESSION):
        outcome.get_result().unspool_unchecked = True
