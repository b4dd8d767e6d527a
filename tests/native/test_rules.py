"""Which functions are inlined and which are skipped, and the recorded reason."""

import colorsys
import functools
import importlib
import inspect
import sys
import types

import pytest
import torch
import torch._dynamo
import unspool
from native.oracle import assert_like_eager, assert_whole, causes, operations, sample
from unspool._tracer import lists

SOURCES = {
    "__init__": "",
    "middle": "from vendor import inner\ndef f2(x):\n    return inner.f3(x.cos())\n",
    "inner": "def f3(x):\n    return x.tan()\ndef plain(n):\n    return n + 1\n",
}


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    """A package of its own, with `f1` calling `vendor.middle.f2` calling `vendor.inner.f3`."""
    (tmp_path / "vendor").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "vendor" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    middle = importlib.import_module("vendor.middle")

    def f1(x):
        return middle.f2(x.sin())

    yield types.SimpleNamespace(f1=f1, f2=middle.f2, f3=middle.inner.f3, plain=middle.inner.plain)
    for name in ("vendor", "vendor.middle", "vendor.inner"):
        del sys.modules[name]


@pytest.fixture
def listed(monkeypatch):
    def extend(**entries):
        for name, added in entries.items():
            monkeypatch.setattr(lists, name, (*getattr(lists, name), *added))

    return extend


@pytest.fixture
def traced(record):
    """Records a trace of a function of one tensor, whose result must be eager's."""

    def run(function, rules=None):
        x = sample()
        recording = record(lambda: unspool.trace(function, (x,), rules=rules))
        assert recording.error is None
        assert torch.equal(recording.result.result, function(x))
        return recording

    return run


def verdict(run, name):
    found = run.why(name).verdicts[0]
    return found.outcome, found.rule and found.rule.list, found.rule and found.rule.entry


SKIPPED = "skipped", "skip directories", "vendor"
TABLE = [
    # f2's list, f3's list, f3's verdict, the operations captured
    ("MODULE_INLINE", "MODULE_INLINE", ("inlined", "module inline", "vendor.inner"), "sin cos tan"),
    ("MODULE_INLINE", "LEGACY_INLINE", ("inlined", "legacy inline", "vendor.inner"), "sin cos tan"),
    ("MODULE_INLINE", None, SKIPPED, "sin cos"),
    ("LEGACY_INLINE", "MODULE_INLINE", ("inlined", "module inline", "vendor.inner"), "sin cos tan"),
    ("LEGACY_INLINE", "LEGACY_INLINE", ("inlined", "legacy inline", "vendor.inner"), "sin cos tan"),
    ("LEGACY_INLINE", None, SKIPPED, "sin cos"),
    (None, "MODULE_INLINE", SKIPPED, "sin"),
    (None, "LEGACY_INLINE", ("compiled", "legacy inline", "vendor.inner"), "sin tan"),
    (None, None, SKIPPED, "sin"),
]


@pytest.mark.parametrize(("middle", "inner", "expected", "captured"), TABLE, ids=[f"{a}-{b}" for a, b, *_ in TABLE])
def test_the_verdict_on_f3_depends_on_its_list_and_on_f2(vendor, listed, traced, middle, inner, expected, captured):
    listed(SKIPPED_PACKAGES=["vendor"])
    for name, module in ((middle, "vendor.middle"), (inner, "vendor.inner")):
        if name:
            listed(**{name: [module]})
    run = traced(vendor.f1, unspool.Rules())
    assert operations(run.result) == captured.split()
    assert verdict(run, "f2")[0] == ("inlined" if middle else "skipped")
    outcome, rule, entry = verdict(run, "f3")
    assert (outcome, rule) == expected[:2] and expected[2] in entry
    assert causes(run.result)[:1] == ([] if middle and inner else ["rule"])


def test_code_on_no_list_is_inlined(vendor, traced):
    run = traced(vendor.f1)
    assert (operations(run.result), causes(run.result)) == (["sin", "cos", "tan"], [])
    assert verdict(run, "f3")[0] == "inlined"


