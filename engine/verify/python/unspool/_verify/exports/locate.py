"""Finds the stage and the line of an export's fault, in the sealed process that saw it."""

from __future__ import annotations

import contextlib
import ctypes
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

import torch
from torch import Tensor, fx
from torch.export import ExportedProgram
from unspool._verify.exports import graphs
from unspool._verify.exports.forks import Fork, forks_from, frames_down_to, is_models_file, stepping, ways_taken
from unspool._verify.exports.forms import Form, ProgramForm
from unspool._verify.exports.inputs import copies_of, laid_out_like
from unspool._verify.exports.onnx_form import OnnxForm
from unspool._verify.exports.report import Fault, Frame, Trial
from unspool._verify.exports.runs import Case, Runner
from unspool._verify.judging.arithmetic import Arguments, Keywords, OperatorMode
from unspool._verify.judging.closeness import distance, is_exact
from unspool._verify.judging.tensors import is_plain, tensors_in
from unspool._verify.owners import is_users_file


def blame(fault: Fault, form: Form, node: fx.Node | None) -> None:
    """The node is of any of the form's programs."""
    if node is None:
        return
    source = graphs.source_of(node, form.programs[0][1])
    fault.cause, fault.detail = "operation", graphs.operator_of(source or node)
    fault.frames, fault.node = graphs.frames_in(node.meta.get("stack_trace")), "" if source is None else source.name


def is_near(value: Tensor, other: Tensor) -> bool:
    """Loosely: the judge has found a fault already, and this only asks where it begins."""
    if value.is_complex() and not other.is_complex():
        value = torch.view_as_real(value)
    if value.shape != other.shape or not value.numel():
        return value.numel() == other.numel() <= 1 and (not value.numel() or value.item() == other.item())
    sizes = value.abs().double().nan_to_num(0, 0) if not is_exact(value) else value.new_zeros((), dtype=torch.float64)
    share = 0.05 if value.element_size() <= 2 else 5e-4
    return bool((distance(value, other) <= share * (sizes + sizes.clamp(max=1e4).mean())).all())


def first_departure(
    program: ExportedProgram, values: Mapping[fx.Node, Tensor], counterparts: Callable[[fx.Node], Sequence[Tensor]]
) -> fx.Node | None:
    """The first node that leads to a result, has counterparts in a later stage, and is near none of them."""
    needed = {each for each in graphs.result_nodes(program) if isinstance(each, fx.Node)}
    for node in reversed(program.graph.nodes):
        if node in needed or graphs.operator_of(node).endswith("_"):
            needed.update([node, *node.all_input_nodes])
    for node, value in values.items():
        others = counterparts(node) if node in needed and is_plain(value) else ()
        if others and not any(is_near(value, each) for each in others):
            return node
    return None


def _digest(tensor: Tensor) -> object:
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return dense.dtype, tuple(dense.shape), zlib.crc32(ctypes.string_at(dense.data_ptr(), dense.nbytes))


class _Values(OperatorMode):
    """Notes when a run first computes each value."""

    def __init__(self) -> None:
        super().__init__()
        self.times: dict[object, int] = {}
        self.now = 0

    def dispatch(self, operator: Any, args: Arguments, kwargs: Keywords) -> Any:
        result = operator(*args, **kwargs)
        self.now += 1
        for each in tensors_in(result):
            if is_plain(each):
                self.times.setdefault(_digest(each), self.now)
        return result


@contextlib.contextmanager
def _as_if_exporting(form: Form) -> Iterator[None]:
    """For `is_compiling()`, `is_exporting()` and `is_in_onnx_export()`."""
    exporting = getattr(torch._export.utils, "_compiling_state_context", None)
    with (exporting or torch.export._trace._compiling_state_context)():  # type: ignore[attr-defined]
        flags = vars(sys.modules["torch.onnx._internal.exporter._flags"]) if form.kind == "onnx" else {}
        flags["_is_onnx_exporting"] = True
        try:
            yield
        finally:
            flags["_is_onnx_exporting"] = False


