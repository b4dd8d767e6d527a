"""A record-and-replay debugger for PyTorch graph capture.

PYTEST_DONT_REWRITE: pytest would, since a plugin of its own is installed with this package.
"""

from unspool._answers import (
    Answer,
    Cell,
    CompileCost,
    Cost,
    Diff,
    Finding,
    Fixes,
    Frame,
    Moment,
    Problem,
    Size,
    Sizes,
    Summary,
    Value,
    Verdict,
    Why,
)
from unspool._fixing import fix
from unspool._native import Error
from unspool._native import version as __version__
from unspool._reading import Graph, Recording, diff, open, summarise_job
from unspool._recording import record
from unspool._sharing import BaselineChanges, check_baseline, report, write_baseline
from unspool._tracer.limits import RECOMPILE_LIMIT
from unspool._tracer.outcome import Break, GraphBreak, Guard, LimitError, Trace
from unspool._tracer.rules import Rules
from unspool._tracer.stand_ins import polyfill
from unspool._tracing import compile, trace
from unspool._verifying import verify

__all__ = [
    "Answer",
    "BaselineChanges",
    "Break",
    "Cell",
    "CompileCost",
    "Cost",
    "Diff",
    "Error",
    "Finding",
    "Fixes",
    "Frame",
    "Graph",
    "GraphBreak",
    "Guard",
    "LimitError",
    "Moment",
    "Problem",
    "RECOMPILE_LIMIT",
    "Recording",
    "Rules",
    "Size",
    "Sizes",
    "Summary",
    "Trace",
    "Value",
    "Verdict",
    "Why",
    "__version__",
    "check_baseline",
    "compile",
    "diff",
    "fix",
    "open",
    "polyfill",
    "record",
    "report",
    "summarise_job",
    "trace",
    "verify",
    "write_baseline",
]
