"""Generated signatures against real binding, and generated programs against eager execution."""

import textwrap

import unspool
from hypothesis import given, settings
from hypothesis import strategies as st
from native.oracle import assert_same, outcome, sample, seed, snapshot

NAMES = "abcdef"


def define(source):
    names = {"__name__": "generated", "outcome": outcome}
    exec(compile(source, "generated.py", "exec"), names)
    return names


@st.composite
def signatures(draw):
    only, either, keyword = (draw(st.integers(0, 2)) for _ in range(3))
    required = draw(st.integers(0, only + either))
    parts = [name if index < required else f"{name}={-index}" for index, name in enumerate(NAMES[: only + either])]
    if only:
        parts.insert(only, "/")
    if draw(st.booleans()):
        parts.append("*rest")
    elif keyword:
        parts.append("*")
    parts += [name + draw(st.sampled_from(["", "=None"])) for name in NAMES[only + either :][:keyword]]
    return parts + draw(st.sampled_from([[], ["**others"]]))


@st.composite
def arguments(draw):
    positional = draw(st.lists(st.sampled_from(["x", "1", "*[2, x]", "*()"]), max_size=4))
    names = draw(st.lists(st.sampled_from(NAMES + "z"), max_size=3, unique=True))
    mapping = draw(st.dictionaries(st.sampled_from(NAMES), st.integers(0, 9), max_size=2))
    return [*positional, *(f"{name}=x + {ord(name)}" for name in names), *([f"**{mapping}"] if mapping else [])]


CALLEES = ["plain", "Holder().method", "Holder.of_class", "Holder().static", "Holder()"]


@settings(max_examples=300)
@given(signatures(), arguments(), st.sampled_from(CALLEES))
def test_calls_bind_as_python_binds_them(parts, given_arguments, callee):
    bound = [name for name in (part.strip("*/").split("=")[0] for part in parts) if name]
    tail = f"{', '.join(parts)}): return [{', '.join(bound)}]"
    entry = define(
        f"def plain({tail}\n"
        "class Holder:\n"
        "    def __repr__(self): return 'holder'\n"
        f"    def method(self, {tail}\n"
        f"    def __call__(self, {tail}\n"
        f"    @classmethod\n    def of_class(cls, {tail}\n"
        f"    @staticmethod\n    def static({tail}\n"
        "def entry(x):\n"
        f"    try: return {callee}({', '.join(given_arguments)})\n"
        "    except TypeError as error: return str(error)\n"
    )["entry"]
    compiled = unspool.compile(entry, fullgraph=True)
    for x in (sample(), sample()):
        assert snapshot(compiled(x)) == snapshot(entry(x))
    assert compiled.hits == 1


def filled(template, **parts):
    return st.builds(template.format, **parts)


NUMBERS = st.recursive(
    st.sampled_from(["n", "m", "LEVEL", "box.count", "len(items)", "items[-1]", "table.get(n, 2)", "0", "1", "3"]),
    lambda inner: st.one_of(
        filled("({a} {sign} {b})", a=inner, b=inner, sign=st.sampled_from(["+", "-", "//", "%", "and", "or"])),
        filled("int({a} < {b})", a=inner, b=inner),
        filled("({a} if {b} else {c})", a=inner, b=inner, c=inner),
        filled("sum(k + {a} for k in range(2))", a=inner),
        filled("(lambda k={a}: k - n)()", a=inner),
        filled("max([{a}, {b}], key=lambda k: -k)", a=inner, b=inner),
    ),
    max_leaves=3,
)
TENSORS = st.recursive(
    st.sampled_from(["x", "y", "box.value"]),
    lambda inner: st.one_of(
        filled("({a} {sign} {b})", a=inner, b=inner | NUMBERS, sign=st.sampled_from("+-*")),
        filled("{a}.{method}", a=inner, method=st.sampled_from(["sin()", "flip(0)", "view(2, 3)", "contiguous()"])),
    ),
    max_leaves=3,
)
SIMPLE = st.one_of(
    filled("{to} = {a}", to=st.sampled_from(["n", "m", "LEVEL", "box.count", "table[n]", "items[0]"]), a=NUMBERS),
    filled("{to} = {a}", to=st.sampled_from(["x", "y", "box.value"]), a=TENSORS),
    filled("{to} += {a} * 1", to=st.sampled_from(["x", "y", "box.value"]), a=TENSORS),
    filled("items.append({a})", a=NUMBERS),
    filled("log.append({a})", a=NUMBERS | TENSORS),
    st.sampled_from(["n = items.pop()", "del table[m]", "x, y = y, x", "bump()", "log.append(x is y)"]),
    st.sampled_from(["items = items[:]", "items.reverse()", "raise KeyError(n)", "return x, y, n"]),
)


def compound(inner):
    block = st.lists(inner, min_size=1, max_size=3).map(lambda lines: textwrap.indent("\n".join(lines), "    "))
    leave = st.sampled_from(["break", "continue"])
    return st.one_of(
        filled("if {test}:\n{a}\nelse:\n{b}", test=NUMBERS, a=block, b=block),
        filled("for m in range(3):\n    if {test}: {leave}\n{a}", test=NUMBERS, leave=leave, a=block),
        filled("for y in stream(x):\n{a}", a=block),
        filled("try:\n{a}\nexcept LookupError:\n{b}", a=block, b=block),
        filled("try:\n{a}\nfinally:\n    log.append(n)", a=block),
        filled("with scope(log):\n{a}", a=block),
    )


PROGRAM = """
import contextlib
class Box: pass
def stream(x):
    yield x + 1
    yield x * 2
@contextlib.contextmanager
def scope(log):
    try: yield
    except ZeroDivisionError: log.append("swallowed")
def body(x, y, n, items, table, box, log):
    global LEVEL
    m = 1
    def bump():
        nonlocal n, y
        n, y = n + 1, y - 1
{statements}
    return x, y, n, m, items
def entry(*arguments):
    return outcome(body, *arguments)
"""
SURROUNDINGS = st.tuples(st.integers(0, 2), st.integers(0, 2), st.lists(st.integers(0, 2), max_size=2), st.booleans())


@settings(max_examples=200)
@given(st.lists(st.recursive(SIMPLE, compound, max_leaves=5), min_size=2, max_size=5), SURROUNDINGS, SURROUNDINGS)
def test_generated_programs_behave_as_in_eager_mode(statements, first, second):
    source = PROGRAM.format(statements=textwrap.indent("\n".join(statements), "    "))

    def observe(names, function):
        seen = []
        seed(0)
        for n, level, items, aliased in (first, first, second, second, first):
            x, box = sample(), names["Box"]()
            names["LEVEL"], box.count, box.value = level, n + level, sample()
            given_arguments = x, x if aliased else sample(), n, list(items), {level: n}, box, []
            seen.append(snapshot((function(*given_arguments), given_arguments, names["LEVEL"])))
        return seen

    names = define(source)
    compiled = unspool.compile(names["entry"], fullgraph=True)
    assert_same(observe(names, compiled), observe(names, names["entry"]))
    assert compiled.hits >= 3, compiled.recompiles