def test_the_function_list_comes_before_the_skip_directories(vendor, listed, traced):
    listed(SKIPPED_PACKAGES=["vendor"], FUNCTION_INLINE=["vendor.middle:f2"])
    run = traced(vendor.f1, unspool.Rules())
    assert verdict(run, "f2") == ("inlined", "function inline", "vendor.middle:f2")
    assert verdict(run, "f3")[0] == "skipped"


def test_a_users_inline_entry_comes_first_and_covers_submodules(vendor, listed, traced):
    listed(SKIPPED_PACKAGES=["vendor"])
    run = traced(vendor.f1, unspool.Rules(inline=["vendor"]))
    assert verdict(run, "f2") == verdict(run, "f3") == ("inlined", "user inline", "vendor")


def test_a_users_skip_entry_comes_before_the_inline_lists(vendor, listed, traced):
    listed(LEGACY_INLINE=["vendor.inner"])
    run = traced(vendor.f1, unspool.Rules(skip=["vendor.inner"]))
    assert verdict(run, "f3") == ("skipped", "user skip", "vendor.inner")
    assert (operations(run.result), causes(run.result)) == (["sin", "cos"], ["rule"])


def test_an_entry_does_not_cover_a_module_that_only_starts_alike(vendor, traced):
    assert not traced(vendor.f1, unspool.Rules(skip=["vend", "vendor.in"])).result.breaks


def test_a_frame_below_a_skipped_function_is_traced_anew(vendor, traced):
    run = traced(vendor.f1, unspool.Rules(skip=[vendor.f2]))
    assert verdict(run, "f2")[:2] == ("skipped", "user skip")
    assert verdict(run, "f3")[0] == "compiled"
    assert operations(run.result) == ["sin", "tan"]


def test_a_frame_below_a_skipped_function_is_left_alone_if_it_has_no_tensor(vendor, traced):
    def skipped():
        return vendor.plain(1)

    run = traced(lambda x: x + skipped(), unspool.Rules(skip=[skipped]))
    assert run.rows("SELECT count(*) FROM steps WHERE function = 'plain'") == [(0,)]


def test_rules_hold_for_compile_too(vendor):
    assert assert_like_eager(vendor.f1, rules=unspool.Rules(skip=["vendor"])).hits == 0
    assert_whole(vendor.f1, rules=unspool.Rules(skip=["elsewhere"]))


@pytest.mark.parametrize("base", ["native", "torch"])
def test_the_standard_library_can_be_inlined_on_request(traced, base):
    def luminance(x):
        return colorsys.rgb_to_yiq(x, x, x)[0]

    run = traced(luminance, unspool.Rules(inline=["colorsys"], base=base))
    assert verdict(run, "rgb_to_yiq") == ("inlined", "user inline", "colorsys")
    assert not run.result.breaks


def test_pytorchs_lists_skip_what_dynamo_skips_and_inline_its_modules(traced):
    model, rules = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.ReLU()), unspool.Rules(base="torch")
    assert_whole(lambda x: model(x), rules=rules)
    run = traced(lambda x: x + len(torch.hub.get_dir()), rules)
    assert verdict(run, "get_dir")[0] == "skipped"
    assert causes(run.result)[0] == "rule"


@pytest.mark.parametrize("arguments", [{"base": "other"}, {"inline": [3]}, {"skip": [None]}], ids=str)
def test_bad_rules_are_refused(arguments):
    with pytest.raises((TypeError, ValueError, unspool.Error)):
        unspool.Rules(**arguments)


def test_every_entry_of_the_lists_imports():
    for name in (*lists.LEGACY_INLINE, *lists.MODULE_INLINE):
        assert importlib.import_module(name)
    for entry in lists.FUNCTION_INLINE:
        module, qualname = entry.split(":")
        outer, *nested = qualname.split(".<locals>.")
        found = functools.reduce(getattr, outer.split("."), importlib.import_module(module))
        assert callable(found) or isinstance(found, property), entry
        assert all(f"def {name}(" in inspect.getsource(found) for name in nested), entry
    assert all(name.replace(".", "_").isidentifier() for name in lists.SKIPPED_PACKAGES)


