"""The process in which `unspool repro` tries its scripts.

Its standard input is a socket, which gives the name of one script a line. The reply to each is the exception, the
function that raised it, whether it "fails" uncompiled too, and the message, between \\x1f and ending in \\0.
"""

from __future__ import annotations

import os
import runpy
import shutil
import socket
import sys
import traceback
from pathlib import Path


def raised_by(script: Path) -> BaseException | None:
    """The script's exception, without those that Dynamo and Inductor wrap around it."""
    if dynamo := sys.modules.get("torch._dynamo"):
        dynamo.reset()
    try:
        runpy.run_path(str(script), run_name="__main__")
    except Exception as raised:
        error: BaseException = raised
        while inner := getattr(error, "inner_exception", None):
            error = inner
        return error
    return None


def fails_uncompiled(script: Path) -> bool:
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    try:
        return raised_by(script) is not None
    finally:
        del os.environ["TORCHDYNAMO_DISABLE"]


def with_tritons_causes(error: BaseException) -> str:
    """As the recording has it. Triton's compiler gives its reason only in the innermost of its errors."""
    cause = error.__cause__ or error.__context__
    if cause is None or all(each.__name__ != "CompilationError" for each in type(error).__mro__):
        return str(error)
    return f"{error}\n\nCaused by {type(cause).__name__}: {with_tritons_causes(cause)}"


def reply_to(script: Path) -> str:
    error = raised_by(script)
    if error is None:
        return ""
    frames = traceback.extract_tb(error.__traceback__)
    uncompiled = "fails" if fails_uncompiled(script) else "runs"
    message = with_tritons_causes(error).replace("\0", " ").replace("\x1f", " ")
    return "\x1f".join([type(error).__name__, frames[-1].name if frames else "", uncompiled, message])


def main() -> None:
    folder = Path(sys.argv[1])
    with socket.socket(fileno=os.dup(0)) as channel, open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
        try:
            for name in channel.makefile():
                channel.sendall(reply_to(folder / name.strip()).encode(errors="replace") + b"\0")
        finally:  # it gets here only if the command was interrupted, and could not tidy up
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
