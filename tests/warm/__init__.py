"""A stand-in for `python` that has imported PyTorch already. Each process of pytest has a fork server behind it."""

import atexit
import functools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_HERE = Path(__file__).parent
_START = (
    "import sys; sys.path[0] = sys.argv.pop(1); function, *arguments = __import__('server').next_program(); "
    "del sys.modules['server']; function(*arguments)"
)
_IMPORT_READS = ("TORCH", "PYTHON", "OMP_", "MKL_", "CUDA_", "LD_", "LC_", "LANG", "TMPDIR", "RANK")
_ENVIRONMENT = dict(os.environ)


def _read_at_import(environment):
    return {name: value for name, value in environment.items() if name.startswith(_IMPORT_READS)}


def can_serve(environment):
    """Not if a variable differs that Python or PyTorch reads as it starts."""
    given = {"TORCHINDUCTOR_CACHE_DIR": ""}  # PyTorch sets this one itself, and reads it late
    wanted = os.environ if environment is None else environment
    return _read_at_import(wanted) | given == _read_at_import(_ENVIRONMENT) | given


@functools.cache
def python():
    folder = Path(tempfile.mkdtemp(prefix="warm-"))
    atexit.register(shutil.rmtree, folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, "-c", _START, _HERE, folder / "socket"], env=_ENVIRONMENT, **pipes)
    atexit.register(server.stdin.close)
    assert server.stdout.readline(), "the fork server did not start"
    client = shlex.join([sys.executable, "-I", "-S", str(_HERE / "client.py"), str(folder / "socket")])
    (folder / "python").write_text(f'#!/bin/sh\nexec {client} "$@"\n')
    (folder / "python").chmod(0o755)
    return folder / "python"
