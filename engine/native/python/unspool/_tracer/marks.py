"""Models of the functions that Dynamo's decorators and settings single out."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from torch.utils import _pytree as pytree
from unspool._native import Cause, tracer
from unspool._tracer.nodes import capture, invoke, name_of, outline

Function = Callable[..., Any]


def compiling(_function: Function) -> bool:
    return True


def graph_break(_function: Function, msg: str = "") -> None:
    tracer.graph_break(
        Cause.explicit_break,
        "Call of graph_break",
        f"The program asks for a break here. {msg}".strip(),
        ["Remove the call."],
    )


def skip_frame(_function: Function, msg: str = "") -> None:
    why = f"The program asks for this frame to run as plain Python. {msg}".strip()
    tracer.graph_break(Cause.skip_frame, "Call of skip_frame", why, ["Remove the call."])
    tracer.skip_frame()


def mark(decorator: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A decorator of Dynamo's, applied inside the trace."""
    return decorator(*args, **kwargs)


def compile(_function: Function, model: Any = None, **_options: Any) -> Any:
    """What is compiled inside a trace is inlined into it."""
    return _unchanged if model is None else model


def _unchanged(model: Any) -> Any:
    return model


def constant_result(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    tracer.pin(result)
    return result


def _nameable(function: Function) -> bool:
    return hasattr(function, "__code__") and name_of(function).isidentifier()


def in_graph(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    before, name = outline(args, kwargs), name_of(function)
    if _nameable(function):
        result = capture("opaque", function, args, kwargs)
    else:
        result = capture("opaque", invoke, (function, *args), kwargs, name)
    if outline(args, kwargs) != before:
        tracer.graph_break(
            Cause.unsupported, f"{name} changes its arguments", "A node is given copies of lists and dicts.", []
        )
    return result


class _Flat:
    """A function of any pytrees, as one of their leaves."""

    def __init__(self, function: Function, inputs: pytree.TreeSpec) -> None:
        self.function, self.inputs = function, inputs
        self.outputs: pytree.TreeSpec | None = None

    def __call__(self, *leaves: Any) -> Any:
        args, kwargs = pytree.tree_unflatten(leaves, self.inputs)
        flat, self.outputs = pytree.tree_flatten(self.function(*args, **kwargs))
        return flat[0] if self.outputs.is_leaf() else flat


def nonstrict(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    leaves, inputs = tracer.call(pytree.tree_flatten, ((args, kwargs),), {})
    flat = _Flat(function, inputs)
    tracer.pin(flat)
    results = capture("opaque", invoke, (flat, *leaves), {}, name_of(function))
    if flat.outputs is None or flat.outputs.is_leaf():
        return results
    tracer.pin(flat.outputs)
    return tracer.call(pytree.tree_unflatten, (results, flat.outputs), {})


def logging_functions() -> tuple[Any, Any]:
    """Those that Dynamo's config says to run after the graph, and those that it says to leave out."""
    config = sys.modules["torch._dynamo.config"]
    read = config.__getattr__  # twice as fast as an attribute, which first fails and makes an error's message
    can_ignore = "ignore_logging_functions" in vars(config).get("_config", ())
    return read("reorderable_logging_functions"), read("ignore_logging_functions") if can_ignore else ()


def reordered(function: Function, /, *args: Any, **kwargs: Any) -> None:
    tracer.defer((function, args, kwargs))


def dropped(_function: Function, /, *_args: Any, **_kwargs: Any) -> None:
    return None
