"""What comes of checking an export. recorder/format/checked_exports.h says what each word means."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from unspool._verify.comparison import Comparison, Difference

Kind = Literal["program", "decomposed", "loaded", "onnx", "package"]
Stage = Literal["export", "decomposition", "onnx", "inductor"]
Variation = Literal["example", "sizes", "values", "second_call", "own_call"]
TrialOutcome = Literal["agreed", "wrong", "original_refuses", "export_refuses", "too_large", "left_out"]
Symptom = Literal["none", "differs", "refuses", "raises", "crashes", "not_loaded"]
ExportCause = Literal["none", "branch", "export_branch", "guard", "operation", "layout", "state", "same_tensor"]


class Frame(NamedTuple):
    path: str
    line: int
    function: str


@dataclass
class Fault:
    symptom: Symptom
    #: In it, `eager` is the original's side and `compiled` the export's.
    difference: Difference
    stage: Stage
    others: int = 0
    cause: ExportCause = "none"
    #: The condition that does not hold, or else the operator, the input or the attribute that is the cause.
    detail: str = ""
    #: Why the runtime would not load it, or an input's strides.
    message: str = ""
    #: The calls that lead to the line at fault, outermost first.
    frames: list[Frame] = field(default_factory=list)
    #: The name of the exported graph's node at fault.
    node: str = ""
    #: The position of the wrong value among the flattened results.
    result: int = 0

    @property
    def identity(self) -> object:
        """Trials that share it have one cause."""
        return self.stage, self.cause, tuple(self.frames[-1:]) or (self.symptom, self.detail)


@dataclass
class Trial:
    #: Each dynamic size, by its name.
    sizes: dict[str, int]
    variation: Variation
    outcome: TrialOutcome = "left_out"
    fault: Fault | None = None
    #: On rounding, on ties, and on what was not compared.
    notes: list[Comparison] = field(default_factory=list)
    #: Which way of making its inputs the original accepted.
    manner: int = 0


@dataclass
class Report:
    #: The example comes first.
    trials: list[Trial]

    @property
    def compared(self) -> list[Trial]:
        return [each for each in self.trials if each.outcome in ("agreed", "wrong")]

    @property
    def faults(self) -> list[Fault]:
        """One for each cause."""
        found: dict[object, Fault] = {}
        for each in self.trials:
            if each.fault is not None:
                found.setdefault(each.fault.identity, each.fault)
        return list(found.values())

    @property
    def unvaried(self) -> list[str]:
        """The sizes of which the original refused every other value that was tried."""
        example = self.trials[0].sizes
        tried = {name for each in self.trials for name, size in each.sizes.items() if size != example[name]}
        return [
            name
            for name in example
            if name in tried
            and all(each.outcome == "original_refuses" for each in self.trials if each.sizes[name] != example[name])
        ]

    @property
    def standing(self) -> Literal["wrong", "not_compared", "partly_compared", "explained", "agreed"]:
        """As `verify` counts a call."""
        if self.faults:
            return "wrong"
        if not self.compared:
            return "not_compared"
        judgements = {note.judgement for each in self.trials for note in each.notes}
        is_whole = all(each.outcome in ("agreed", "original_refuses") for each in self.trials)
        if not is_whole or self.unvaried or "partly_compared" in judgements:
            return "partly_compared"
        return "explained" if judgements else "agreed"
