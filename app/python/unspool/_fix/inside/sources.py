"""Has Python run the edited text of a file, while the file itself stays as it is."""

from __future__ import annotations

import importlib.util
import io
import linecache
import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType
from typing import Any

#: By the name that its code has. engine/capture/source_files.cpp reads this in place of the file.
texts: dict[str, str] = {}


def serve(sources: dict[str, bytes], on_load: Callable[[str], None], before_main: Callable[[], None]) -> None:
    """`before_main` is called once nothing else will change the trace function."""

    def edited(name: str) -> bytes | None:
        data = sources.get(os.path.realpath(name))
        if data is not None:
            texts[name] = text = importlib.util.decode_source(data)
            linecache.cache[name] = len(data), None, io.StringIO(text).readlines(), name
            on_load(os.path.realpath(name))
        return data

    def get_code(loader: SourceFileLoader, module: str) -> CodeType | None:
        data = edited(loader.path)
        return plain_code(loader, module) if data is None else loader.source_to_code(data, loader.path)

    def open_code(name: str) -> Any:
        """A child that multiprocessing spawns reads the script through this."""
        data = edited(name)
        return plain_open(name) if data is None else io.BytesIO(data)

    def replace_script(frame: FrameType, _event: str, _value: object) -> None:
        """Python reads a script without any hook. So the edited one runs as that begins, and then the process ends."""
        if frame.f_globals is not vars(sys.modules["__main__"]):
            return
        sys.settrace(None)
        name = frame.f_code.co_filename
        code = compile(edited(name) or b"", name, "exec", dont_inherit=True)
        sys.call_tracing(run_script, (code, frame.f_globals))
        raise SystemExit

    def run_script(code: CodeType, names: dict[str, Any]) -> None:
        before_main()
        exec(code, names)

    plain_code, plain_open = SourceFileLoader.get_code, io.open_code
    if sources:
        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        io.open_code = open_code  # type: ignore[assignment]
    if os.path.realpath(sys.argv[0]) in sources:
        sys.settrace(replace_script)
    else:
        before_main()
