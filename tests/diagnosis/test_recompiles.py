"""Each kind of change that recompiles, and each piece of advice on it."""

import pytest
from diagnosis.cases import Case, check, edit, setting
from harness import TORCH

CONFIG = "torch._dynamo.config."


def calls(*lines, body="return x * 2", arguments="x", before="", decorator="compiled"):
    body = body.replace("\n", "\n    ")
    return f"{before}\n@{decorator}\ndef step({arguments}):\n    {body}\n" + "\n".join(lines) + "\n"


def pair(first, second, **options):
    return calls(f"step({first})  # here", f"step({second})  # here", **options)


def loop(passed, values="range(2, 6)", **options):
    return calls(f"for n in {values}: step({passed})  # here", **options)


def module(start, forward, run="for _ in range(4): model(torch.ones(4))"):
    return f"""
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        {start}
    def forward(self, x):
        {forward}
model = compiled(Model())
{run}
"""


ONES = "torch.ones(4)"
PADDED = ("torch.ones(n)", "torch.nn.functional.pad(torch.ones(n), (0, 8 - n))")
OPTIMIZER = """
layer = torch.nn.Linear(2, 1)
layer(torch.ones(2)).backward()
optimizer = torch.optim.{}
plan = torch.optim.lr_scheduler.{}  # here
update = compiled(lambda: optimizer.step(), backend="aot_eager")
for _ in range(4):
    update()
    plan.step()
"""

