"""Counts what came of checking an export, and stores it in the recording."""

from __future__ import annotations

import dataclasses

from unspool._verify.checked_call import Books
from unspool._verify.comparison import Comparison, Location
from unspool._verify.exports.report import Fault, Kind, Report, Trial
from unspool._verify.ledger import Entry


@dataclasses.dataclass
class Subject:
    """One exported model."""

    function: str
    kind: Kind
    #: The recording's ids of the export that it comes from, and of the call that made it.
    compile: int
    made: int
    #: Among the exported models of the process, from 1.
    number: int


def _comparison_of(fault: Fault) -> Comparison:
    location = Location(fault.stage, nodes=fault.node and f"{fault.node}:{fault.detail}")
    return Comparison("wrong", difference=fault.difference, others=fault.others, location=location)


def store(books: Books, subject: Subject, report: Report, call: int = 0) -> None:
    """`call` is the number of the program's own call, if it was one that was checked."""
    ledger, recording = books.ledger, books.recording
    entry = Entry(subject.function, call, caller=recording.store_caller())
    entry.is_wrong, entry.is_compared = bool(report.faults), bool(report.compared)
    entry.judgements = set() if report.standing == "agreed" else {report.standing}

    def add(comparison: Comparison, key: object, fault: Fault | None) -> int:
        comparison.compile = subject.compile
        if ledger.store_once(entry, comparison, key):
            recording.store_export_comparison(comparison, subject, fault)
            if fault is not None:
                recording.store_fault(comparison)
        known = ledger.known(key)
        return 0 if known is None else known.number

    def number_of(trial: Trial) -> int:
        if trial.fault is not None:
            # A fault of the trace shows in all that is made from it, and is told once.
            owner = subject.compile if trial.fault.stage == "export" and subject.compile else -subject.number
            return add(_comparison_of(trial.fault), (owner, trial.fault.identity), trial.fault)
        for note in () if entry.is_wrong else trial.notes:
            if not entry.is_compared:
                note.judgement = "not_compared"
            add(note, (-subject.number, note.judgement, note.hindrance), None)
        return 0

    for trial in report.trials:
        number = number_of(trial)
        if number or not call:
            recording.store_export_trial(subject, trial, entry.caller, number)
    ledger.count(entry)
