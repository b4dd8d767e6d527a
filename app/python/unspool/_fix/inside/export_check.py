"""Proves an export in two steps: it computes what its module does, and that module computes what the original's does.

For the second, a trial stores the inputs of the first, and a run of the original gives its own module the same.
"""

from __future__ import annotations

import contextlib
import copy
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree
from unspool._fix import notes
from unspool._fix.inside.observing import Observation
from unspool._fix.inside.surroundings import note_caller, note_surroundings
from unspool._fix.orders import Orders
from unspool._verify.ambient import Draws, aside
from unspool._verify.exports import Report, Trial, check_program
from unspool._verify.exports.declared import declared_axes, named_arguments
from unspool._verify.exports.inputs import copies_of, resized
from unspool._verify.exports.original import Original

_MOST_INPUTS = 8
_CHECK_SECONDS = 60


@dataclass
class _Export:
    module: torch.nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    dynamic_shapes: Any
    dynamic_sizes: int

    @staticmethod
    def of(export: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Export | None:
        try:
            given = inspect.signature(export).bind(*args, **kwargs).arguments
        except TypeError:
            return None
        module, example = next(iter(given.values())), given.get("args", ())
        if not isinstance(module, torch.nn.Module):
            return None
        example = example if isinstance(example, tuple) else (example,)
        made = _Export(module, example, dict(given.get("kwargs") or {}), given.get("dynamic_shapes"), 0)
        with contextlib.suppress(Exception):  # the export itself will say what is wrong with them
            made.dynamic_sizes = len(declared_axes(named_arguments(module, example, made.kwargs, made.dynamic_shapes)))
        if made.dynamic_shapes is None and isinstance(axes := given.get("dynamic_axes"), Mapping):
            made.dynamic_sizes = sum(len(axes.get(each, ())) for each in given.get("input_names") or ())
        return made


def _faults_in(report: Report) -> tuple[str, str]:
    """What makes it unfit; and an input that it raises on, though it takes other values of every size."""

    def at(trial: Trial) -> str:
        return " at " * bool(trial.sizes) + ", ".join(f"{name} = {size}" for name, size in trial.sizes.items())

    wrong = [(each, each.fault.symptom in ("refuses", "raises")) for each in report.trials if each.fault is not None]
    example, agreed = report.trials[0].sizes, [each.sizes for each in report.trials if each.outcome == "agreed"]
    for trial, is_loud in wrong:
        changed = [name for name, size in trial.sizes.items() if size != example[name]]
        if not is_loud:
            return f"the exported program differs from its module{at(trial)}", ""
        if not changed or any(all(each[name] == example[name] for each in agreed) for name in changed):
            return f"the exported program raises{at(trial)}", ""
    return "", f"the exported program raises{at(wrong[0][0])}" if wrong else ""


class ExportChecker:
    def __init__(self, orders: Orders) -> None:
        self._orders = orders
        self._count = self._depth = 0
        #: What an ONNX export has had torch.export make.
        self._inner: tuple[_Export, Any] | None = None

    @contextlib.contextmanager
    def watching(
        self, export: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Iterator[list[Any]]:
        """The caller puts the result in the list."""
        made: list[Any] = []
        wanted = _Export.of(export, args, kwargs)
        if wanted is None or self._depth:
            yield made
            self._inner = (wanted, made[0]) if wanted else self._inner
            return
        note_caller(self._orders.folder)
        self._count += 1
        self._depth, self._inner = 1, None
        name = notes.CallName("export", self._count, type(wanted.module).__name__)
        module = _copy_of(wanted.module)
        try:
            with contextlib.redirect_stdout(sys.stderr):  # what an exporter prints depends on how it fares
                yield made
        finally:
            self._depth = 0
            is_program = made and isinstance(made[0], torch.export.ExportedProgram)
            done = (wanted, made[0]) if is_program else self._inner if made else None
            aside(lambda: self._check(name, wanted, module, done, bool(made)))

    def _check(
        self, name: notes.CallName, wanted: _Export, module: Any, done: tuple[_Export, Any] | None, succeeded: bool
    ) -> None:
        folder = self._orders.folder
        note = notes.Export(name, succeeded, wanted.dynamic_sizes)
        inputs = [pytree.tree_leaves((wanted.args, wanted.kwargs))]
        if done is not None and not self._orders.manner.eager:
            made, program = done
            example = made.module, program, made.args, made.kwargs
            report = check_program(*example, dynamic_shapes=made.dynamic_shapes, time_limit=_CHECK_SECONDS)
            note.compared = sum(each.outcome == "agreed" for each in report.trials)
            note.fault, note.refusal = _faults_in(report)
            space = Original(made.module, made.args, made.kwargs, made.dynamic_shapes, program).space
            others = [each.sizes for each in report.compared if each.variation == "sizes"][: _MOST_INPUTS - 1]
            inputs += [resized(inputs[0], space.axes_at(each), "guessing") for each in others]
        notes.add(folder, note)
        note_surroundings(folder)
        stored = f"export-{name.number}.inputs"
        if os.path.exists(path := os.path.join(self._orders.manner.examples_from or folder, stored)):
            inputs = torch.load(path, weights_only=False)
        else:
            torch.save(inputs, os.path.join(folder, stored))
        form = pytree.tree_structure((wanted.args, wanted.kwargs))
        for number, leaves in enumerate(inputs if module is not None else (), 1):
            if len(leaves) == form.num_leaves:
                call = notes.CallName(f"export {name.number}", number, name.function)
                self._run_module(call, module, *pytree.tree_unflatten(copies_of(leaves), form))

    def _run_module(self, name: notes.CallName, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        draws, result, error = Draws(), None, None
        torch.manual_seed(0)
        observation = Observation({"args": args, "kwargs": kwargs}, thorough=True)
        observation.begin()
        try:
            result = module(*args, **kwargs)
        except Exception as raised:
            error = raised
        notes.add(self._orders.folder, notes.Call(name, observation.end(result, error)))
        draws.rewind()


def _copy_of(module: torch.nn.Module) -> torch.nn.Module | None:
    """A call may fill a cache, and that would change how the export goes."""
    computed = (each for part in module.modules() for each in (*vars(part).values(), *part.buffers(recurse=False)))
    kept: dict[int, Any] = {id(each): each.detach().clone() for each in computed if getattr(each, "grad_fn", None)}
    kept.update((id(each), each) for each in module.parameters())
    try:
        return aside(lambda: copy.deepcopy(module, kept))
    except Exception:
        return None
