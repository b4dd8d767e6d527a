"""The forms that an export takes, each of which can be run in a sealed process."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from torch.export import ExportedProgram
from torch.utils import _pytree as pytree
from unspool._verify.exports.original import Original
from unspool._verify.exports.report import Kind, Stage

_REFUSAL = re.compile("Guard failed|Runtime assertion failed|Expected input at|Invalid value range")


class Form:
    kind: Kind
    stage: Stage
    #: Whether it can write to its inputs.
    writes = True
    #: Whether its weights are the very tensors that the original has.
    shares_weights = False

    def __init__(self, original: Original, earlier: Sequence[tuple[Stage, ExportedProgram]]) -> None:
        self.original = original
        #: The programs that it was made from, in order. An exported program is the last of its own.
        self.programs = list(earlier)

    def load(self) -> None:
        """Raises what the runtime raises if it will not have the model."""

    def run(self, leaves: Sequence[Any]) -> list[Any]:
        """Both the inputs and the results are flattened."""
        raise NotImplementedError

    def conformed(self, result: Any, expected: Any) -> Any:
        """A result, as the kind of value that the original gives."""
        return result

    def is_refusal(self, error: Exception) -> bool:
        """Whether it has checked its inputs' sizes, and said no."""
        return bool(_REFUSAL.search(str(error)))


class ProgramForm(Form):
    def __init__(self, original: Original, program: ExportedProgram) -> None:
        super().__init__(original, [("export", program)])
        self.kind, self.stage, self.shares_weights = "program", "export", True

    @staticmethod
    def of_unknown(program: ExportedProgram) -> ProgramForm:
        """What is made from a program whose module is not in this process is compared with the program itself."""
        held = copy.copy(program)
        args, kwargs = held.example_inputs
        original = Original(held.module(), args, kwargs, None, held)
        original.is_stand_in = True
        return ProgramForm(original, held)

    @staticmethod
    def decomposed(source: Form, program: ExportedProgram) -> ProgramForm:
        form = ProgramForm(source.original, program)
        form.kind, form.stage, form.shares_weights = "decomposed", "decomposition", source.shares_weights
        form.programs = [source.programs[0], (form.stage, program)]
        return form

    @staticmethod
    def loaded(source: Form, program: ExportedProgram) -> ProgramForm:
        form = ProgramForm(source.original, program)
        form.kind, form.shares_weights = "loaded", False
        form.programs = [*source.programs, (form.stage, program)]
        return form

    @functools.cached_property
    def _module(self) -> Any:
        return self.programs[-1][1].module()

    def run(self, leaves: Sequence[Any]) -> list[Any]:
        return pytree.tree_leaves(self.original.call(self._module, leaves))


class PackageForm(Form):
    """`runner` is an AOTInductor package that has been loaded, which a sealed process cannot do."""

    kind, stage = "package", "inductor"

    def __init__(self, source: Form, runner: Any, options: Mapping[str, Any]) -> None:
        super().__init__(source.original, source.programs)
        #: Inductor's settings for it.
        self.options = options
        self._runner = runner

    def run(self, leaves: Sequence[Any]) -> list[Any]:
        # Its kernels name their number of threads, and the pool that this thread had did not survive the fork.
        with ThreadPoolExecutor(1) as fresh:
            return pytree.tree_leaves(fresh.submit(self.original.call, self._runner, leaves).result())