class Locator:
    def __init__(self, case: Case, trial: Trial, fault: Fault) -> None:
        self._case, self._trial, self._fault = case, trial, fault
        self._form, self._original = case.form, case.original
        self._program = case.form.programs[0][1]

    def locate(self, error: Exception | None) -> None:
        fault, form = self._fault, self._form
        if self._case.calls > 1:
            return self._in_state()
        if fault.symptom == "refuses":
            fault.stage = "export"
            return self._in_trace()
        for stage, program in form.programs:
            if self._is_wrong(graphs.Unguarded(program).results, draws_alike=stage == "export"):
                fault.stage = stage
                return self._in_trace() if program is self._program else self._in_decomposition(program)
        if isinstance(form, OnnxForm):
            self._in_onnx(form, error)
        elif form.kind == "package":
            self._in_package()

    def _is_wrong(self, runner: Runner, draws_alike: bool = False) -> bool:
        try:
            ran = self._case.run(runner)
        except Exception:
            return True
        return bool(self._case.rule(ran, draws_alike).faults)

    def _call_original(self, leaves: Sequence[Any]) -> Callable[[], object]:
        self._original.rewind()
        inputs = copies_of(leaves)
        return lambda: self._case.call_original(inputs)

    def _in_state(self) -> None:
        """The first call agrees, so it leaves something behind in the original that the export does not keep."""
        fault = self._fault
        if self._is_wrong(ProgramForm(self._original, self._program).run, draws_alike=True):
            fault.stage = "export"
        run = self._call_original(self._case.leaves)
        watches = [(name, read, read()) for name, read in self._original.state.watches()]
        run()
        changed = [name for name, read, before in watches if read() != before]
        if not changed:
            return
        # Export keeps what is written to a buffer, and nothing else.
        buffers = {f"self.{name}" for name, _ in self._original.module.named_buffers()}
        name = min(changed, key=lambda each: (each in buffers) == (fault.stage == "export"))
        fault.cause, fault.detail = "state", name
        run = self._call_original(self._case.leaves)
        read = dict(self._original.state.watches())[name]
        before = read()

        def see(frame: FrameType, _: int, line: int) -> None:
            if not fault.frames and read() != before:
                fault.frames = frames_down_to(frame, line)

        with stepping(see):
            run()

    def _in_trace(self) -> None:
        fault, original = self._fault, self._original
        if self._trial.variation != "example" and self._blame_same_tensor():
            return
        guards = original.space.broken_guards(self._trial.sizes)
        is_always = self._trial.variation == "example"
        with _as_if_exporting(self._form) if is_always else contextlib.nullcontext():
            ways = ways_taken(self._call_original(original.example))
        run, values = self._call_original(self._case.leaves), _Values()
        with values:
            forks = forks_from(ways, run, lambda: values.now)
        node, time = self._first_lost(values.times)
        asked = {each.at[:2]: each for each in reversed(guards) if each.at and is_models_file(each.at.path)}

        def rank(fork: Fork) -> tuple[bool, bool, float]:
            at = fork.frames[-1]
            return at[:2] not in asked, not is_users_file(at.path), abs(fork.time - time - 0.25)

        fork = min(forks, key=rank, default=None)
        # A library has branches that change nothing, such as those that skip a mask of ones.
        is_likely = fork is not None and (not all(rank(fork)[:2]) or node is None or rank(fork)[2] < 2)
        if fork is not None and is_likely and (fork.frames[-1][:2] in asked or not asked):
            fault.cause, fault.frames = "export_branch" if is_always else "branch", fork.frames
            guard = asked.get(fork.frames[-1][:2], guards[0] if len(guards) == 1 else None)
            fault.detail = "" if guard is None else original.space.text_of(guard)
        elif asked or (guards and (fault.symptom != "differs" or node is None)):
            guard = next(reversed(asked.values()), guards[0])
            blame(fault, self._form, None if asked else node)
            fault.cause, fault.detail = "guard", original.space.text_of(guard)
            fault.frames = [Frame(*guard.at)] if asked and guard.at else fault.frames
        else:
            blame(fault, self._form, node)

    def _blame_same_tensor(self) -> bool:
        example, leaves = self._original.example, self._case.leaves
        nodes = graphs.input_nodes(self._program)
        for at, each in enumerate(example):
            first = next(place for place, other in enumerate(example) if other is each)
            is_dropped = not (nodes[at].users and nodes[first].users)
            if isinstance(each, Tensor) and leaves[first] is not leaves[at] and is_dropped:
                names = self._original.input_names
                self._fault.cause, self._fault.detail = "same_tensor", f"{names[first]} and {names[at]}"
                return True
        return False

    def _first_lost(self, times: Mapping[object, int]) -> tuple[fx.Node | None, int]:
        """Walks back from the wrong result to a node that makes, of values that the original had, one that it had not.

        Also gives the time at which the original made the last of those values.
        """
        found: dict[fx.Node, int | None] = {}

        def see(node: fx.Node, value: Any) -> None:
            tensors = [each for each in tensors_in(value) if is_plain(each)] if node.op == "call_function" else []
            known = [times.get(_digest(each)) for each in tensors]
            found[node] = None if None in known else max(filter(None, known), default=0)

        self._original.rewind()
        runner = graphs.Unguarded(self._program, see)
        try:
            runner.results(copies_of(self._case.leaves))
        except Exception:
            node = runner.node
        else:
            results = dict(zip(self._case.names, graphs.result_nodes(self._program), strict=False))
            ends = [results.get(self._fault.difference.subject), *results.values()]
            node = next((each for each in ends if isinstance(each, fx.Node) and found.get(each, 0) is None), None)
        if node is None:
            return None, max(times.values(), default=0)
        while lost := [each for each in node.all_input_nodes if found.get(each, 0) is None]:
            node = lost[0]
        return node, max((found.get(each) or 0 for each in node.all_input_nodes), default=0)

    def _values(self, program: ExportedProgram) -> dict[fx.Node, Tensor]:
        self._original.rewind()
        return graphs.values_of(program, copies_of(self._case.leaves))

    def _in_decomposition(self, decomposed: ExportedProgram) -> None:
        values = self._values(self._program)
        later = defaultdict(list)
        for node, value in self._values(decomposed).items():
            later[node.meta.get("stack_trace"), value.shape].append(value)
        found = first_departure(self._program, values, lambda at: later[at.meta.get("stack_trace"), values[at].shape])
        runner = graphs.Unguarded(decomposed)
        try:
            runner.results(copies_of(self._case.leaves))
        except Exception:
            found = found or runner.node
        blame(self._fault, self._form, found)

    def _in_onnx(self, form: OnnxForm, error: Exception | None) -> None:
        if error is not None:
            return blame(self._fault, form, form.node_named_in(str(error)))
        decomposed = form.programs[-1][1]
        results, theirs = form.run(self._case.leaves), form.values(self._case.leaves)
        theirs.update({name: results[at] for name, at in form.renamed_results().items() if at < len(results)})
        found = first_departure(
            decomposed, self._values(decomposed), lambda node: list(tensors_in(theirs.get(node.name)))
        )
        blame(self._fault, form, found)

    def _in_package(self) -> None:
        """Its kernels take each input to lie in memory as the example's did."""
        leaves, example = self._case.leaves, self._original.example

        def relaid(inputs: Sequence[Any], places: Sequence[int]) -> list[Any]:
            return [laid_out_like(each, example[at]) if at in places else each for at, each in enumerate(inputs)]

        tensors = [at for at, each in enumerate(leaves) if isinstance(each, Tensor) and each.dim() == example[at].dim()]
        others = [at for at in tensors if laid_out_like(leaves[at], example[at]).stride() != leaves[at].stride()]
        if not others or self._is_wrong(lambda inputs: self._form.run(relaid(inputs, others))):
            return
        self._fault.cause = "layout"
        self._fault.detail = " and ".join(self._original.input_names[at] for at in others)
        self._fault.message = "; ".join(
            f"{leaves[at].stride()}, where the package takes {relaid(leaves, [at])[at].stride()}" for at in others
        )
