"""The engine keeps nothing alive, and its limits are errors rather than crashes."""

import contextlib
import gc
import sys
import threading
import weakref

import pytest
import torch
import unspool
from native.oracle import outcome, sample

pytestmark = pytest.mark.usefixtures("quick_collections")

TRACES = 1000


class Box:
    gain = 2

    def apply(self, x, *rest, **others):
        return x * self.gain


def pairs(x, token):
    try:
        yield x + 1, token
        yield x + 2, token
    finally:
        del token


def ordinary(x, box, token):
    held = {"token": [token]}
    read = lambda: held["token"][0]
    with contextlib.suppress(KeyError):
        raise KeyError(token)
    box.latest = sorted([token], key=lambda each: 0), next(pairs(x, token))
    return box.apply(x, token, named=read()), read


def breaking(x, box, token):
    y = box.apply(x)
    print(end="")
    return y + 1, token


def raising(x, box, token):
    raise KeyError(box.apply(x), token)


def escaping(x, box, token):
    stream = pairs(x, token)
    next(stream)
    return stream


def assert_leaks_nothing(call, *watched):
    x, box, token = sample(), Box(), Box()

    def counts_after(repeats):
        for _ in range(repeats):
            outcome(call, x, box, token)
            vars(box).clear()
        gc.collect()
        return [sys.getrefcount(each) for each in (x, box, token, Box, Box.apply, *watched)], len(gc.get_objects())

    references, objects = counts_after(20)
    later_references, later_objects = counts_after(TRACES)
    assert later_references == references
    assert later_objects - objects < TRACES / 2


@pytest.mark.parametrize("program", [ordinary, breaking, raising, escaping], ids=lambda program: program.__name__)
def test_a_thousand_traces_leak_no_references(program):
    assert_leaks_nothing(lambda *arguments: unspool.trace(program, arguments), program, program.__code__)


def test_a_thousand_refused_traces_leak_no_references():
    assert_leaks_nothing(lambda *arguments: unspool.trace(breaking, arguments, fullgraph=True), breaking)


def test_a_thousand_hits_leak_no_references():
    compiled = unspool.compile(ordinary, fullgraph=True)
    assert_leaks_nothing(compiled)
    assert compiled.hits >= TRACES


def test_a_cached_graph_keeps_no_input_or_result_alive():
    compiled = unspool.compile(lambda x, box: box.apply(x).sin())
    references = []
    for _ in range(2):
        x, box = sample(), Box()
        box.gain = sample()
        references += [weakref.ref(each) for each in (x, box, box.gain, compiled(x, box))]
    del x, box
    gc.collect()
    assert [each() for each in references] == [None] * 8
    assert compiled.hits == 1


def test_a_model_that_holds_its_own_compiled_method_is_collected():
    model = torch.nn.Linear(3, 3)
    model.fast = unspool.compile(model.forward)
    model.fast(sample())
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_a_tensor_is_freed_as_soon_as_the_traced_code_drops_it():
    references = []

    @torch.compiler.disable
    def alive(x):
        references.append(weakref.ref(x))
        return sum(each() is not None for each in references)

    def chain(x):
        for _ in range(20):
            x = x.sin()
            count = alive(x)
        return count

    assert unspool.trace(chain, (sample(),)).result == 1


@contextlib.contextmanager
def recursion_limit(limit):
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(limit)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


def descend(depth):
    return depth and 1 + descend(depth - 1)


def through_a_builtin(depth):
    return sum(map(through_a_builtin, [depth - 1])) + 1 if depth else 0


def through_generators(depth):
    return depth and sum(1 + through_generators(depth - 1) for _ in "a")


@pytest.mark.parametrize("recurse", [descend, through_a_builtin, through_generators], ids=lambda each: each.__name__)
def test_depth_is_limited(recurse):
    with recursion_limit(100_000):
        assert unspool.trace(recurse, (200,)).result == 200
        with pytest.raises(unspool.LimitError, match="1,?000") as raised:
            unspool.trace(recurse, (5000,))
    assert isinstance(raised.value, unspool.Error)
    assert unspool.trace(recurse, (3,)).result == 3


def test_endless_recursion_under_pythons_own_limit_is_an_error():
    with pytest.raises((unspool.LimitError, RecursionError)):
        unspool.trace(descend, (-1,))


def test_steps_are_limited_even_in_a_loop_that_catches_everything():
    def spin():
        while True:
            try:
                for _ in range(1000):
                    pass
            except Exception:
                pass

    with pytest.raises(unspool.LimitError, match="steps"):
        unspool.trace(spin)


def test_a_deeply_nested_result_is_no_crash():
    def nest(x):
        for _ in range(50_000):
            x = [x]
        return x

    compiled = unspool.compile(nest)
    for x in (sample(), sample()):
        inner = compiled(x)
        for _ in range(50_000):
            (inner,) = inner
        assert inner is x


def test_threads_trace_and_hit_at_the_same_time():
    def work(x, gain):
        for _ in range(200):
            x = x + gain
        return x

    compiled, results, start = unspool.compile(work), {}, threading.Barrier(4, timeout=60)

    def run(gain):
        start.wait()
        results[gain] = [compiled(torch.zeros(1), gain).item() for _ in range(3)]

    threads = [threading.Thread(target=run, args=(gain,)) for gain in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {gain: [200 * gain] * 3 for gain in range(4)}


def test_an_object_that_is_its_own_call_raises_as_in_python():
    class Endless:
        pass

    Endless.__call__ = Endless()
    with pytest.raises(RecursionError):
        unspool.trace(lambda: Endless()())
