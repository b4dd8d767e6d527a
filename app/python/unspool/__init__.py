"""A record-and-replay debugger for PyTorch graph capture."""

from unspool._answers import Answer, Cell, Diff, Frame, Moment, Problem, Summary, Value, Verdict, Why
from unspool._native import Error
from unspool._native import version as __version__
from unspool._reading import Graph, Recording, diff, open, summarise_job
from unspool._recording import record

__all__ = [
    "Answer",
    "Cell",
    "Diff",
    "Error",
    "Frame",
    "Graph",
    "Moment",
    "Problem",
    "Recording",
    "Summary",
    "Value",
    "Verdict",
    "Why",
    "__version__",
    "diff",
    "open",
    "record",
    "summarise_job",
]
