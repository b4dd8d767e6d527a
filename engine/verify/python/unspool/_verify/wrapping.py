"""Puts a function of ours between the program and what torch.compile gave it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

from torch._dynamo.eval_frame import skip_code

Function = Callable[..., Any]
#: These compile in eager too, for ends of their own.
_OWN_COMPILERS = (
    "torch._higher_order_ops",
    "torch.nn.attention",
    "torch.export",
    "torch._export",
    "torch._dynamo.compiled",
)


def is_compiled_by_pytorch() -> bool:
    frame: Any = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("torch", "unspool.")):
        if frame.f_globals["__name__"].startswith(_OWN_COMPILERS):
            return True
        frame = frame.f_back
    return False


def stand_in_for(compiled: Function, ours: Function) -> Function:
    """Dynamo then takes it for its own wrapper, which it neither traces nor compiles again."""
    skip_code(cast(FunctionType, ours).__code__)
    vars(ours)["__wrapped__"] = vars(compiled).get("__wrapped__", vars(compiled)["_torchdynamo_orig_callable"])
    if "_torchdynamo_wrapper_id" in vars(compiled):
        vars(ours)["_torchdynamo_wrapper_id"] = id(ours)
    return ours
