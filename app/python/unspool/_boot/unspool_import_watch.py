"""Waits for a module to be imported. It imports nothing itself, since every recorded Python loads it at start-up."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class ImportWatch:
    """Calls `then` once the module has been imported, which may be now.

    Importing torch ourselves would defeat a program that sets environment variables before its own import.
    """

    def __init__(self, name: str, then: "Callable[[], None]") -> None:
        self.name = name
        self.then = then
        if name in sys.modules:
            then()
        else:
            sys.meta_path.insert(0, self)

    def close(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != self.name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                loader: Any = _Loader(self, spec)
                spec.loader = loader
                return spec
        return None


class _Loader:
    """Stands in for a module's loader until the module is run, and then steps aside."""

    def __init__(self, watch: ImportWatch, spec: "ModuleSpec") -> None:
        self.watch = watch
        self.spec = spec
        self.real: Any = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.real, name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self.spec.loader = self.real
        self.real.exec_module(module)
        self.watch.close()
        self.watch.then()
