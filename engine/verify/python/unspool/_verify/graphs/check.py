"""Checks one run of a graph. The program gets what the live code gives, and that is what is compared."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from unspool._verify.ambient import Ambient, aside, has_saved_tensor_hooks
from unspool._verify.comparison import Comparison, Difference, Hindered, hindrance_of, is_out_of_memory, left_out
from unspool._verify.graphs.backward import BackwardWatch, Entrances
from unspool._verify.graphs.graph import Graph, outputs_of
from unspool._verify.graphs.replay import Backward, Replay
from unspool._verify.graphs.snapshot import Snapshot
from unspool._verify.graphs.tape import Tape
from unspool._verify.isolation import isolated, uses_accelerator
from unspool._verify.judging.judge import Ruling, first_differences
from unspool._verify.judging.outcome import Outcome
from unspool._verify.judging.tensors import is_plain, storage_key
from unspool._verify.limits import deadline_after, has_room

OUTPUT = "the graph's output "
_GRADIENTS = "its gradients"
_PLAIN_INPUTS = (Tensor, int, float, complex, type(None), torch.Generator)


@dataclasses.dataclass
class GraphFault:
    graph: Graph
    replay: Replay
    differences: list[Difference]
    #: Whether the graph drew random numbers, so that other draws may be all there is to it.
    drew: bool
    #: Whether it was seen in a second compile.
    is_second: bool = False
    #: The names of the inputs that the program wrote to between the forward and the backward.
    overwritten: Sequence[str] = ()


class Findings(Protocol):
    """Where a check tells what it finds. The backward's may come long after the call has ended."""

    def note(self, comparison: Comparison) -> None: ...
    def fault(self, fault: GraphFault) -> None: ...
    def wait_for(self, check: GraphCheck, is_owed: bool = True) -> None: ...
    def stop_waiting(self, check: GraphCheck) -> None: ...


def _refuse_transforms() -> None:
    if torch._C._functorch.peek_interpreter_stack() is not None:
        raise Hindered("transform", "a torch.func transform")
    if torch._C._is_tracing() or (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()):  # type: ignore[no-untyped-call]
        raise Hindered("transform", "another tracer")
    if torch.autograd.forward_ad._current_level >= 0:
        raise Hindered("transform", "forward-mode differentiation")


def _compiles_autograd() -> bool:
    module = torch._dynamo.compiled_autograd
    return bool(module.compiled_autograd_enabled or getattr(torch._dynamo.config, "compiled_autograd", False))


