"""Notes where the program compiles, and what it has imported and set by then."""

from __future__ import annotations

import os
import sys
import traceback

from unspool._fix import notes
from unspool._verify.owners import is_users_file

_OURS = __file__.rpartition("_fix")[0]
#: As this process began.
_variables = dict(os.environ)
_is_first_python = False


def note_start(folder: str) -> bool:
    """Whether this is the first Python of the run."""
    global _is_first_python, _variables
    _variables = dict(os.environ)
    try:
        open(os.path.join(folder, "begun"), "x").close()
    except FileExistsError:
        return False
    _is_first_python = True
    return True


def note_caller(folder: str) -> None:
    """The user's line that compiles or exports. A setting belongs in its file."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        path = frame.f_code.co_filename
        if is_users_file(path) and not path.startswith((_OURS, "<")):
            return notes.add(folder, notes.Compiling(os.path.realpath(path), line))


def note_surroundings(folder: str) -> None:
    files = {name: getattr(each, "__dict__", {}).get("__file__") for name, each in list(sys.modules.items())}
    config = sys.modules["torch._dynamo.config"].get_config_copy()
    surroundings = notes.Surroundings(
        _is_first_python,
        {name: path for name, path in files.items() if isinstance(path, str)},
        {name: value for name, value in os.environ.items() if _variables.get(name) != value},
        {name: value for name, value in config.items() if type(value) in (bool, int)},
    )
    notes.add(folder, surroundings)
