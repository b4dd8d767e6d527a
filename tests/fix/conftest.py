import contextlib
import os
import shutil
import sys
import textwrap

import pytest
import unspool
from harness import valid
from unspool._fix import session
from unspool._fix.running.runner import Runner

PRELOADED = ("torch", "torch._dynamo", "torch._inductor.compile_fx", "unspool._fix.inside.watcher")


class ForkingRunner(Runner):
    """Every run of every test is forked from one server, which saves each the import of PyTorch."""

    def start(self):
        self.is_sandboxed = not super().why_no_sandbox()
        super().warm_up(dict.fromkeys(PRELOADED, ""), {})

    def run(self, version, setup, manner, seconds, fresh=False):
        return super().run(version, setup, manner, seconds)

    def why_no_sandbox(self):
        return ""

    def warm_up(self, modules, variables):
        pass

    def go_cold(self):
        pass

    def close(self):
        pass


@pytest.fixture(scope="session")
def _runner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fix")
    (folder / "program.py").touch()
    runner = ForkingRunner([sys.executable, "program.py"], network=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        runner.start()
    yield runner, folder
    with contextlib.suppress(OSError):
        Runner.go_cold(runner)
    Runner.close(runner)


@pytest.fixture
def folder(_runner, monkeypatch):
    """The working folder, empty."""
    runner, path = _runner
    for each in path.iterdir():
        shutil.rmtree(each) if each.is_dir() else each.unlink()
    monkeypatch.chdir(path)
    monkeypatch.setattr(session, "Runner", lambda *_: runner)
    return path


@pytest.fixture
def fix(folder):
    """Runs `unspool fix` on a program, which is given as text. With `edit`, it judges that replacement as a patch."""
    import difflib

    def run(text=None, edit=None, **options):
        if text is not None:
            text = "import torch\n" + textwrap.dedent(text)
            (folder / "program.py").write_text(text)
        if edit:
            assert edit[0] in text
            lines = (each.splitlines(keepends=True) for each in (text, text.replace(*edit)))
            (folder / "edit.diff").write_text("".join(difflib.unified_diff(*lines, "a/program.py", "b/program.py")))
            options["patch"] = "edit.diff"
        return valid("fix", unspool.fix("program.py", **options))

    return run


@pytest.fixture
def needs_sandbox(_runner):
    if not _runner[0].is_sandboxed:
        pytest.skip(f"user {os.geteuid()} cannot make a namespace here")
