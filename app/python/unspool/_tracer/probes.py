"""Small functions that guards, graphs and replay call."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


def pack(*items: Any) -> tuple[Any, ...]:
    return items


def apply(call: tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]) -> None:
    function, args, kwargs = call
    function(*args, **kwargs)


def raised_by(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> type[Exception] | None:
    try:
        function(*args, **kwargs)
    except Exception as error:
        return type(error)
    return None


def real_power(base: Any, exponent: float) -> Any:
    """The trace took the result for a float. If it is not, the call runs as plain Python."""
    result = base**exponent
    if isinstance(result, complex):
        raise ArithmeticError("a fractional power of a negative number")
    return result


def import_from(module: Any, name: str) -> Any:
    """What `from module import name` gives when the module has no such attribute: a submodule being imported."""
    parent = getattr(module, "__name__", "<unknown module name>")
    if f"{parent}.{name}" in sys.modules:
        return sys.modules[f"{parent}.{name}"]
    path = getattr(module, "__file__", None)
    raise ImportError(
        f"cannot import name {name!r} from {parent!r} ({path or 'unknown location'})", name=parent, path=path
    )


def merge_groups(original: Any, outcomes: list[Any]) -> Any:
    """What a `try` with `except*` clauses raises in the end, if anything. Python 3.11 does not export its own."""
    errors = [each for each in outcomes if each is not None]
    if not errors or not isinstance(original, BaseExceptionGroup):
        return errors[0] if errors else None

    def leaves(error: BaseException) -> list[int]:
        inner = error.exceptions if isinstance(error, BaseExceptionGroup) else None
        return [id(error)] if inner is None else [leaf for each in inner for leaf in leaves(each)]

    def is_part(error: BaseException) -> bool:
        return all(
            getattr(error, name) is getattr(original, name) for name in ("__traceback__", "__cause__", "__context__")
        )

    kept = {leaf for each in errors if is_part(each) for leaf in leaves(each)}
    rest = original.subgroup(lambda error: id(error) in kept)
    errors = [each for each in errors if not is_part(each)] + ([] if rest is None else [rest])
    return errors[0] if len(errors) == 1 else BaseExceptionGroup("", errors)