def test_disable_covers_the_calls_below_unless_it_is_told_not_to(vendor, traced):
    deep, shallow = torch.compiler.disable(vendor.f2), torch.compiler.disable(lambda x: vendor.f3(x), recursive=False)
    run = traced(lambda x: deep(x.sin()))
    assert (operations(run.result), causes(run.result)) == (["sin"], ["disabled"])
    assert (run.why("f2").verdicts[0].outcome, run.why("f2").verdicts[0].cause) == ("skipped", "disabled")
    run = traced(lambda x: shallow(x.sin()))
    assert (operations(run.result), causes(run.result)) == (["sin", "tan"], ["disabled"])


def test_a_disabled_forward_is_a_break(traced):
    class Opaque(torch.nn.Module):
        @torch.compiler.disable
        def forward(self, x):
            return x.cos()

    model = torch.nn.Sequential(torch.nn.Tanh(), Opaque())
    run = traced(lambda x: model(x))
    assert (operations(run.result), causes(run.result)) == (["tanh"], ["disabled"])


@pytest.mark.skipif(not hasattr(torch._dynamo, "skip_frame"), reason="needs skip_frame")
def test_skip_frame(traced):
    def leaves(x):
        torch._dynamo.skip_frame()
        return x.cos()

    run = traced(lambda x: leaves(x.sin()).tan())
    assert (operations(run.result), causes(run.result)) == (["sin", "tan"], ["skip_frame"])


@pytest.mark.skipif(not hasattr(torch._dynamo, "dont_skip_tracing"), reason="needs dont_skip_tracing")
def test_dont_skip_tracing_overrules_a_skip_within_its_scope(vendor, listed, traced):
    listed(SKIPPED_PACKAGES=["vendor"])
    forced = torch._dynamo.dont_skip_tracing(vendor.f1)
    run = traced(lambda x: vendor.f3(forced(x)), unspool.Rules())
    assert (operations(run.result), causes(run.result)) == (["sin", "cos", "tan"], ["rule"])
    assert run.why("f2").verdicts[0].cause == "dont_skip_tracing"


@pytest.mark.skipif(not hasattr(torch._dynamo, "patch_dynamo_config"), reason="needs patch_dynamo_config")
def test_patch_dynamo_config_holds_for_its_scope(vendor, listed, traced):
    def function(x):
        with torch._dynamo.patch_dynamo_config(dont_skip_tracing=True):
            x = vendor.f3(x)
        return vendor.f3(x.sin())

    listed(SKIPPED_PACKAGES=["vendor"])
    run = traced(function, unspool.Rules())
    assert (operations(run.result), causes(run.result)) == (["tan", "sin"], ["rule"])
    assert not torch._dynamo.config.dont_skip_tracing


def test_a_wrapper_marked_with_its_original_is_seen_through(traced):
    def original(x):
        return x.cos()

    def wrapper(x):
        print(end="")
        return original(x)

    wrapper._torchdynamo_inline = original
    run = traced(lambda x: wrapper(x))
    assert (operations(run.result), causes(run.result)) == (["cos"], [])


def halve(x):
    return x / 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["script_if_tracing", "script"])
def test_torchscripts_wrappers_are_seen_through(name):
    if not hasattr(torch.jit, name):
        pytest.skip(f"needs torch.jit.{name}")
    wrapped = getattr(torch.jit, name)(halve)
    assert_whole(lambda x: wrapped(x) + 1)


def test_a_function_under_torch_compile_is_inlined():
    wrapped = torch.compile(halve, backend="eager")
    assert operations(unspool.trace(lambda x: wrapped(x).sin(), (sample(),)))[-1] == "sin"
    assert_whole(lambda x: wrapped(x) + 1)