class GraphCheck:
    def __init__(self, graph: Graph, findings: Findings) -> None:
        #: Whether the live forward was compared with eager's.
        self.is_compared = False
        self.drew = False
        #: Whether it trains weights that other processes may write to at any time.
        self.is_raced = False
        #: Whether the live code drew other random numbers than eager does.
        self.drew_its_own = False
        self.graph = graph
        self.watch: BackwardWatch | None = None
        self._findings = findings
        self._foreign = graph.reading.foreign
        self._replay: Replay | None = None
        self._entrances: Entrances | None = None

    def run(self, args: tuple[Any, ...]) -> Any:
        inputs = [*args, *self.graph.held().values()]
        saves_elsewhere = has_saved_tensor_hooks()
        self._attempt("a graph", lambda: self._prepare(inputs))
        if self._replay is None:
            return self.graph.live(*args)
        try:
            result = self._run_live(args, self._replay.tape)
        except Exception as error:
            if not is_out_of_memory(error) or self._foreign or self._replay.tape or self.graph.backend.is_programs:
                raise
        else:
            self._attempt("a graph", lambda: self._compare(inputs, result, saves_elsewhere))
            if self.watch is None:
                self._replay = None
            return result
        # It may fit without the copies. It has done nothing but compute, write to its inputs and draw.
        aside(self._replay.snapshot.put_back)
        self._replay.ambient.restore()
        self._replay = None
        self._findings.note(left_out("a graph", Hindered("memory")))
        return self.graph.live(*args)

    def _attempt(self, part: str, work: Callable[[], None]) -> None:
        try:
            aside(work)
        except (Exception, Hindered) as error:
            self._findings.note(left_out(part, hindrance_of(error)))

    def _prepare(self, inputs: list[Any]) -> None:
        _refuse_transforms()
        graph, reading = self.graph, self.graph.reading
        odd = (
            each
            for each in inputs
            if not isinstance(each, _PLAIN_INPUTS) and not type(each).__module__.startswith("torch.distributed")
        )
        self._foreign = self._foreign or next((f"a method of a {type(each).__name__}" for each in odd), "")
        if self._foreign and uses_accelerator():
            raise Hindered("opaque", self._foreign)
        if reading.needs_tape and graph.backend.uses_cuda_graphs:
            raise Hindered("opaque", "a custom operator or a collective inside a CUDA graph")
        weights = (each for each in inputs if isinstance(each, torch.nn.Parameter) and is_plain(each))
        self.is_raced = any(each.device.type == "cpu" and each.untyped_storage().is_shared() for each in weights)
        ambient = Ambient(each for each in inputs if isinstance(each, torch.Generator))
        snapshot = Snapshot(inputs, reading.working_size, reading.reads_storage)
        outputs = [OUTPUT + getattr(each, "name", "") for each in outputs_of(graph.module)]
        tape = Tape() if reading.needs_tape else None
        self._entrances = Entrances(inputs)
        self._replay = Replay(snapshot, [*reading.input_names, *graph.held()], outputs, ambient, tape)
        self._replay.room = reading.working_size

    def _run_live(self, args: tuple[Any, ...], tape: Tape | None) -> Any:
        if tape is None:
            return self.graph.live(*args)
        tape.start()
        try:
            return self.graph.live(*args)
        finally:
            tape.stop()

    def _rule(self, live: Callable[[], Outcome], backward: Backward | None, runs_programs: bool = False) -> Ruling:
        replay, deadline = self._replay, deadline_after()
        assert replay is not None

        def rule() -> Ruling:
            return replay.judge(self.graph.eager, backward, deadline).rule(live())

        foreign = self._foreign or (self.graph.reading.foreign_backward if backward else "")
        if not (foreign or runs_programs):
            return rule()
        if uses_accelerator():
            raise Hindered("opaque", foreign or f"the backend {self.graph.backend.name}")
        return isolated(rule, deadline)

    def _tell(self, ruling: Ruling, is_second: bool = False, overwritten: Sequence[str] = ()) -> None:
        assert self._replay is not None
        if ruling.faults and self.is_raced and self._replay.snapshot.changes_in_program({}):
            raise Hindered("unrepeatable", "it: its weights are in shared memory, and have been written to")
        if ruling.faults:
            self._findings.fault(GraphFault(self.graph, self._replay, ruling.faults, self.drew, is_second, overwritten))
        for each in ruling.notes():
            self._findings.note(each)

    def _compare(self, inputs: list[Any], result: object, saves_elsewhere: bool) -> None:
        replay, live, entrances = self._replay, Outcome(), self._entrances
        self._entrances = None
        assert replay is not None and entrances is not None
        self.drew = replay.ambient.draws.happened()
        self.drew_its_own = self.drew and self.graph.backend.draws_its_own
        if replay.tape is not None:
            replay.tape.finish()
            replay.tape.add_inputs_to(live)
        replay.observe(inputs, result, live, None)
        trains = replay.ambient.grad_enabled and any(isinstance(each, Tensor) and each.requires_grad for each in inputs)
        if self.drew_its_own and (self._foreign or first_differences(replay.run(self.graph.eager), live)):
            return self._compare_second(trains)
        self.drew_its_own = False
        ruling = self._rule(lambda: live, None)
        self._tell(ruling)
        self.is_compared = True
        if trains and all(each.mismatch == "aliasing" for each in ruling.faults):
            written = [
                each for name, each in zip(replay.input_names, inputs, strict=True) if ("write", name) in live.seen
            ]
            roots = replay.roots_of(inputs, entrances.edges, result)
            self._attempt(_GRADIENTS, lambda: self._listen(inputs, entrances, roots, written, saves_elsewhere))

    def _compare_second(self, trains: bool) -> None:
        if self._foreign:
            raise Hindered("own_draws")
        assert self._replay is not None
        for backward in (None, Backward())[: 1 + trains]:
            second = self._replay.run_made(self.graph.second_compile, backward)
            ruling = self._rule(lambda: second, backward)  # noqa: B023
            self._tell(ruling, is_second=True)
            if ruling.faults:
                return
        self._findings.note(Comparison("second_compile", "own_draws"))

    def _listen(
        self,
        inputs: list[Any],
        entrances: Entrances,
        roots: dict[str, Tensor],
        written: list[Tensor],
        saves_elsewhere: bool,
    ) -> None:
        replay = self._replay
        assert replay is not None
        needing = [
            storage_key(each) for each in inputs if isinstance(each, Tensor) and is_plain(each) and each.requires_grad
        ]
        if any(is_plain(each) and needing.count(storage_key(each)) > 1 for each in written):
            raise Hindered("unseen_backward", "it writes to inputs that share memory and need gradients")
        expected = itertools.compress(replay.output_names, self.graph.reading.differentiable)
        if any(each not in roots for each in expected):  # no backward will come through those
            return self._try_gradients()
        if not roots:
            return None
        if _compiles_autograd():
            raise Hindered("unseen_backward", "compiled autograd runs its backward")
        if replay.tape is not None and saves_elsewhere:
            raise Hindered("unseen_backward", "its backward may communicate, and is under a checkpoint")
        if not has_room(3 * replay.snapshot.size + replay.room, replay.snapshot.device):
            raise Hindered("memory")
        watch = BackwardWatch(replay, self._backward_ended)
        watch.attach(inputs, entrances, roots, bool(written))
        self.watch = watch
        self._findings.wait_for(self)

    def _backward_ended(self, watch: BackwardWatch) -> None:
        def compare() -> None:
            if watch.trouble is not None:
                raise watch.trouble
            ruling = self._rule(watch.outcome, watch.backward)
            # If an input's gradient is wrong too, that may be why.
            for each in ruling.faults if all(each.subject.startswith(OUTPUT) for each in ruling.faults) else ():
                if each.role == "gradient":
                    each.mismatch, each.subject = "retained", each.subject.removeprefix(OUTPUT)
            parts = watch.replay.snapshot.parts(watch.replay.snapshot.values)
            self._tell(
                ruling, overwritten=[watch.replay.input_names[parts[each][0]] for each in watch.backward.overwritten]
            )
            if watch.creates_graph:
                raise Hindered("unseen_backward", "those of the second order are not checked")

        self._attempt(_GRADIENTS, compare)
        if watch.expects_another():
            self._findings.wait_for(self, is_owed=False)
        else:
            self._end()

    def _try_gradients(self) -> None:
        """For a fixed random weighting of the results, in another run of the live code."""
        graph, replay = self.graph, self._replay
        assert replay is not None
        if graph.backend.uses_cuda_graphs:
            raise Hindered("cuda_graphs")
        # The live code would reach the program's own tensors, or refuse the strides of the copies.
        needs_second = bool(graph.held()) or replay.snapshot.has_other_strides

        def run() -> Outcome:
            return replay.run_made(graph.second_compile if needs_second else lambda _: graph.live, Backward())

        is_traced_away = graph.backend.stage != "backend" and not needs_second and not (self._foreign and replay.tape)
        if graph.backend.is_programs or ((self._foreign or graph.reading.foreign_backward) and not is_traced_away):
            return self._tell(self._rule(run, Backward(), runs_programs=True))
        live = run()
        self._tell(self._rule(lambda: live, Backward()))

    def stop_listening(self, why: Hindered | None = None) -> None:
        """Without a reason, the program's backward is not going to come, and another stands in for it."""

        def compare() -> None:
            if why is not None or (self.watch is not None and self.watch.has_begun):
                raise why or Hindered("unseen_backward", "the program's backward did not end")
            self._try_gradients()

        if self.watch is not None:
            self.watch.detach()
            if self.watch.has_begun or not self.watch.backwards:
                self._attempt(_GRADIENTS, compare)
            self._end()

    def _end(self) -> None:
        if self.watch is not None:
            self.watch.release()
        self.watch = self._replay = None
        self._findings.stop_waiting(self)
