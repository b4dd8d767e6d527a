"""Stands between the program and its exports. It imports little until there is one."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from unspool._boot.unspool_import_watch import ImportWatch
from unspool._fix.orders import Orders


def watch(orders: Orders) -> None:
    @functools.cache
    def checker() -> Any:
        importlib.import_module("torch._dynamo")  # which has the calls watched, by modules that the next one needs
        from unspool._fix.inside.export_check import ExportChecker

        return ExportChecker(orders)

    def stand_in(name: str) -> None:
        module = sys.modules[name]
        export: Callable[..., Any] = module.export

        @functools.wraps(export)
        def watched(*args: Any, **kwargs: Any) -> Any:
            with checker().watching(export, args, kwargs) as made:
                made.append(export(*args, **kwargs))
            return made[0]

        module.export = watched  # type: ignore[attr-defined]

    for name in ("torch.export", "torch.onnx"):
        ImportWatch(name, functools.partial(stand_in, name))
