"""Stands between the program and its compiled functions, and picks the calls to check."""

from __future__ import annotations

import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401 - their pools must stop after `_finish`, so they register first
import contextlib
import dataclasses
import functools
import multiprocessing.util
import os
import sys
import threading
import weakref
from types import FunctionType, MethodType
from typing import Any

import torch
from torch import fx
from torch._dynamo import eval_frame
from torch._dynamo.output_graph import OutputGraph
from unspool._verify import isolation, routing
from unspool._verify.ambient import set_eval_frame, untraced
from unspool._verify.calls.runs import Call, module_of
from unspool._verify.checked_call import CheckedCall
from unspool._verify.comparison import Hindered, hindrance_of
from unspool._verify.exports.watcher import ExportWatcher
from unspool._verify.faults import Faults
from unspool._verify.graphs.backends import Backend
from unspool._verify.graphs.check import GraphCheck
from unspool._verify.graphs.graph import Graph
from unspool._verify.ledger import Entry, Ledger
from unspool._verify.recording import Recording
from unspool._verify.sampling import FIRST_FEW, Sampler
from unspool._verify.wrapping import Function, is_compiled_by_pytorch, stand_in_for


@dataclasses.dataclass
class Options:
    calls: int = 0
    time_limit: float = 600
    keep_data: bool = False


def _name_of(function: Function) -> str:
    module = module_of(function)
    if module is not None:
        return f"{type(module).__name__}.forward"
    return str(getattr(function, "__qualname__", "A compiled function")).rpartition("<locals>.")[2]


def _backend_key(callback: Any) -> object:
    """A function that is given to another backend begins a new sample."""
    for name in ("_torchdynamo_orig_backend", "_torchdynamo_orig_callable"):
        while (inner := getattr(callback, "__dict__", {}).get(name)) is not None:
            callback = inner
    backend = getattr(callback, "compiler_fn", callback)
    return getattr(callback, "compiler_name", None), getattr(backend, "__code__", None)


