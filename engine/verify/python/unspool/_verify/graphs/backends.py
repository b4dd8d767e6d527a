"""Compiles a graph for an experiment. Dynamo has no part in it, so its caches and counters stay as they are."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from unspool._verify.judging.tensors import is_subclass

Function = Callable[..., Any]


class Unfit(Exception):
    """The code that was compiled for one call's inputs may not run on another's."""


def _fake_inputs(args: Sequence[Any], dynamic: list[tuple[int, ...]]) -> tuple[Any, list[Any]]:
    """Dynamic sizes that are equal get one symbol."""
    from torch._dynamo.source import LocalSource
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

    sizes = ShapeEnv()
    mode = FakeTensorMode(shape_env=sizes, allow_non_fake_inputs=True)
    fakes: list[Any] = []
    for index, (value, dimensions) in enumerate(zip(args, dynamic, strict=True)):
        source = LocalSource(f"input{index}")
        if isinstance(value, Tensor) and is_subclass(value):
            fakes.append(mode.from_tensor(value, source=source, static_shapes=True))
        elif isinstance(value, Tensor):
            kinds = [DimDynamic.DUCK if each in dimensions else DimDynamic.STATIC for each in range(value.dim())]
            context: Any = StatelessSymbolicContext(dynamic_sizes=kinds)
            fakes.append(mode.from_tensor(value, source=source, symbolic_context=context))
        elif type(value) is int and dimensions and value > 1:
            symbol = sizes.create_symbol(value, source, DimDynamic.DUCK)
            fakes.append(sizes.create_symintnode(symbol, hint=value, source=source))
        else:
            fakes.append(value)
    return mode, fakes


def _has_its_constants(fake: Any, real: Any) -> bool:
    """The offset in the storage is left out, as it is from Dynamo's guards."""
    if not isinstance(fake, Tensor):
        return type(fake) is not int or bool(fake == real)
    pairs = zip((*fake.shape, *fake.stride()), (*real.shape, *real.stride()), strict=True)
    return all(type(traced) is not int or traced == given for traced, given in pairs)


def _changed_settings() -> dict[str, Any]:
    """Inductor's plain ones."""
    from torch._inductor import config

    lines = getattr(config, "codegen_config", str)().splitlines()
    found = (
        re.fullmatch(r"torch\._inductor\.config\.([\w.]+) = (True|False|None|[\d.]+|'\w*')", each) for each in lines
    )
    return {each[1]: ast.literal_eval(each[2]) for each in found if each}


class Backend:
    def __init__(self, name: str, function: Function, settings: dict[str, Any] | None = None) -> None:
        self.name = name
        self.function = function
        #: Inductor's, from the `mode` and `options` of torch.compile. None for any other backend.
        self.settings = settings
        #: Those that the program had changed when it compiled. They may be other by the time of an experiment.
        self.changed_settings = {} if settings is None else _changed_settings()
        self.draws_its_own = self._is_set("fallback_random") is False
        self.uses_cuda_graphs = bool(self._is_set("triton.cudagraphs")) and torch.cuda.is_initialized()  # type: ignore[no-untyped-call]

    @staticmethod
    def of(compiler: Any) -> Backend:
        """From what Dynamo calls."""
        inner = compiler
        while (wrapped := getattr(inner, "__dict__", {}).get("__wrapped__")) and "Debug" in type(inner).__name__:
            inner = wrapped
        if (under_ddp := getattr(getattr(inner, "__self__", None), "backend_compile_fn", None)) is not None:
            return Backend.of(under_ddp)
        name = str(getattr(compiler, "__name__", type(inner).__name__))
        return Backend(name, inner, dict(getattr(inner, "config", {})) if name == "inductor" else None)

    @staticmethod
    def named(name: str) -> Backend:
        from torch._dynamo.backends.registry import lookup_backend

        return Backend(name, lookup_backend(name))

    @property
    def stage(self) -> str:
        return "inductor" if self.settings is not None else "aot" if self.name.startswith("aot_eager") else "backend"

    @property
    def is_programs(self) -> bool:
        """Whether compiling with it, or running what it compiles, may run the program's own Python."""
        return self.stage == "backend" and self.name != "eager"

    def _is_set(self, setting: str) -> bool | None:
        if self.settings is None:
            return None
        from torch._inductor import config

        value: Any = config
        for name in setting.split("."):
            value = getattr(value, name)
        return bool(self.settings.get(setting, value))

    def compile(self, module: fx.GraphModule, args: Sequence[Any], dynamic: list[tuple[int, ...]]) -> Function:
        """The module is the backend's to change. The result has no guards, so it serves only inputs like these."""
        return self._compile(module, *_fake_inputs(args, dynamic))

    def compile_for_reuse(
        self, module: fx.GraphModule, first: Sequence[Any], args: Sequence[Any], dynamic: list[tuple[int, ...]]
    ) -> Function:
        """Compiles for `first`, and raises `Unfit` unless the guards on sizes let `args` use that code."""
        mode, fakes = _fake_inputs(first, dynamic)
        compiled = self._compile(module, mode, fakes)
        guarded = [each if isinstance(each, (Tensor, int, torch.SymInt)) else None for each in fakes]
        if not (all(map(_has_its_constants, fakes, args)) and mode.shape_env.evaluate_guards_for_args(guarded, args)):
            raise Unfit
        return compiled

    def _compile(self, module: fx.GraphModule, mode: Any, fakes: list[Any]) -> Function:
        from torch._functorch import config

        with contextlib.ExitStack() as stack:
            stack.enter_context(torch._guards.tracing(torch._guards.TracingContext(mode)))
            # Its entries are found by what Dynamo knows of a graph.
            if hasattr(config, "enable_autograd_cache"):
                stack.enter_context(config.patch(enable_autograd_cache=False))
            stack.enter_context(torch.set_grad_enabled(torch.is_grad_enabled()))
            if self.settings is None:
                compiled: Function = self.function(module, fakes)
                return compiled
            from torch._inductor.compile_fx import compile_fx

            settings = {**self.changed_settings, **self.settings, "fallback_random": True, "triton.cudagraphs": False}
            made: Any = compile_fx(module, fakes, config_patches=settings)
            return made  # type: ignore[no-any-return]
