"""A hit notices what is not among a call's values: settings, patches, identity, shared memory and other threads."""

import array
import collections
import contextlib
import copy
import ctypes
import decimal
import gc
import locale
import operator
import sys
import threading
import time
import types
from unittest import mock

import numpy
import pytest
import torch
import torch.nn.functional as F
import unspool
from harness import Run, cli, write_program
from native.oracle import assert_same, outcome, snapshot
from unspool._tracer.compiled import NamedBackend

THIRD = numpy.float64(1 / 3)
BIG = 10**700


def short_arrays():
    return numpy.printoptions(precision=2)


def strict_arithmetic():
    return numpy.errstate(all="raise")


def patch(owner, name):
    return lambda: mock.patch.object(owner, name, lambda *args, **kwargs: torch.tensor(5))


@contextlib.contextmanager
def setting(change, value, before):
    change(value)
    try:
        yield
    finally:
        change(before)


#: What reads it, and a block in which it differs.
SETTINGS = {
    "str of an array": (lambda x: str(numpy.array([1 / 3])), short_arrays),
    "an array in an f-string": (lambda x: f"{numpy.array([1 / 3])}", short_arrays),
    "array2string": (lambda x: numpy.array2string(numpy.array([1 / 3])), short_arrays),
    "repr of a scalar": (lambda x: repr(THIRD), lambda: numpy.printoptions(legacy="1.13")),
    "a scalar's arithmetic": (lambda x: float(THIRD / 0), strict_arithmetic),
    "a ufunc of constants": (lambda x: float(numpy.log(0.0)), strict_arithmetic),
    "the most digits": (lambda x: len(str(BIG)), lambda: setting(sys.set_int_max_str_digits, 640, 4300)),
    "denormals": (lambda x: repr(sys.float_info.min / 4), lambda: setting(torch.set_flush_denormal, True, False)),
    "a private function": (lambda x: torch.einsum("i,i->i", x, x), patch(torch._VF, "einsum")),
    "a method": (lambda x: x.sum(), patch(torch.Tensor, "sum")),
    "an operator": (lambda x: x * 2, patch(torch.Tensor, "__mul__")),
    "len": (lambda x: len(x), lambda: mock.patch.object(torch.Tensor, "__len__", lambda x: 7)),
    "a method that a node calls": (lambda x: F.softmax(x, 0), patch(torch.Tensor, "softmax")),
    "a function that a node calls": (lambda x: F.relu(x), patch(torch, "relu")),
    "a function that a method calls": (lambda x: x.norm(), patch(torch, "norm")),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize(("read", "changed"), SETTINGS.values(), ids=SETTINGS)
def test_a_setting_or_a_patch_holds_for_its_own_calls_only(read, changed, backend):
    def calls(function):
        seen = []
        for block in (contextlib.nullcontext, contextlib.nullcontext, changed, contextlib.nullcontext):
            with block():
                result = outcome(function, torch.ones(2))
            seen.append(snapshot(result))
        return seen

    compiled, expected = unspool.compile(read, backend=backend), calls(read)
    assert expected[1] != expected[2]
    assert_same(calls(compiled), expected)
    assert compiled.hits >= 2, compiled.recompiles


@pytest.mark.parametrize(
    ("owner", "name", "use"),
    [
        (torch.Tensor, "__mul__", lambda x: x * 2),
        (torch.Tensor, "softmax", lambda x: F.softmax(x, 0)),
        (torch, "relu", lambda x: F.relu(x)),
    ],
    ids=["operator", "method", "function"],
)
def test_a_backend_does_not_fix_what_a_patch_reads(owner, name, use):
    compiled, shifts = unspool.compile(use, backend="aot_eager"), []
    with mock.patch.object(owner, name, lambda x, *args, **kwargs: x + shifts[-1]):
        for shift in range(3):
            shifts.append(shift)
            assert compiled(torch.zeros(1)) == shift
    assert compiled.hits == 2


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("name", ["sum", "size"])
@pytest.mark.parametrize("patched_at_first", [False, True])
@pytest.mark.filterwarnings("ignore:unspool. the backend failed")  # it asks the input for its size too
def test_a_method_of_one_tensor_is_patched_for_that_tensor_alone(name, backend, patched_at_first):
    def read(x):
        return x * x.size(0) + x.sum()

    plain, patched = torch.ones(2), torch.ones(2)
    setattr(patched, name, lambda *args: 7)
    assert not torch.equal(read(plain), read(patched))
    compiled = unspool.compile(read, backend=backend)
    for x in [patched] * 2 * patched_at_first + [plain, plain, patched, patched, plain]:
        assert torch.equal(compiled(x), read(x))
    assert compiled.hits >= 3


def test_a_backend_compiles_a_graph_that_nothing_patches(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "novel", lambda x: x, raising=False)
    runs = []
    backend = NamedBackend(lambda graph, examples: lambda *inputs: runs.append(1) or graph(*inputs))
    layer = torch.nn.TransformerEncoderLayer(4, 2, 8)
    compiled = unspool.compile(lambda x: layer(x).norm() ** 2, backend=backend, fullgraph=True)
    for _ in range(3):
        compiled(torch.ones(2, 1, 4))
    assert len(runs) == 2


def test_decimal_arithmetic_follows_the_context():
    third = unspool.compile(lambda x: (x + 1, str(decimal.Decimal(1) / 3)))
    for digits in (2, 2, 5):
        with decimal.localcontext(prec=digits):
            assert third(torch.ones(1))[1] == "0." + "3" * digits


def test_a_subclass_has_a_length_of_its_own():
    class Padded(torch.Tensor):
        def __len__(self):
            return 8

    length = unspool.compile(lambda x: len(x), fullgraph=True)
    assert [length(torch.ones(2).as_subclass(Padded)) for _ in range(2)] == [8, 8] and length.hits == 1


def test_the_collector_stays_as_the_traced_call_left_it():
    before = gc.get_threshold()
    try:
        unspool.trace(lambda x: gc.disable(), (torch.ones(1),))
        assert (gc.isenabled(), gc.get_threshold()) == (False, before)
    finally:
        gc.enable()


def test_a_compiled_module_is_copied_after_its_first_call():
    model = unspool.compile(torch.nn.Linear(2, 2))
    expected, twin = model(torch.ones(2)), copy.deepcopy(model)
    model.weight.data.zero_()
    assert all(torch.equal(twin(torch.ones(2)), expected) for _ in range(2)) and twin.hits == 1


# Identity

CONSTANTS = {
    "tuple": lambda: tuple([1, 2]),
    "str": lambda: " ".join("ab"),
    "int": lambda: int("1000"),
    "nan": lambda: float("nan"),
    "frozenset": lambda: frozenset([1]),
    "slice": lambda: slice(1),
}
QUESTIONS = {
    "is": lambda given, kept: given is kept,
    "id": lambda given, kept: id(given) == id(kept),
    "is_not": lambda given, kept: operator.is_not(given, kept),
    "in": lambda given, kept: given in [kept],
    "==": lambda given, kept: [given] == [kept],
    "the first": lambda given, kept: given,
    "the second": lambda given, kept: kept,
}


@pytest.mark.parametrize("make", CONSTANTS.values(), ids=CONSTANTS)
@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_an_equal_constant_is_not_taken_for_the_same_one(make, ask):
    kept, other = make(), make()
    compiled = unspool.compile(lambda given: ask(given, kept), fullgraph=True)
    for given in (kept, kept, other, make(), kept):
        assert compiled(given) is ask(given, kept)
    assert compiled.hits >= 2, compiled.recompiles


# Memory


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("read", [torch.tensor, lambda values: torch.from_numpy(numpy.array(values))])
@pytest.mark.parametrize(
    "make",
    [lambda size: array.array("b", [1] * size), bytearray, lambda size: (ctypes.c_byte * size)()],
    ids=["array", "bytearray", "ctypes"],
)
def test_a_buffer_is_read_on_every_call(make, read, backend):
    def mean(values):
        tensor = read(values)
        return tensor.sum() / len(tensor)

    compiled = unspool.compile(mean, backend=backend)
    for values in (make(2), make(3)):
        for first in (5, 7):
            values[0] = first
            assert compiled(values) == mean(values)


def halves(values):
    return torch.from_numpy(values[:3]), torch.from_numpy(values[1:])


def twins(tensor):
    return tensor, torch.from_dlpack(tensor)


@pytest.mark.parametrize(
    "make", [lambda: halves(numpy.zeros(4, "float32")), lambda: twins(torch.zeros(3))], ids=["numpy", "dlpack"]
)
def test_inputs_with_storages_of_their_own_may_overlap_under_a_backend(make):
    def step(first, second):
        first.add_(1)
        return second * 2

    compiled = unspool.compile(step, backend="aot_eager")
    compiled(torch.zeros(3), torch.zeros(3))
    assert torch.equal(compiled(*make()), step(*make())) and compiled.hits == 1


# Other threads

WRITES = [
    ("state.items.append(1)", "state.items.append(2)"),
    ("state.items.append(1)", "state.items.pop()"),
    ("state.items += [1, 2]", "state.items[0] = 5"),
    ("state.table['a'] = 1", "state.table['a'] = 2"),
    ("state.table.clear()", "state.table['b'] = 2"),
    ("state.count = 1", "state.count = 2"),
    ("state.members.add(1)", "state.members.add(2)"),
    ("state.queue.append(1)", "state.queue.popleft()"),
]


@pytest.mark.parametrize(("own", "other"), WRITES)
def test_what_another_thread_writes_during_the_trace_is_not_repeated(own, other):
    def calls(wrap):
        state = types.SimpleNamespace(items=[], table={}, members=set(), queue=collections.deque(), count=0)
        reached = threading.Event()
        thread = threading.Thread(target=lambda: (reached.wait(), exec(other, {"state": state})), daemon=True)

        @torch.compiler.allow_in_graph
        def wait_for_it(x):
            reached.set()
            thread.join()
            return x + 1

        names = {"state": state, "wait_for_it": wait_for_it}
        exec(f"def step(x):\n    {own}\n    return wait_for_it(x)", names)
        step = wrap(names["step"])
        thread.start()
        return [snapshot((step(torch.ones(1)), state)) for _ in range(3)]

    assert_same(calls(lambda function: unspool.compile(function, fullgraph=True)), calls(lambda function: function))


def test_a_thread_that_writes_nothing_costs_no_hit():
    log, done = [], threading.Event()
    step = unspool.compile(lambda x: log.append(1))
    threading.Thread(target=done.wait, daemon=True).start()
    for _ in range(3):
        step(torch.ones(1))
    done.set()
    assert (log, step.hits) == ([1, 1, 1], 2)


# Objects that a hit makes again


class Key:
    def __init__(self, number):
        self.number = number

    def __hash__(self):
        return self.number

    def __eq__(self, other):
        return self.number == other.number

    def __repr__(self):
        return f"Key({self.number})"


class Plain:
    pass


def after(value, change):
    change(value)
    return value


def with_a_changed_key(make):
    key = Key(1)
    made = make([key, Key(2)])
    key.number = 2
    return made


def in_its_own_table():
    key = Key(1)
    key.table = {key: 1}
    return key


#: What is returned, and whether later calls are hits.
MADE = {
    "a set literal": (lambda: {7, 15, 23, 31}, True),
    "a set after a removal": (lambda: after({7, 15, 23}, lambda members: members.discard(7)), True),
    "a set of objects": (lambda: {Key(7), Key(15), Key(23)}, True),
    "a set of pairs": (lambda: {(7, Key(1)), (15, Key(2)), (1, Key(3))}, True),
    "a frozen set of objects": (lambda: frozenset([Key(7), Key(15), Key(23)]), True),
    "a dict by objects": (lambda: collections.OrderedDict({Key(2): 1, Key(1): 2}), True),
    "a dict whose key has changed": (lambda: with_a_changed_key(dict.fromkeys), False),
    "a set whose member has changed": (lambda: with_a_changed_key(set), False),
    "a key in a cycle": (in_its_own_table, False),
    "KeyError": (lambda: KeyError("a"), True),
    "OSError": (lambda: OSError(2, "missing", "file"), False),
    "ExceptionGroup": (lambda: ExceptionGroup("group", [ValueError(1)]), False),  # noqa: F821
    "UnicodeDecodeError": (lambda: UnicodeDecodeError("ascii", b"b", 0, 1, "why"), False),
}


@pytest.mark.parametrize(("make", "cached"), MADE.values(), ids=MADE)
def test_a_returned_object_reads_the_same_on_every_call(make, cached):
    compiled = unspool.compile(lambda x: (x + 1, make()))
    for _ in range(3):
        made, expected = compiled(torch.ones(1))[1], make()
        assert (type(made), str(made), repr(made)) == (type(expected), str(expected), repr(expected))
    assert (compiled.traces, compiled.hits) == (1, 2 if cached else 0)


def test_an_outside_set_grows_in_the_order_that_its_own_past_decides():
    def grow(members):
        members.update([2, 8])

    compiled, orders = unspool.compile(grow, fullgraph=True), set()
    for passing in (None, None, 17, 17):
        mine, theirs = ({1, 9} for _ in range(2))
        for members in (mine, theirs) if passing else ():
            members.add(passing)
            members.discard(passing)
        compiled(mine)
        grow(theirs)
        assert list(mine) == list(theirs)
        orders.add(tuple(theirs))
    assert (len(orders), compiled.hits) == (2, 2)


def test_members_that_are_hashed_by_address_are_found_in_a_rebuilt_set():
    def collect(x):
        members = [x + 1, x + 2, Plain()]
        return members, set(members), frozenset(members)

    compiled = unspool.compile(collect, fullgraph=True)
    for members, *sets in [compiled(torch.ones(1)) for _ in range(3)]:
        assert all(len(each) == 3 and each.issuperset(members) for each in sets)
    assert compiled.hits == 2


# What the program asks of torch.compile, and what is recorded


def test_a_mode_or_options_keep_a_named_backends_safeties(tmp_path):
    write_program(
        tmp_path / "train.py",
        """
        class Scale(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x): return x * 1
            @staticmethod
            def backward(ctx, gradient): return gradient * factor
        for settings in (
            {"mode": "reduce-overhead"},
            {"options": {"epilogue_fusion": False}},
            {"backend": "aot_eager", "mode": "reduce-overhead"},
            {"backend": "aot_eager", "options": {"guard_filter_fn": lambda guards: [False] * len(guards)}},
        ):
            scale = torch.compile(lambda x: Scale.apply(x), **settings)
            positive = torch.compile(lambda x: x[x > 0].sum(), **settings)
            for factor in (1, 2, 3):
                x = torch.tensor([1.0, 2.5 - factor], requires_grad=True)
                scale(x).sum().backward()
                assert x.grad.tolist() == [factor] * 2 and positive(x) == x.relu().sum()
    """,
    )
    done = cli("record", "--engine", "native", "train.py", cwd=tmp_path)
    assert done.returncode == 0 and "backend failed" not in done.stderr, done.stderr
    assert Run(tmp_path / "run.unspool").summary().graphs == 8


@pytest.mark.parametrize(
    "change",
    ["random.shuffle(order)", "bisect.insort(order, 2)", "untraced(lambda: order.pop())", "order = KEPT; shorten()"],
)
def test_a_list_that_is_changed_at_a_break_is_recorded_as_it_then_is(record, change):
    run = record(f"""
        import bisect, random, unspool
        random.seed(0)
        untraced = torch.compiler.disable(lambda work: work())
        KEPT = list(range(5))
        shorten = torch.compiler.disable(lambda: KEPT.pop())
        def entry(x):
            order = list(range(5))
            {change}
            return order
        order = unspool.trace(entry, (torch.ones(1),)).result
    """)
    frame = run.last_in("entry")[0]
    assert run.result["order"] != list(range(5))
    assert frame.stack[-1].text == str(run.result["order"])


def test_a_new_locale_is_a_new_trace():
    compiled, before = unspool.compile(lambda x: f"{1234:n}"), locale.setlocale(locale.LC_NUMERIC, "C")
    compiled(torch.ones(1))
    with setting(lambda name: locale.setlocale(locale.LC_NUMERIC, name), "C.UTF-8", before):
        compiled(torch.ones(1))
    assert (compiled.traces, compiled.hits) == (2, 0)


def test_the_change_of_a_thread_that_has_ended_is_not_baked_in():
    settings = types.SimpleNamespace(scale=1, was_read=False)

    def scaled(x):
        x = x * settings.scale
        settings.was_read = True
        for _ in range(300_000):
            pass
        return x + settings.scale

    def change():
        while not settings.was_read:
            time.sleep(0.0001)
        settings.scale = 2

    compiled, thread = unspool.compile(scaled), threading.Thread(target=change)
    thread.start()
    compiled(torch.ones(1))
    thread.join()
    settings.scale, settings.was_read = 1, False
    assert compiled(torch.ones(1)) == 2
