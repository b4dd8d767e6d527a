"""Compares what an export made with the module that it came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from unspool._verify.ambient import aside
from unspool._verify.exports.forms import ProgramForm
from unspool._verify.exports.original import Original
from unspool._verify.exports.report import Fault, Report, Trial
from unspool._verify.exports.sweep import sweep

__all__ = ["Fault", "Report", "Trial", "check_program"]


def check_program(
    module: torch.nn.Module,
    program: ExportedProgram,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    time_limit: float = 600,
) -> Report:
    """Runs both on the example and on the sizes that matter, in a sealed copy of the process. It needs no recording.

    `dynamic_shapes` is what the user declared, which may be more than the program was exported with. To refuse one of
    those sizes is a fault. Without it, the program's own ranges are tried.
    """

    def check() -> Report:
        return sweep(ProgramForm(Original(module, args, kwargs or {}, dynamic_shapes, program), program), time_limit)

    return aside(check)
