"""Has the native engine trace an unchanged program's `torch.compile` and strict `torch.export` calls.

A non-strict export traces no bytecode. `check` runs a draft of it under the export engine.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import inspect
import itertools
import json
import multiprocessing
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch
import unspool
from unspool import _native

Function = Callable[..., Any]

# These compile on the program's behalf. The rest of PyTorch compiles for ends of its own, as an eager `torch.cond`
# does, and relies on Dynamo for them.
_DELEGATES = ("torch.nn.modules.module", "torch.compiler")


@dataclasses.dataclass
class _Forecast:
    """The options of `unspool check`."""

    inline: list[str]
    skip: list[str]
    dry_run: bool
    calls: int

    def rules(self) -> unspool.Rules:
        return unspool.Rules(inline=self.inline, skip=self.skip, base="torch")

    def changed_rules(self) -> str:
        return " ".join([f"--inline {each}" for each in self.inline] + [f"--skip {each}" for each in self.skip])


class _Takeover:
    def __init__(self, recorder: _native.Recorder, forecast: _Forecast | None) -> None:
        self.recorder = recorder
        self.forecast = forecast
        self.calls = itertools.count(1)

    def engine_for(self, target: Function, backend: Any, fullgraph: bool, dry_run: bool = False) -> Function:
        # Importing it here keeps it out of processes that compile nothing, and out of its own import of torch.
        from unspool._tracer.compiled import Compiled

        if self.forecast is None:
            return Compiled(target, backend, fullgraph, dry_run=dry_run)
        dry_run |= self.forecast.dry_run
        return Compiled(target, "eager", fullgraph, self.forecast.rules(), dry_run=dry_run, forecast=True)

    def compile(self, target: Function, backend: Any, fullgraph: bool) -> Function:
        """A real function, as PyTorch's is, so that it binds as a method and is pickled by name."""
        traced = self.engine_for(target, backend, fullgraph)

        @functools.wraps(target.__call__ if isinstance(target, torch.nn.Module) else target)
        def compiled(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or _stance_is_eager():
                return target(*args, **kwargs)
            result = traced(*args, **kwargs)
            self.count_call()
            return result

        vars(compiled)["_torchdynamo_orig_callable"] = target
        return compiled

    def trace_export(self, module: torch.nn.Module, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        """Leaves the module as it was. Whether the export fails is for PyTorch to say, and the recording has why."""
        dry_run = True
        if self.forecast is not None and not self.forecast.dry_run:
            # Only real values can take a forecast past a branch on them.
            with contextlib.suppress(Exception):
                module, args, kwargs = copy.deepcopy((module, args, kwargs))
                dry_run = False
        with _same_random_state(), contextlib.suppress(Exception):
            self.engine_for(module, "eager", True, dry_run)(*args, **kwargs)
        self.count_call()

    def repeat_export(self, export: Function, given: Mapping[str, Any], as_draft: bool) -> None:
        """On a copy of the module, if one can be made, since the program goes on with its own."""
        from unspool._tracer.export_forecast import forecast_export

        with contextlib.suppress(Exception):
            given = {**given, "mod": copy.deepcopy(given["mod"])}
        with _same_random_state():
            forecast_export(self.recorder, export, given, as_draft)
        self.count_call()

    def note_export(self, export: Function, given: Mapping[str, Any]) -> None:
        """Of one that has succeeded. A non-strict one is watched once more, for what it assumed without a word."""
        if not given["strict"]:
            return self.repeat_export(export, given, as_draft=False)
        self.recorder.note_exported()
        self.count_call()

    def list_blockers(self, export: Function, given: Mapping[str, Any]) -> None:
        if given["strict"]:
            self.trace_export(given["mod"], given["args"], given["kwargs"] or {})
        elif self.forecast is not None:
            self.repeat_export(export, given, as_draft=True)

    def count_call(self) -> None:
        """Past `--calls`, ends the process at once: its own clean-up might save a checkpoint of a run cut short."""
        if self.forecast is None or next(self.calls) != self.forecast.calls:
            return
        self.recorder.note("calls", str(self.forecast.calls))
        self.recorder.close()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        for worker in multiprocessing.active_children():
            worker.terminate()
        os._exit(0)


_takeover: _Takeover


@dataclasses.dataclass
class _ModuleContext:
    """What PyTorch's `OptimizedModule` asks for its `forward`, again whenever it is copied or unpickled."""

    module: torch.nn.Module
    backend: Any
    fullgraph: bool

    def __call__(self, _call: Function) -> Function:
        return _takeover.compile(self.module, self.backend, self.fullgraph)


def _same_random_state() -> contextlib.AbstractContextManager[Any]:
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()  # type: ignore[no-untyped-call]
    return torch.random.fork_rng(devices)


def _stance_is_eager() -> bool:
    stance = getattr(sys.modules.get("torch._dynamo.eval_frame"), "_stance", None)
    return getattr(stance, "stance", None) == "force_eager"


def _is_switched_off() -> bool:
    return "1" in (os.environ.get("TORCHDYNAMO_DISABLE"), os.environ.get("TORCH_COMPILE_DISABLE"))


def _backend_of(settings: Mapping[str, Any]) -> Any:
    """The backend, with the `mode` and `options` that were given for it."""
    backend = settings["backend"] or getattr(torch.compiler, "get_default_backend", lambda: "inductor")()
    # Dynamo takes this option for itself. The native engine has no guard that it could do without.
    options = {name: value for name, value in (settings["options"] or {}).items() if name != "guard_filter_fn"}
    mode = None if settings["mode"] == "default" else settings["mode"]
    if backend == "eager" or not (mode or options):
        return backend
    from torch._dynamo.backends.registry import lookup_backend
    from unspool._tracer.compiled import NamedBackend

    if backend == "inductor":
        from torch import _inductor

        options = {**_inductor.list_mode_options(mode or "default"), **options}
        return NamedBackend(functools.partial(_inductor.compile, options=options))
    extras = {name: value for name, value in (("mode", mode), ("options", options)) if value}
    configured = functools.partial(lookup_backend(backend), **extras)
    return NamedBackend(configured) if isinstance(backend, str) else configured


def _compiled(model: Any, settings: Mapping[str, Any]) -> Any:
    if not callable(model):
        raise TypeError(f"torch.compile needs a function or a module, not {type(model).__name__}")
    if settings["disable"] or _is_switched_off():
        return model
    backend, fullgraph = _backend_of(settings), bool(settings["fullgraph"])
    if isinstance(model, torch.nn.Module):
        from torch._dynamo.eval_frame import OptimizedModule

        context: Any = _ModuleContext(model, backend, fullgraph)
        return OptimizedModule(model, context)
    if isinstance(model, type):
        cls: Any = model
        cls.__call__ = _takeover.compile(cls.__call__, backend, fullgraph)
        return cls
    return _takeover.compile(model, backend, fullgraph)


def _arguments(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """By name, with this PyTorch's defaults."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def _replace_compile(original: Function) -> Function:
    @functools.wraps(original)
    def compile(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return original(*args, **kwargs)
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.startswith("torch.") and caller not in _DELEGATES:
            return original(*args, **kwargs)
        settings = _arguments(original, args, kwargs)
        if settings["model"] is None:
            return lambda model: _compiled(model, settings)
        return _compiled(settings["model"], settings)

    return compile


def _replace_export(original: Function, plain: Function) -> Function:
    @functools.wraps(original)
    def export(*args: Any, **kwargs: Any) -> Any:
        given = _arguments(original, args, kwargs)
        if not isinstance(given["mod"], torch.nn.Module) or not isinstance(given["args"], tuple):
            return original(*args, **kwargs)
        if _takeover.forecast is None or original is not plain:
            _takeover.list_blockers(plain, given)
            return original(*args, **kwargs)
        # The program's own export has the last word. Only if it fails are there blockers to look for.
        try:
            program = original(*args, **kwargs)
        except Exception as error:
            failure = error
        else:
            _takeover.note_export(plain, given)
            return program
        _takeover.list_blockers(plain, given)
        raise failure

    return export


def take_over(recorder: _native.Recorder, forecast_json: str) -> None:
    """For the rest of the process. `forecast_json` is empty under `unspool record`."""
    global _takeover
    forecast = _Forecast(**json.loads(forecast_json)) if forecast_json else None
    _takeover = _Takeover(recorder, forecast)
    recorder.attach_native(str(torch.__version__))
    if forecast is not None:
        recorder.note("forecast", "")
        recorder.note("rules", forecast.changed_rules())
        if forecast.dry_run:
            recorder.note("dry_run", "")
    vars(torch)["compile"] = _replace_compile(torch.compile)
    plain = torch.export.export
    for name in ("export", "draft_export"):
        if hasattr(torch.export, name):
            vars(torch.export)[name] = _replace_export(getattr(torch.export, name), plain)
