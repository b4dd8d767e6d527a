"""Stands between the program and its compiled functions, and notes each outermost call."""

from __future__ import annotations

import atexit
import collections
import contextlib
import dataclasses
import functools
import inspect
import sys
import threading
import time
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import torch
from torch import fx
from torch._dynamo import eval_frame
from torch._dynamo.output_graph import OutputGraph
from unspool._fix import notes
from unspool._fix.inside import anchors, pinning
from unspool._fix.inside.observing import Observation
from unspool._fix.inside.stopping import Stopper
from unspool._fix.inside.surroundings import note_caller, note_surroundings
from unspool._fix.orders import Orders
from unspool._verify.ambient import aside, set_eval_frame, untraced
from unspool._verify.calls.runs import module_of
from unspool._verify.judging.arithmetic import Arguments, Jitter, Keywords
from unspool._verify.wrapping import Function, is_compiled_by_pytorch, stand_in_for

#: Of each function. Later calls are followed thoroughly only when their number is a power of two.
_THOROUGH_CALLS = 12
#: Of each function. Of later calls nothing is kept.
_MOST_CALLS = 1000
End = Callable[[object, BaseException | None], None]


class _JitterAmongRanks(Jitter):
    """All ranks run this way, so they may communicate."""

    def dispatch(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        return operator(*args, **kwargs) if "c10d" in operator.namespace else super().dispatch(operator, args, kwargs)


class _Depth(threading.local):
    in_call = False
    in_compiled = False


def _named(function: Function, args: Arguments, kwargs: Keywords) -> tuple[str, str, dict[str, Any]]:
    """As `anchors` would find them in the function's frame."""
    module = module_of(function)
    is_method = isinstance(function, MethodType)
    if module is not None and (not is_method or function.__name__.endswith(anchors.MODULE_CALL)):
        return anchors.of_module(module), type(module).__name__, {"self": module, "args": args, "kwargs": kwargs}
    if isinstance(function, MethodType):
        args = function.__self__, *args
        function = function.__func__
    if isinstance(function, FunctionType):
        with contextlib.suppress(TypeError):
            bound = inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
            bound.apply_defaults()
            roots = {**bound.arguments, **anchors.globals_of(function.__code__, function.__globals__)}
            return anchors.of_code(function.__code__), function.__code__.co_name, roots
    name = str(getattr(function, "__name__", type(function).__name__))
    return name, name, {"self": function, "args": args, "kwargs": kwargs}


class Watcher:
    def __init__(self, orders: Orders, uncompiled: anchors.Anchors, close_recording: Callable[[], None]) -> None:
        self._orders, self._close_recording = orders, close_recording
        self._work = notes.Work()
        self._depth = _Depth()
        self._numbers: collections.Counter[str] = collections.Counter()
        self._stop_listening: dict[str, Callable[[], None]] = {}
        self._stopper = Stopper(orders, self._end_early)
        self._jitter = orders.manner.jitter and _JitterAmongRanks(*orders.manner.jitter)
        uncompiled.begin = self._begin
        atexit.register(self._note_ending)
        self._patch()

    def _note(self, note: notes.Note) -> None:
        notes.add(self._orders.folder, note)

    def _note_ending(self) -> None:
        self._note(self._work)
        note_surroundings(self._orders.folder)

    def _end_early(self) -> None:
        self._note_ending()
        self._close_recording()

    def _patch(self) -> None:
        decorate, call_backend = eval_frame.OptimizeContext.__call__, OutputGraph.call_user_compiler
        inductor = torch._TorchCompileInductorWrapper.__call__

        @untraced
        def wrap(owner: Any, function: Any) -> Any:
            made = decorate(owner, function)
            if not isinstance(made, FunctionType) or getattr(owner, "export", False) or is_compiled_by_pytorch():
                return made
            note_caller(self._orders.folder)
            return self._wrapped(made)

        def compile_graph(output: Any, module: fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
            graphs = [each.graph for each in module.modules() if isinstance(each, fx.GraphModule)]
            size = sum(node.op.startswith("call_") for graph in graphs for node in graph.nodes)
            compiled = call_backend(output, module, *args, **kwargs)
            if output.export or not self._depth.in_compiled:
                return compiled
            work = self._work
            work.graphs += 1

            def run_graph(*inputs: Any) -> Any:
                work.graph_runs += 1
                work.operations += size
                return compiled(*inputs)

            return run_graph

        def run_inductor(wrapper: Any, module: fx.GraphModule, inputs: Any, **options: Any) -> Any:
            self._work.used_inductor = True
            if self._orders.manner.quick:
                return torch._dynamo.lookup_backend("aot_eager")(module, inputs)
            return inductor(wrapper, module, inputs, **options)

        eval_frame.OptimizeContext.__call__ = wrap  # type: ignore[method-assign, assignment]
        OutputGraph.call_user_compiler = compile_graph  # type: ignore[method-assign, assignment]
        torch._TorchCompileInductorWrapper.__call__ = run_inductor  # type: ignore[method-assign, assignment]

    def _wrapped(self, compiled: Function) -> Function:
        eager: Function = vars(compiled)["_torchdynamo_orig_callable"]
        chosen, depth = eager if self._orders.manner.eager else compiled, self._depth

        @functools.wraps(compiled)
        def watched(*args: Any, **kwargs: Any) -> Any:
            # Dynamo may be watching, so no function of Python's is called until it has been switched off.
            if depth.in_compiled:
                return chosen(*args, **kwargs)
            callback, tracer = set_eval_frame(None), sys.gettrace()
            sys.settrace(None)
            try:
                return self._call(eager, chosen, args, kwargs)
            finally:
                sys.settrace(tracer)
                set_eval_frame(callback)

        return stand_in_for(compiled, watched)

    def _call(self, eager: Function, chosen: Function, args: Arguments, kwargs: Keywords) -> Any:
        anchor, title, roots = _named(eager, args, kwargs)
        end = self._begin(anchor, title, roots, eager)
        result = error = None
        self._depth.in_compiled = True
        try:
            with self._jitter or contextlib.nullcontext():
                result = chosen(*args, **kwargs)
            return result
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._depth.in_compiled = False
            if end is not None:
                end(result, error)

    def _begin(self, anchor: str, title: str, roots: dict[str, Any], function: Function | None = None) -> End | None:
        # In a backward, as when a checkpoint computes it again, a call is no new call of the program's.
        if self._depth.in_call or torch.compiler.is_compiling() or torch._C._current_graph_task_id() != -1:
            return None
        self._stopper.before_call(anchor not in self._numbers)
        self._numbers[anchor] += 1
        name = notes.CallName(anchor, self._numbers[anchor], title)
        if function is not None and not self._orders.setup.anchors:  # a frame does not lead to its function
            roots = {**roots, "the function": function}
        observation = self._observe(name, roots)
        inputs, graphs = observation.begin(), self._work.graphs
        if anchor in self._stop_listening:
            self._stop_listening[anchor]()
        self._stop_listening[anchor] = observation.listen_for_gradients(
            lambda outcome: self._note(notes.Gradient(name, outcome))
        )
        self._depth.in_call = True
        start = _clocks()

        def end(result: object, error: BaseException | None) -> None:
            seconds, processor_seconds = (now - then for now, then in zip(_clocks(), start, strict=True))
            is_new = self._work.graphs != graphs
            if name.number <= _MOST_CALLS:
                call = notes.Call(name, observation.end(result, error), inputs, seconds, processor_seconds, is_new)
                aside(lambda: self._note(call))
                self._note(dataclasses.replace(self._work))
            if self._orders.setup.pinned_to:
                pinning.pin_gradients(result)
            self._stopper.after_call(is_new or name.number == 1)
            self._depth.in_call = False

        return end

    def _observe(self, name: notes.CallName, roots: dict[str, Any]) -> Observation:
        pinned_to = self._orders.setup.pinned_to
        is_sampled = name.number <= _THOROUGH_CALLS or name.number.bit_count() == 1
        observation = Observation(roots, thorough=is_sampled or bool(pinned_to))
        if self._orders.manner.keeps_inputs:
            aside(lambda: pinning.store(pinned_to, name, observation.tensors()))
        elif pinned_to:
            aside(lambda: pinning.restore(pinned_to, name, observation.tensors()))
        return observation


def _clocks() -> tuple[float, float]:
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
    return time.perf_counter(), time.process_time()
