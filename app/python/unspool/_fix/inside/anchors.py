"""Sees the calls of chosen functions and modules where they are not compiled.

An edit that moves the boundary leaves other compiled calls than the original has. Then both versions are compared at
the outermost call that either of them compiles.
"""

from __future__ import annotations

import dis
import inspect
import os
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from unspool._verify.owners import is_users_file

#: Takes an anchor, a name for users and the arguments. It gives what takes the result and the exception, or None.
Begin = Callable[[str, str, dict[str, Any]], Callable[[object, BaseException | None], None] | None]
MODULE_CALL = "_call_impl"


def of_module(module: object) -> str:
    return f"{type(module).__qualname__}()"


def of_code(code: CodeType) -> str:
    """An edit moves lines, so those are no part of it."""
    return f"{os.path.basename(code.co_filename)}:{code.co_name}"


def globals_of(code: CodeType, names: dict[str, Any]) -> dict[str, Any]:
    """Those that a function of the user's names."""
    return {each: names[each] for each in code.co_names if each in names} if is_users_file(code.co_filename) else {}


class Anchors:
    def __init__(self, anchors: frozenset[str]) -> None:
        self._anchors = anchors
        self._names = {each.rpartition(":")[2] for each in anchors} | {MODULE_CALL}
        self.begin: Begin | None = None

    def start(self) -> None:
        if self._anchors:
            sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, _event: str, _value: object) -> Any:
        code = frame.f_code
        if code.co_name not in self._names or self.begin is None:
            return None
        arguments = inspect.getargvalues(frame)
        module = arguments.locals.get("self") if code.co_name == MODULE_CALL else None
        anchor = of_code(code) if module is None else of_module(module)
        if anchor not in self._anchors:
            return None
        names = filter(None, [*arguments.args, arguments.varargs, arguments.keywords])
        title = code.co_name if module is None else type(module).__name__
        roots = {name: arguments.locals[name] for name in names if name in arguments.locals}
        end = self.begin(anchor, title, roots | globals_of(code, frame.f_globals))
        if end is None:
            return None
        frame.f_trace_lines = False
        raised: list[BaseException | None] = [None]

        def on_event(frame: FrameType, event: str, value: Any) -> Any:
            if event == "exception":
                raised[0] = value[1]
            elif event == "return":
                returns = dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith(("RETURN", "YIELD"))
                end(value, None if returns else raised[0])
            return on_event

        return on_event
