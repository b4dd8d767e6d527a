"""The judge and the comparison of results, as any other feature would use them: without torch.compile."""

import argparse
import array
import collections
import decimal
import functools
import inspect
import re
from pathlib import Path

import numpy
import pytest
import torch
from unspool._verify.judging.judge import Judge, Ruling
from unspool._verify.judging.outcome import outcome_of, rerunning


def ruling(eager, other):
    return Judge(outcome_of(eager()), rerunning(eager)).rule(outcome_of(other))


class Slots:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


def ring(value):
    made = [value]
    made.append(made)
    return made


def deep(value):
    return functools.reduce(lambda inner, _: [inner], range(2000), value)


def marked(value):
    tensor = torch.ones(1)
    tensor.mark = value
    return tensor


WRAPPERS = [
    Slots,
    ring,
    deep,
    marked,
    ValueError,
    lambda each: argparse.Namespace(y=each),
    lambda each: collections.UserDict(y=each),
    lambda each: [None] * 20_000 + [each],
    lambda each: {each},
    lambda each: {each: 1},
    lambda each: lambda: each,
    lambda each: functools.partial(print, each),
    lambda each: iter([each]),
    lambda each: each.to_sparse(),
    lambda each: each.numpy(),
    lambda each: numpy.array([each.item()], dtype=object),
    lambda each: array.array("f", each.tolist()),
    lambda each: decimal.Decimal(each.item()),
    lambda each: str(each.item()),
    lambda each: each.tolist() * 100,
]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_value_is_found_in_any_object(wrap):
    assert ruling(lambda: wrap(torch.ones(1)), wrap(torch.ones(1))) == Ruling()
    assert ruling(lambda: wrap(torch.ones(1)), wrap(torch.ones(1) * 2)).faults


def test_what_cannot_be_looked_into_is_named():
    found = ruling(lambda: {"rows": (each for each in [1])}, {"rows": (each for each in [2])})
    assert not found.faults and list(found.left_out) == ["result['rows']"]


def test_neither_a_string_nor_an_odd_key_is_shown():
    (fault,) = ruling(lambda: {"sk-4821-secret": "private one"}, {"sk-4821-secret": "private three"}).faults
    assert (fault.subject, fault.eager, fault.compiled) == ("result[key 1]", "a str of length 11", "a str of length 13")


SCORES = torch.tensor([[5.0, 1, 5, 5, 0, 1]])


@pytest.mark.parametrize(
    ("choose", "other", "is_fault"),
    [
        (lambda: SCORES.topk(3).indices, [[3, 2, 0]], False),
        (lambda: SCORES.topk(3).indices, [[0, 0, 0]], True),
        (lambda: SCORES.topk(3).indices, [[0, 2, 1]], True),
        (lambda: SCORES.argsort(descending=True)[:, :2], [[3, 0]], False),
        (lambda: SCORES.argsort(descending=True)[:, :2], [[3, 5]], True),
        (lambda: SCORES.argsort(stable=True), [[4, 5, 1, 0, 2, 3]], True),
        (lambda: SCORES.argmax(-1), [3], False),
        (lambda: SCORES.argmax(-1), [1], True),
    ],
)
def test_a_tie_excuses_only_indices_that_point_to_tied_values(choose, other, is_fault):
    found = ruling(choose, torch.tensor(other))
    assert bool(found.faults) == is_fault and not found.left_out


def test_what_follows_from_a_tie_is_not_passed():
    table = torch.arange(6.0)
    found = ruling(lambda: table[SCORES.argmax(-1)], table[[3]])
    assert not found.faults and found.left_out["result"].hindrance == "tie"


def test_tf32_is_rounding_only_where_it_is_allowed():
    torch.manual_seed(0)
    left, right = torch.randn(32, 64), torch.randn(64, 32)
    cut = [(each.view(torch.int32) & ~0x1FFF).view(torch.float32) for each in (left, right)]
    product = cut[0] @ cut[1]
    assert ruling(lambda: left @ right, product).faults
    torch.set_float32_matmul_precision("high")
    try:
        assert not ruling(lambda: left @ right, product).faults
        assert ruling(lambda: left @ right, product * 1.05).faults
    finally:
        torch.set_float32_matmul_precision("highest")


def test_it_imports_nothing_of_the_compilers_plumbing():
    text = "".join(each.read_text() for each in Path(inspect.getfile(Judge)).parent.glob("*.py"))
    assert set(re.findall(r"^from unspool\.(\w+\.\w+)", text, re.M)) == {"_verify.comparison", "_verify.judging"}
    assert "_dynamo" not in text
