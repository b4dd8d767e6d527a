"""Listens to the program's own backward as it passes through one run of a graph, and changes nothing in it."""

from __future__ import annotations

import contextlib
import functools
import os
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from unspool._verify.ambient import aside, untraced
from unspool._verify.comparison import Hindered, hindrance_of, keeping_own_trouble
from unspool._verify.graphs.replay import Backward, Replay, edge_of
from unspool._verify.graphs.snapshot import copy_of_value
from unspool._verify.graphs.tape import Playback
from unspool._verify.judging.outcome import Outcome
from unspool._verify.limits import require_room
from unspool._verify.owners import is_users_file

#: For one autograd node: the places among its gradients, each with the name of an input or a root.
_Places = list[tuple[int, str]]
_MOST_BACKWARDS = 3


def _is_read(root: Tensor | None) -> bool:
    """Whether the program has asked for this result's own gradient."""
    if root is None:
        return False
    hooks = (getattr(each, "__func__", each) for each in (root._backward_hooks or {}).values())
    codes = (getattr(each, "__code__", None) for each in hooks)
    return root.retains_grad or any(each is None or is_users_file(each.co_filename) for each in codes)


def _is_needed(node: Any) -> bool:
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # it is a leaf that autograd.grad was asked for
        return True


class Entrances:
    """Where autograd stands before a run of a graph."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self.edges = [edge_of(each) for each in inputs]
        self.first_node = torch._C._autograd._get_sequence_nr()


class _Listener:
    """Only the hooks hold it, so it dies with the autograd graph."""

    def __init__(self, watch: BackwardWatch) -> None:
        self.watch = watch
        self._process = os.getpid()  # a child's backward is not the one that this call waits for
        #: The node that each input's gradient goes to.
        self.targets: dict[str, Any] = {}

    @untraced
    def before_node(self, _: object) -> None:
        if os.getpid() == self._process:
            self.watch.before_node(self.targets)

    @untraced
    def after_node(self, places: tuple[_Places, _Places, _Places], made: Sequence[Any], given: Sequence[Any]) -> None:
        if os.getpid() == self._process:
            self.watch.after_node(places, made, given)


class BackwardWatch:
    """`done` is called at the end of each backward that reaches the graph."""

    def __init__(self, replay: Replay, done: Callable[[BackwardWatch], None]) -> None:
        self.replay = replay
        self.has_begun = False
        #: How many have ended.
        self.backwards = 0
        #: Why that backward cannot be compared.
        self.trouble: Hindered | None = None
        #: Whether the gradients may be differentiated in their turn.
        self.creates_graph = False
        self.backward = Backward({}, set())
        self._done = done
        self._is_over = False
        self._keeps_graph = False
        self._taping = 0
        self._handles: list[Any] = []
        self._listener: Callable[[], object] = lambda: None
        self._inputs: set[str] = set()
        self._roots: dict[str, weakref.ref[Tensor]] = {}
        self._views: list[tuple[Tensor, int]] = []
        self._after_forward: dict[int, Tensor] = {}
        self._totals: dict[str, Tensor] = {}
        self._inner: defaultdict[str, list[Tensor]] = defaultdict(list)
        self._gradients: defaultdict[str, list[Tensor]] = defaultdict(list)

    def attach(self, inputs: Sequence[Any], entrances: Entrances, roots: dict[str, Tensor], has_written: bool) -> None:
        named = list(zip(self.replay.input_names, inputs, entrances.edges, strict=True))
        by_edge = {edge: name for name, _, edge in named if edge is not None}
        by_leaf = {id(each): name for name, each, edge in named if edge is None and isinstance(each, Tensor)}
        self._inputs = {
            *by_edge.values(),
            *(name for name, each, _ in named if getattr(each, "is_leaf", 0) and each.requires_grad),
        }
        exits: dict[Any, str] = {}
        for name, each in roots.items():
            if (edge := edge_of(each)) is not None and edge not in by_edge:
                exits.setdefault(edge, name)
                self._roots[name] = weakref.ref(each)
                if each._base is not None:
                    self._views.append((each.detach(), each._version))
        listener = _Listener(self)
        places: dict[Any, tuple[_Places, _Places, _Places]] = {}
        waiting = [node for node, _ in exits]
        while waiting:
            if (node := waiting.pop()) in places:
                continue
            if hasattr(node, "variable") or node._sequence_nr() < entrances.first_node:
                raise Hindered(
                    "unseen_backward", "they flow past the graph's inputs, as they do from a view that is written to"
                )
            to_inputs, to_roots, _ = places[node] = [], [], []
            for at, edge in enumerate(node.next_functions):
                if name := by_edge.get(edge) or by_leaf.get(id(getattr(edge[0], "variable", None)), ""):
                    to_inputs.append((at, name))
                    listener.targets[name] = edge[0]
                elif edge[0] is not None:
                    to_roots.extend([(at, exits[edge])] if edge in exits else [])
                    waiting.append(edge[0])
        for (node, at), name in exits.items():
            places[node][2].append((at, name))
        self._after_forward = self.replay.snapshot.changes_in_program({}) if has_written else {}
        for node, own in places.items():
            if any(own) or self.replay.tape is not None:
                self._handles.append(node.register_prehook(listener.before_node))
                self._handles.append(node.register_hook(functools.partial(listener.after_node, own)))
        self._listener = weakref.ref(listener)

    def is_abandoned(self) -> bool:
        """Whether the program has let go of the autograd graph."""
        return self._listener() is None

    def detach(self) -> None:
        self._is_over = True
        for each in self._handles:
            each.remove()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (Exception, Hindered) as error:
            self.trouble = hindrance_of(error)
            for each in (self._totals, self._inner, self._gradients):
                each.clear()

    def before_node(self, targets: dict[str, Any]) -> None:
        if self._is_over:
            return
        if not self.has_begun:
            self.has_begun, self.creates_graph = True, torch.is_grad_enabled()
            torch.autograd.Variable._execution_engine.queue_callback(self._finish)
            with self._guarded():
                aside(lambda: self._begin(targets))
        if self.replay.tape is not None:
            self.replay.tape.start()
            self._taping += 1

    def _begin(self, targets: dict[str, Any]) -> None:
        if any(each._version != version for each, version in self._views):
            raise Hindered("unseen_backward", "a result that is a view was written to before the backward")
        # PyTorch 2.4 does not say, so there another backward may always come.
        self._keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)()
        if self.backwards == _MOST_BACKWARDS:
            raise Hindered(
                "unseen_backward", f"only the first {_MOST_BACKWARDS} backward passes through one run are checked"
            )
        require_room(2 * self.replay.snapshot.size + self.replay.room, self.replay.snapshot.device)
        self.backward.wanted = {name for name in self._inputs if name not in targets or _is_needed(targets[name])}
        self.backward.wanted.update(name for name, each in self._roots.items() if _is_read(each()))
        changes = self.replay.snapshot.changes_in_program(self._after_forward)
        # What the graph writes itself, such as running statistics, is the least likely to be to blame.
        self.backward.overwritten = dict(sorted(changes.items(), key=lambda each: each[0] in self._after_forward))

    def after_node(self, places: tuple[_Places, _Places, _Places], made: Sequence[Any], given: Sequence[Any]) -> None:
        if self._taping and self.replay.tape is not None:
            self._taping -= 1
            self.replay.tape.stop()
        if not (self._is_over or self.trouble):
            with self._guarded():
                aside(lambda: self._keep(places, made, given))

    def _keep(self, places: tuple[_Places, _Places, _Places], made: Sequence[Any], given: Sequence[Any]) -> None:
        to_inputs, to_roots, of_roots = places
        if self.replay.tape is not None:
            self.replay.tape.finish()
        for kept, each in ((self._gradients, to_inputs), (self._inner, to_roots)):
            for at, name in each:
                if made[at] is not None:
                    kept[name].append(copy_of_value(made[at]))
        self._totals.update((name, copy_of_value(given[at])) for at, name in of_roots if given[at] is not None)

    @untraced
    def _finish(self) -> None:
        self._is_over = True
        self.backward.flows = {name: [each, *self._inner[name]] for name, each in self._totals.items()}
        with keeping_own_trouble():
            self._done(self)

    def expects_another(self) -> bool:
        """After a backward: whether the program has kept the graph. If so, it begins to listen again."""
        if not self._keeps_graph or self.creates_graph or self.trouble:
            return False
        for each in (self._totals, self._inner, self._gradients):
            each.clear()
        self.backward, self.has_begun, self._is_over = Backward({}, set()), False, False
        self.backwards += 1
        return True

    def outcome(self) -> Outcome:
        """What the live backward gave."""
        outcome, tape, wanted = Outcome(), self.replay.tape, self.backward.wanted or ()
        with contextlib.nullcontext() if tape is None else Playback(tape, Outcome(), None):
            sums = {name: functools.reduce(torch.add, each) for name, each in self._gradients.items()}
        for name, each in {**self._totals, **sums}.items():
            if name in wanted:
                outcome.add("gradient", name, each, None)
        if tape is not None:
            tape.add_inputs_to(outcome)
        return outcome

    def release(self) -> None:
        """The hooks may keep this object for as long as the program keeps its loss."""
        self._is_over = True
        for each in (self._totals, self._inner, self._gradients, self._after_forward, self._views):
            each.clear()
        self.backward = Backward({}, set())
        self._done = lambda _: None
        del self.replay