CASES = {
    "size": Case("size", pair(ONES, "torch.ones(5)"), r"x\.size\(0\) was 4, and is now 5.*mark_dynamic\(x, 0\)"),
    "size 1": Case(
        "size_one",
        calls(
            "def run(x): step(x)",
            "run(torch.ones(4))  # here",
            "run(torch.ones(1))  # here",
            decorator="compiled(dynamic=True)",
        ),
        "Sizes 0 and 1",
        (
            edit(
                "torch._dynamo.decorators.mark_unbacked(x, 0)",
                *("run(x): ", "run(x): torch._dynamo.decorators.mark_unbacked(x, 0); "),
            ),
        ),
        never="dynamic=True",
    ),
    "branch on a size": Case(
        "size_condition",
        loop(
            "torch.ones(n)",
            "(3, 7)",
            body="if len(x) > 4: return x  # here\nreturn x * 2".replace("return x ", "return -x "),
            decorator="compiled(dynamic=True)",
        ),
        r"holds only while .*x\.size\(0\) <= 4",
        (edit("padding", *PADDED, alike=False),),
    ),
    "sizes that were equal": Case(
        "size_condition",
        pair("torch.ones(3, 3)", "torch.ones(3, 4)", decorator="compiled(dynamic=True)"),
        "equal in the first call",
        (edit("different values", "ones(3, 3)", "ones(3, 5)", alike=False),),
    ),
    "size as a number": Case(
        "fixed_size",
        loop("torch.ones(n)", body="for i in range(len(x)): x = x + i  # here\nreturn x"),
        "needs it as a constant",
        (
            edit("tensor operations", "for i in range(len(x)): x = x + i", "x = x + torch.arange(len(x)).sum()"),
            edit("pad the inputs", *PADDED, alike=False),
        ),
    ),
    "dynamic=False": Case(
        "fixed_size",
        loop("torch.ones(n)", decorator="compiled(dynamic=False)"),
        "recompiled 3 times",
        (edit("Remove dynamic=False", "dynamic=False", ""),),
    ),
    "parameter": Case(
        "parameter_size",
        loop("torch.nn.Parameter(torch.ones(n))"),
        "parameter's sizes",
        (
            edit(
                CONFIG + "force_parameter_static_shapes = False",
                "@",
                CONFIG + "force_parameter_static_shapes = False\n@",
            ),
        ),
    ),
    "rank": Case(
        "rank",
        pair(ONES, "torch.ones(2, 2)"),
        r"x\.shape was \(4\), and is now \(2, 2\)",
        (edit("Reshape", "2, 2))", "2, 2).flatten()).view(2, 2)"),),
    ),
    "stride": Case(
        "stride",
        pair("torch.ones(2, 3)", "torch.ones(3, 2).T"),
        r"x\.stride\(\)",
        (edit("x.contiguous()", ".T", ".T.contiguous()"),),
    ),
    "dtype": Case(
        "dtype",
        pair(ONES, ONES + ".double()"),
        "float32, and is now float64",
        (edit("Convert x", ".double()", "", alike=False),),
    ),
    "device": Case(
        "dtype",
        pair(ONES, ONES + ".to('meta')"),
        "device was cpu, and is now meta",
        (edit("one device", ".to('meta')", "", alike=False),),
    ),
    "requires_grad": Case(
        "requires_grad",
        pair(ONES, "torch.ones(4, requires_grad=True)"),
        "requires_grad was False",
        (edit(".detach()", "True)", "True).detach()", alike=False),),
    ),
    "grad mode": Case(
        "mode",
        calls(f"step({ONES})", "with torch.no_grad():  # here", f"    step({ONES})"),
        "grad mode was on, and is now off",
    ),
    "inference mode": Case(
        "mode", calls(f"step({ONES})", f"with torch.inference_mode(): step({ONES})  # here"), "inference mode was off"
    ),
    "inference tensor": Case(
        "inference_tensor",
        calls(f"made = {ONES}", "with torch.inference_mode():", f"    step({ONES})  # here", "    step(made)  # here"),
        r"x\.is_inference\(\) was True",
        (edit("same mode", "step(made)", "step(made.clone())"),),
    ),
    "other guard": Case(
        "guard",
        loop(
            ONES + ", n",
            "(2, 9)",
            arguments="x, n",
            body="return x * n if n < 5 else x",
            decorator="compiled(dynamic=True)",
        ),
        "n <= 4",
        (edit("the same between calls", "(2, 9)", "(2, 3)", alike=False),),
    ),
    "autocast": Case(
        "mode",
        calls(f"step({ONES})", f"with torch.autocast('cpu'): step({ONES})  # here"),
        "autocast was off.*bfloat16",
    ),
    "many modes": Case(
        "mode",
        calls(
            f"step({ONES})",
            "for dtype in (torch.bfloat16, torch.float16):",
            f"    with torch.autocast('cpu', dtype): step({ONES})  # here",
        ),
        "autocast",
        (edit("same modes", "with torch.autocast('cpu', dtype): ", ""),),
    ),
    "training": Case(
        "training",
        module(
            "self.drop = torch.nn.Dropout()",
            "return self.drop(x)",
            f"model({ONES})\nmodel.eval()  # here\nwith torch.no_grad(): model({ONES})",
        ),
        r"self\.drop\.training was True",
    ),
    "flag": Case(
        "flag",
        pair(
            ONES + ", None", f"{ONES}, {ONES}", arguments="x, mask", body="return x * 2 if mask is None else x * mask"
        ),
        "mask was None",
    ),
    "made at the first call": Case(
        "flag",
        module("self.mask = None", "if self.mask is None: self.mask = x > 0  # here\n        return x * self.mask"),
        "self.mask was None.*before the first compiled call",
    ),
    "set up by a method": Case(
        "flag",
        module(
            "self.scale = None\n    def prepare(self):\n        self.scale = torch.arange(4)  # here",
            "if self.scale is None:\n            self.prepare()\n        return x * self.scale",
        ),
        r"call `model\.prepare\(\)` before the first compiled call",
    ),
    "a default of the class": Case(
        "flag",
        module("Model.mask = None", "if self.mask is None: self.mask = x > 0  # here\n        return x * self.mask"),
        "self.mask has been set.*before the first compiled call",
    ),
    "number, once": Case("number", loop(ONES + ", n", arguments="x, n", body="return x * n"), "happens once"),
    "number under dynamic=False": Case(
        "number",
        loop(ONES + ", n", arguments="x, n", body="return x * n", decorator="compiled(dynamic=False)"),
        "n was 2, and is now 3.*4 and 5",
        (edit("Remove dynamic=False", "dynamic=False", ""),),
    ),
    "float": Case(
        "number",
        loop(ONES + ", n / 2", arguments="x, n", body="return x * n", decorator="compiled(dynamic=False)"),
        r"n was 1\.0",
        (edit("Pass n as a tensor", "n / 2", "torch.tensor(n / 2)"),),
    ),
    "global": Case(
        "number",
        calls(
            "for n in range(2, 6): step(torch.ones(4))  # here",
            body="return x * n",
            decorator="compiled(dynamic=False)",
        ),
        "n was 2",
        (
            edit(
                "in a tensor",
                "for n in range(2, 6):",
                "n = torch.tensor(1)\nfor _ in range(4): n += 1;",
                "x * n",
                "x * n.clone()",
            ),
        ),
    ),
    "loop length": Case(
        "number",
        loop(ONES + ", n", arguments="x, n", body="for _ in range(n): x = x + 1  # here\nreturn x"),
        "length of a loop",
        (
            edit(
                "run the loop outside",
                "for _ in range(n): x",
                "x",
                ": step(torch.ones(4), n)",
                ": [step(torch.ones(4), 0) for _ in range(n)]",
                alike=False,
            ),
        ),
        never="as a tensor",
    ),
    "key": Case(
        "key",
        loop(
            ONES + ", n",
            arguments="x, n",
            body="return x * gains[n]  # here",
            before="gains = [torch.ones(1) for _ in range(6)]",
        ),
        "as a key",
        (edit("pass the item in", "x * gains[n]", "x * n", "4), n)", "4), gains[n])"),),
        never="as a tensor",
    ),
    "attribute": Case(
        "attribute",
        module("self.calls = 0", "self.calls += 1  # here\n        return x * self.calls"),
        r"self\.calls was 0",
        (
            setting(CONFIG + "allow_unspec_int_on_nn_module = True"),
            edit(
                "buffer",
                "self.calls = 0",
                "self.register_buffer('calls', torch.zeros(()))",
                "* self.calls",
                "* self.calls.clone()",
            ),
        ),
    ),
    "attribute as an index": Case(
        "attribute",
        module("self.at, self.rows = 0, torch.zeros(8, 4)", "self.rows[self.at] = x\n        self.at += 1  # here"),
        r"self\.at was 0",
        (
            edit(
                "index_copy_",
                *("= 0, torch", "= torch.tensor([0]), torch"),
                *("self.rows[self.at] = x", "self.rows.index_copy_(0, self.at, x[None])"),
            ),
        ),
    ),
    "attribute as a key": Case(
        "attribute",
        module(
            "self.at, self.gains = 0, [torch.ones(4) for _ in range(4)]",
            "return x * self.gains[self.at]  # here",
            "for model.at in range(4): model(torch.ones(4))",
        ),
        "as a key or an index",
        (
            edit(
                "pass the item in",
                "self, x)",
                "self, x, gain)",
                "self.gains[self.at]",
                "gain",
                "model(torch.ones(4))",
                "model(torch.ones(4), model.gains[model.at])",
            ),
        ),
        never="allow_unspec",
    ),
    "string": Case(
        "constant",
        loop(ONES + ", name", arguments="x, name", body="return x * len(name)").replace(
            "for n in range(2, 6)", "for name in 'abc'"
        ),
        "name was 'a', and is now 'b'",
        (edit("outside", "len(name)", "name", "4), name)", "4), len(name))"),),
        never="as a tensor",
    ),
    "learning rate": Case(
        "optimizer_setting",
        OPTIMIZER.format("SGD(layer.parameters(), lr=0.1)", "ExponentialLR(optimizer, 0.5)"),
        r"\['lr'\] was 0\.1",
        (edit("lr=torch.tensor(", "lr=0.1", "lr=torch.tensor(0.1)"),),
    ),
    "betas": Case(
        "optimizer_setting",
        OPTIMIZER.format("Adam(layer.parameters(), lr=torch.tensor(0.1))", "OneCycleLR(optimizer, 0.1, 40)"),
        "betas",
        (edit("cycle_momentum=False", "0.1, 40", "0.1, 40, cycle_momentum=False"),),
    ),
    "growing list": Case(
        "length",
        loop(ONES, body="seen.append(x + 1)  # here\nreturn x * 2", before="seen = []"),
        r"len\(seen\) was 0",
        (
            edit(
                "outside",
                "seen.append(x + 1)",
                "pass",
                ": step(torch.ones(4))",
                ": seen.append(step(torch.ones(4)))",
                alike=False,
            ),
        ),
    ),
    "list argument": Case(
        "length",
        loop("[torch.ones(4) for _ in range(n)]", body="return sum(x)"),
        r"len\(x\) was 2",
        (edit("torch.stack", "sum(x)", "x.sum(0)", "step([", "step(torch.stack([", "(n)])", "(n)]))"),),
    ),
    "keyword": Case(
        "keys",
        pair(ONES, ONES + ", window=2", arguments="x, **options", body="return x * len(options)"),
        "options gained the key 'window'",
        (edit("same keywords", "step(torch.ones(4))", "step(torch.ones(4), window=0)", alike=False),),
    ),
    "new class": Case(
        "new_object",
        calls(
            "def make():\n    class Scale: gain = 2\n    return Scale()",
            f"for _ in range(3): step({ONES}, make())  # here",
            arguments="x, scale",
            body="return x * scale.gain",
        ),
        "scale is of a new class",
        (edit("Make it once", "for _ in", "scale = make()\nfor _ in", ", make())", ", scale)"),),
    ),
    "other function": Case(
        "new_object",
        calls(
            f"for _ in range(3): step({ONES}, eval('lambda x: x + 1'))  # here",
            arguments="x, act",
            body="return act(x)",
        ),
        r"\bact\b.* is a new",
        (edit("Make it once", "eval('lambda x: x + 1')", "same", "for _ in", "same = lambda x: x + 1\nfor _ in"),),
    ),
    "type": Case(
        "type",
        pair(f"[{ONES}]", f"({ONES},)", body="return x[0] * 2"),
        "list, and is now tuple",
        (edit("one type", f"({ONES},)", f"[{ONES}]"),),
    ),
    "hooks": Case(
        "hooks",
        module(
            "self.layer = torch.nn.Linear(4, 4)",
            "return self.layer(x)",
            "for _ in range(3):\n    model.layer.register_forward_hook(lambda *_: None)  # here\n"
            "    model(torch.ones(4))",
        ),
        "hooks",
        (edit("once", "for _ in range(3):\n    model.layer", "model.layer", "# here\n", "\nfor _ in range(3):\n"),),
    ),
    "aliasing": Case(
        "aliasing",
        pair("a, a", f"a, {ONES}", arguments="x, y", body="return x * y", before=f"a = {ONES}"),
        "one object",
        (edit(".clone()", "a, a)", "a, a.clone())"),),
    ),
    "compiled in a loop": Case(
        "compiled_again",
        "def step(x): return x * 2\nfor _ in range(3):\n"
        "    torch.compile(step, backend=lambda graph, _: graph.forward)(torch.ones(4))  # here\n",
        "another backend",
        (
            edit(
                "once",
                "for _ in range(3):\n    torch",
                "step = torch",
                ")(torch.ones(4))",
                ")\nfor _ in range(3): step(torch.ones(4))",
            ),
        ),
    ),
    "limit of one function": Case(
        "constant",
        calls(
            "for name in 'abcd': step(torch.ones(4), name)  # here",
            arguments="x, name",
            body="return x * len(name)",
            decorator="compiled(recompile_limit=2)",
        ),
        r"torch\.compile\(recompile_limit=2\)",
        (edit("outside", "4), name)", "4), 'a')"),),
        never="cache_size_limit",
    ),
    "forbidden": Case(
        "dtype",
        calls(f"step({ONES})", f"with torch.compiler.set_stance('fail_on_recompile'): step({ONES}.double())  # here"),
        "fail_on_recompile forbids.*float64",
        (edit("Convert x", ".double()", "", alike=False),),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_first_finding_names_the_change_and_its_advice_works(record, name):
    check(record, CASES[name])


@pytest.mark.parametrize(
    ("name", "quotes", "old", "new", "left"),
    [
        (
            "size",
            "mark_dynamic(x, 0)",
            "step(torch.ones(4))",
            "x = torch.ones(4); torch._dynamo.mark_dynamic(x, 0); step(x)",
            [],
        ),
        ("limit of one function", "raising the recompile_limit argument", "limit=2", "limit=4", ["recompile"]),
        ("made at the first call", "set self.mask before", "mask = None", "mask = torch.ones(4) > 0", []),
        ("forbidden", "Warm up", "with torch", "step(torch.ones(4).double())\nwith torch", ["recompile"]),
    ],
)
def test_advice_that_only_spares_the_worst(record, name, quotes, old, new, left):
    if CASES[name].since > TORCH:
        pytest.skip("needs a newer PyTorch")
    assert quotes in record(CASES[name].program).summary().findings[0].advice
    after = record(CASES[name].program.replace(old, new))
    assert after.error is None and sorted({each.kind for each in after.summary().problems}) == left


AT_A_FREED_ADDRESS = """
import gc, types
def function(): return types.FunctionType(eval("lambda x: x + 1").__code__, globals())
def kind():
    class Act:
        def __call__(self, x): return x + 1
        @staticmethod
        def apply(x): return x + 1
    return Act
@compiled
def step(x, act):
    return {call}
def meet_the_address_again():
    torch.compiler.reset()
    others = [None] * 2000
    act = {make}
    step(torch.ones(4), act)
    freed = id({owner})
    del act
    gc.collect()
    for index in range(len(others)):
        others[index] = act = {make}
        if id({owner}) == freed:
            return step(torch.ones(4), act)
if all(meet_the_address_again() is None for _ in range(30)):
    raise MemoryError
"""


@pytest.mark.parametrize(
    ("make", "owner", "call", "says"),
    [
        ("function()", "act", "act(x)", "act is a new function"),
        ("kind()", "act", "act.apply(x)", "act is a new class"),
        ("kind()()", "type(act)", "act(x)", "act is of a new class"),
    ],
)
def test_a_new_object_is_known_at_the_address_of_the_old_one(record, make, owner, call, says):
    if TORCH < (2, 16):
        pytest.skip("needs PyTorch 2.16")
    run = record(AT_A_FREED_ADDRESS.format(make=make, owner=owner, call=call))
    if isinstance(run.error, MemoryError):
        pytest.skip("the allocator never gave the address out again")
    assert run.error is None
    (finding,) = run.summary().findings
    assert says in finding.summary


def test_a_setting_that_is_already_on_is_not_advised(record):
    if TORCH < (2, 16):
        pytest.skip("needs a newer PyTorch")
    program = module("self.calls = 0", "self.calls += 1\n        return x * len(range(self.calls))")
    (finding,) = record(CONFIG + "allow_unspec_int_on_nn_module = True\n" + program).summary().findings
    assert "self.calls" in finding.summary and "allow_unspec" not in finding.advice


def test_a_tensor_is_shown_where_a_library_uses_it_and_not_in_its_decorator(record):
    pytest.importorskip("transformers")
    run = record("""
        from transformers import LlamaConfig, LlamaForCausalLM
        sizes = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2, vocab_size=9)
        model = compiled(LlamaForCausalLM(LlamaConfig(use_cache=False, **sizes)))
        for length in (5, 7):
            model(torch.ones(2, length, dtype=torch.long))
    """)
    use, call = run.summary().findings[0].evidence
    assert "embed_tokens(input_ids)" in use.code and use.remark == "first uses it, in transformers"
    assert call.line == run.line("model(torch.ones")
