"""Makes trials in a sealed copy of the process, one step at a time, so that a crash shows which step it was."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Sequence
from typing import Any

import torch
from unspool._verify.comparison import Difference, Hindered, hindrance_of, is_out_of_memory, left_out
from unspool._verify.exports.forms import Form, ProgramForm
from unspool._verify.exports.inputs import MANNERS, copies_of, resized, with_other_values
from unspool._verify.exports.locate import Locator, blame
from unspool._verify.exports.onnx_form import OnnxForm
from unspool._verify.exports.report import Fault, Symptom, Trial
from unspool._verify.exports.runs import Case, Ran
from unspool._verify.isolation import Channel, Child
from unspool._verify.judging.tensors import same_bits

_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT, signal.SIGILL)
_LONGEST_MESSAGE = 400


def _failure(form: Form, symptom: Symptom, name: str) -> Fault:
    return Fault(symptom, Difference("result", "failure", "result", compiled=name), form.stage)


class _Steps:
    """The sealed side. Each step takes the trial, and gives it back with what it has learned."""

    def __init__(self, form: Form, own_inputs: Sequence[Any] | None, is_later_call: bool) -> None:
        self._is_later_call = is_later_call
        self._form, self._original, self._own_inputs = form, form.original, own_inputs
        self._error: Exception | None = None

    def serve(self, channel: Channel) -> None:
        held = [each for _, program in self._form.programs for each in (program.state_dict, program.constants)]
        self._original.state.keep_contents(value for each in held for value in each.values())
        torch.backends.mha.set_fastpath_enabled(False)  # export never takes it, and it zeroes what is padding
        # An exported program runs under the caller's modes. The other forms have those of the export built in.
        is_callers = self._own_inputs is not None and isinstance(self._form, ProgramForm)
        with contextlib.nullcontext() if is_callers else self._original.ambient.again():
            while True:
                step, *arguments = channel.receive()
                try:
                    answer = getattr(self, step)(*arguments)
                except (Exception, Hindered) as error:
                    answer = hindrance_of(error)
                channel.send(answer)

    def load(self, trial: Trial) -> Trial:
        try:
            self._form.load()
        except Exception as error:
            if is_out_of_memory(error):
                raise
            trial.outcome, trial.fault = "wrong", _failure(self._form, "not_loaded", type(error).__name__)
            trial.fault.message = " ".join(str(error).split(" failed:", 1)[-1].split())[:_LONGEST_MESSAGE]
            if isinstance(self._form, OnnxForm):
                blame(trial.fault, self._form, self._form.node_named_in(str(error)))
        return trial

    def run_original(self, trial: Trial) -> Trial:
        example = self._original.example
        if trial.variation not in ("sizes", "values"):
            self._case = Case(self._form, self._own_inputs or example, 2 if trial.variation == "second_call" else 1)
            # Buffers that are its own have moved on with each call, and the original's have not.
            if self._is_later_call and self._form.writes and not self._form.shares_weights and self._writes_buffers():
                raise Hindered("model_changed")
            return trial
        axes = self._original.space.axes_at(trial.sizes)
        has_integers = any(isinstance(each, torch.Tensor) and not each.is_floating_point() for each in example)
        for manner in MANNERS if has_integers and trial.variation == "sizes" else MANNERS[:1]:
            leaves = resized(example, axes, manner) if trial.variation == "sizes" else with_other_values(example)
            try:
                self._case, trial.manner = Case(self._form, leaves or example), MANNERS.index(manner)
                return trial
            except Hindered as why:
                if why.hindrance != "eager_raised":
                    raise
        trial.outcome = "original_refuses"
        return trial

    def _writes_buffers(self) -> bool:
        self._original.rewind()
        before = [(each, each.clone()) for each in self._original.module.buffers()]
        self._case.call_original(copies_of(self._case.leaves))
        pairs = zip(before, self._original.module.buffers(), strict=False)
        return any(now is not was or not same_bits(now, contents) for (was, contents), now in pairs)

    def run_export(self, trial: Trial, ran: Ran | None) -> Trial:
        """`ran` is given if the program has made the call itself."""
        form, self._error = self._form, None
        try:
            self._ran = ran or self._case.run(form.run, form.writes)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            self._error = error
            is_refusal = form.is_refusal(error)
            if is_refusal and not self._original.space.is_promised(trial.sizes):
                trial.outcome = "export_refuses"
            else:
                trial.outcome = "wrong"
                trial.fault = _failure(form, "refuses" if is_refusal else "raises", type(error).__name__)
        return trial

    def judge(self, trial: Trial) -> Trial:
        ruling = self._case.rule(self._ran, draws_alike=self._form.stage == "export")
        if not ruling.faults:
            trial.outcome, trial.notes = "agreed", ruling.notes()
        elif trial.variation in ("sizes", "values") and self._case.has_nan:
            trial.outcome = "original_refuses"  # in its own way
        else:
            trial.outcome = "wrong"
            trial.fault = Fault("differs", ruling.faults[0], self._form.stage, len(ruling.faults) - 1)
            names = self._case.names
            trial.fault.result = names.index(ruling.faults[0].subject) if ruling.faults[0].subject in names else 0
        return trial

    def locate(self, trial: Trial) -> Trial:
        assert trial.fault is not None
        Locator(self._case, trial, trial.fault).locate(self._error)
        return trial


class Bench:
    """The program's side. The copy is made now, so `own_inputs` are seen as they are before the program's call."""

    def __init__(self, form: Form, own_inputs: Sequence[Any] | None = None, is_later_call: bool = False) -> None:
        self._form = form
        self._child = Child(_Steps(form, own_inputs, is_later_call).serve)
        #: Nothing has run in it.
        self.is_fresh = True

    def close(self) -> None:
        self._child.close()

    def _step(self, deadline: float, name: str, *arguments: Any) -> Trial:
        self._child.channel.send((name, *arguments))
        trial: Trial = self._child.answer(deadline)
        return trial

    def make(self, trial: Trial, deadline: float, ran: Ran | None = None) -> Trial:
        """After a trial that is wrong or left out, the bench is of no more use. Only a fresh one locates a fault."""
        is_fresh, self.is_fresh = self.is_fresh, False
        try:
            if is_fresh and ran is None and (trial := self._step(deadline, "load", trial)).fault is not None:
                return trial
            if (trial := self._step(deadline, "run_original", trial)).outcome != "left_out":
                return trial
            try:
                trial = self._step(deadline, "run_export", trial, ran)
            except Hindered:
                if -(self._child.ending or 0) not in _CRASHES:
                    raise
                crash = signal.Signals(-(self._child.ending or 0)).name
                trial.outcome, trial.fault = "wrong", _failure(self._form, "crashes", crash)
                return self._located_afresh(trial, deadline)
            if trial.outcome == "left_out":
                trial = self._step(deadline, "judge", trial)
        except Hindered as why:
            trial.outcome, trial.notes = "left_out", [left_out("", why)]
        with contextlib.suppress(Hindered):
            if trial.fault is not None and is_fresh:
                trial = self._step(deadline, "locate", trial)
        return trial

    def _located_afresh(self, trial: Trial, deadline: float) -> Trial:
        with contextlib.suppress(Hindered), contextlib.closing(Bench(self._form)) as bench:
            return bench._step(deadline, "locate", bench._step(deadline, "run_original", trial))
        return trial
