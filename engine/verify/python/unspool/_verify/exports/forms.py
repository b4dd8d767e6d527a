"""The forms that an export takes, each of which can be run in a sealed process."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from torch.export import ExportedProgram
from torch.utils import _pytree as pytree
from unspool._verify.exports.original import Original
from unspool._verify.exports.report import Stage

_REFUSAL = re.compile("Guard failed|Runtime assertion failed|Expected input at|Invalid value range")


class Form:
    kind: Literal["program", "decomposed", "onnx", "package"]
    stage: Stage
    #: Whether it can write to its inputs.
    writes = True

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
    def __init__(self, original: Original, program: ExportedProgram, source: ProgramForm | None = None) -> None:
        """`source` is what it was decomposed from."""
        self.kind, self.stage = ("program", "export") if source is None else ("decomposed", "decomposition")
        super().__init__(original, [*(source.programs[:1] if source else ()), (self.stage, program)])

    @functools.cached_property
    def _module(self) -> Any:
        return self.programs[-1][1].module()

    def run(self, leaves: Sequence[Any]) -> list[Any]:
        return pytree.tree_leaves(self.original.call(self._module, leaves))


class PackageForm(Form):
    """`runner` is an AOTInductor package that has been loaded, which a sealed process cannot do."""

    kind, stage = "package", "inductor"

    def __init__(self, source: Form, runner: Any) -> None:
        super().__init__(source.original, source.programs)
        self._runner = runner

    def run(self, leaves: Sequence[Any]) -> list[Any]:
        # Its kernels name their number of threads, and the pool that this thread had did not survive the fork.
        with ThreadPoolExecutor(1) as fresh:
            return pytree.tree_leaves(fresh.submit(self.original.call, self._runner, leaves).result())