class Verifier:
    """It verifies until it is closed."""

    def __init__(self, recording: Recording, options: Options) -> None:
        self.recording = recording
        self._options = options
        self._open = True
        self._graphs: weakref.WeakSet[Graph] = weakref.WeakSet()
        self._process = 0
        self.exports = ExportWatcher(self._own_books, recording.attach_export, options.time_limit)
        self._begin_process()
        self._patch()

    def _own_books(self) -> Verifier:
        if os.getpid() != self._process:
            self._begin_process()
        if not self._is_finish_arranged:
            self._arrange_finish()
        return self

    def _begin_process(self) -> None:
        """A forked child has a recording of its own, without the graphs that it inherits."""
        self._process = os.getpid()
        self.ledger = Ledger(self.recording)
        self.faults = Faults(self.ledger, self.recording, self._options.time_limit, self._options.keep_data)
        self.listening: dict[GraphCheck, None] = {}
        self._samplers: dict[object, Sampler] = {}
        self._is_finish_arranged = False
        self.exports.forget_models()
        for each in self._graphs:
            each.compile_id = each.graph_id = each.checks = 0

    def _arrange_finish(self) -> None:
        """What is left to do may compile, so it comes before Python stops its threads. A worker never gets there."""
        self._is_finish_arranged = True
        finish = weakref.WeakMethod(self._finish)
        with contextlib.suppress(RuntimeError):  # Python is stopping already
            threading._register_atexit(lambda: (finish() or bool)())  # type: ignore[attr-defined]
        multiprocessing.util.Finalize(None, lambda: (finish() or bool)(), exitpriority=0)

    @untraced
    def _finish(self) -> None:
        if os.getpid() != self._process or not self.ledger.counts["calls"]:
            return
        for each in list(self.listening):
            each.stop_listening()
        self.faults.locate_the_rest()
        self.ledger.store_counts()

    def close(self) -> None:
        if not self._open:
            return
        self._open = False
        self.exports.close()
        for owner, name, ours, original in self._patches:
            if vars(owner).get(name) is not ours:
                continue
            if original is None:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
        self._finish()

    def _patch(self) -> None:
        context, call_backend = eval_frame.OptimizeContext, OutputGraph.call_user_compiler
        decorate, autograd = context.__call__, torch._C._dynamo.compiled_autograd
        set_compiler = autograd.set_autograd_compiler

        @untraced
        def wrap(owner: Any, function: Any) -> Any:
            made = decorate(owner, function)
            is_plain = isinstance(made, FunctionType) and not getattr(owner, "export", False)
            is_ours = is_plain and self._open and not is_compiled_by_pytorch()
            return self._wrapped(made, _backend_key(getattr(owner, "callback", None))) if is_ours else made

        def compile_graph(output: Any, module: fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
            is_ours = routing.current.route is not None and self._open and not output.export
            graph = self._graph_of(module, output) if is_ours and getattr(output, "package", None) is None else None
            if graph is None:
                return call_backend(output, module, *args, **kwargs)
            if not isolation.is_sealed:  # there, every graph runs in eager
                graph.live = call_backend(output, module, *args, **kwargs)
            return routing.switch_for(graph)

        @untraced
        def set_autograd_compiler(compiler: Any, *args: Any, **kwargs: Any) -> Any:
            """It would trace the hooks that listen for a backward."""
            for each in list(self.listening) if compiler is not None else ():
                each.stop_listening(Hindered("unseen_backward", "compiled autograd runs its backward"))
            return set_compiler(compiler, *args, **kwargs)

        self._patches: list[tuple[Any, str, Function, Any]] = [
            (context, "__call__", wrap, vars(context).get("__call__")),
            (OutputGraph, "call_user_compiler", compile_graph, call_backend),
            (autograd, "set_autograd_compiler", set_autograd_compiler, set_compiler),
        ]
        if torch.distributed.is_available():
            groups = torch.distributed.distributed_c10d
            update_group = groups._update_default_pg

            @untraced
            def update_default_group(group: Any) -> None:
                """A graph with collectives can be compiled only while its process groups are known."""
                if group is None and os.getpid() == self._process:
                    self.faults.locate_the_rest(only_communicating=True)
                update_group(group)

            self._patches.append((groups, "_update_default_pg", update_default_group, update_group))
        for owner, name, ours, _ in self._patches:
            setattr(owner, name, ours)

    def _graph_of(self, module: fx.GraphModule, output: Any) -> Graph | None:
        try:
            position = (0, 0) if isolation.is_sealed else self.recording.position()
            graph = Graph(module, Backend.of(output.compiler_fn), *position)
        except Exception as error:
            hindrance_of(error)
            self.ledger.counts["unchecked_graphs"] += 1
            self.recording.store_count("unchecked_graphs", self.ledger.counts["unchecked_graphs"])
            return None
        self._graphs.add(graph)
        return graph

    def _wrapped(self, compiled: Function, backend: object) -> Function:
        eager: Function = vars(compiled)["_torchdynamo_orig_callable"]
        current = routing.current

        @functools.wraps(compiled)
        def verified(*args: Any, **kwargs: Any) -> Any:
            # Dynamo may be watching, so nothing but these two is called until it has been switched off.
            if current.eager:
                return eager(*args, **kwargs)
            if current.route is not None or not self._open or isolation.is_sealed:
                return compiled(*args, **kwargs)
            callback = set_eval_frame(None)
            try:
                return self._call(Call(eager, compiled, args, kwargs), backend)
            finally:
                set_eval_frame(callback)

        return stand_in_for(compiled, verified)

    def _call(self, call: Call, backend: object) -> Any:
        if torch._guards.TracingContext.try_get() is not None or torch.compiler.is_compiling():
            return call.compiled(*call.args, **call.kwargs)
        self._own_books()
        # In a backward, as when a checkpoint computes it again, a call is no new call of the program's.
        is_own = torch._C._current_graph_task_id() == -1
        for each in list(self.listening) if is_own else ():
            if each.watch is not None and each.watch.is_abandoned():
                each.stop_listening()
        module = module_of(call.eager)
        inner = getattr(call.eager, "__wrapped__", call.eager) if module is None else module
        owner = getattr(inner, "__self__", None)
        key = backend, id(owner), inner.__code__ if isinstance(inner, (FunctionType, MethodType)) else id(inner)
        sampler = self._samplers.get(key) or self._samplers.setdefault(key, Sampler())
        is_sampled = is_own and sampler.takes(module, call.args, call.kwargs)
        checked = CheckedCall(self, Entry(_name_of(call.eager), sampler.calls), sampler, is_sampled)

        def count() -> None:
            self.ledger.counts["calls"] += is_own or checked.is_checked
            if any(each.checks < FIRST_FEW for each in checked.entry.graphs):
                sampler.ask_for_next()

        result = checked.run(call, count)
        if checked.entry.graphs and 0 < self._options.calls <= self.ledger.counts["calls"]:
            self._end_program()
        return result

    def _end_program(self) -> None:
        """At once: its own clean-up might save a checkpoint of a run cut short."""
        self.close()
        self.recording.end_early(self._options.calls)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        for worker in multiprocessing.active_children():
            worker.terminate()
        os._exit(0)
