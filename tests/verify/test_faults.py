"""What `verify` finds, where it says that it begins, and whether its advice works."""

import pytest
import torch
from harness import TORCH, cli, needs_torch

drops_guards = pytest.mark.skipif(
    not hasattr(torch.compiler, "skip_guard_on_globals_unsafe"), reason="this PyTorch cannot drop a guard"
)

KEPT_DATA = "SELECT 1 FROM bundle WHERE kind = 'tensors'"
UNFOLD = """
def damp(signal):
    heads = signal.unfold(1, 2, 4)
    heads.mul_(0.25)

def encode(signal):
    level = signal.abs().mean(dim=1, keepdim=True)
    damp(signal)
    return torch.log1p(level)

signal = torch.randn(3, 16) + 5
aot(encode)(signal)
"""


@pytest.fixture
def unfold(plainly):
    if not (plainly(UNFOLD)["signal"] == 0).any():
        pytest.skip("this PyTorch does not have the fault")
    return UNFOLD


def test_a_wrong_result_is_narrowed_to_its_line_and_opens_at_its_step(verify):
    run = verify("""
        def f(x):
            y = x * 2 + 1
            z = y.sin()
            return (z - 3).abs()
        swapping("sin", "cos")(f)(torch.tensor([-0.5, 0.0, -0.1]))
    """)
    found, words = run.fault()
    assert (found.kind, found.stage, found.line) == ("wrong", "backend", run.line("y.sin()"))
    assert run.marked(found) == ["z = y.sin()"]
    assert "3 of its 3 float32 elements are wrong. The worst, at [0], is 2, where eager has 3." in words
    assert found.step in run.steps_on("y.sin()") and run.at("failure").step == found.step
    assert run.counts == {"calls": 1, "wrong": 1}
    assert cli("summary", run.path, "--fail-on", "any").returncode == 1


@pytest.mark.parametrize(
    ("body", "right", "wrong", "says"),
    [
        ("return x.double()", "double", "float", "the dtype float32, where eager gives it float64"),
        ("return x.flatten()", "flatten", "t", "the shape [3, 2], where eager gives it [6]"),
        ("return x.clone()", "clone", "detach", "the result of f shares memory with x, and in eager it does not"),
        ("return x.t()[0], 1", "t", "t_", "the shape [3, 2], where eager gives it [2, 3]"),
        ("return x.neg() * 0", "neg", "neg_", "leaves wrong values in x"),
        ("return x.abs()", "abs", "sqrt", "The first NaN is at [0, 1]"),
        ("kept.append(x.sin())", "sin", "cos", "leaves wrong values in kept[0]"),
        ("return (x * weight).clone() + weight", "clone", "detach", "gets the gradient of weight wrong"),
        ("return x.argmax()", "argmax", "argmin", "It is 4, where eager has 5"),
    ],
)
def test_all_that_a_caller_can_see_is_compared(verify, body, right, wrong, says):
    run = verify(f"""
        kept, weight = [], torch.ones(3, requires_grad=True)
        def f(x):
            {body}
        swapping({right!r}, {wrong!r})(f)(torch.tensor([[1.0, -2, 3], [4, -5, 6]]))
    """)
    found, words = run.fault()
    assert says in words and run.marked(found) == [body]


def test_a_small_fault_in_a_small_update_is_found(verify):
    run = verify("""
        def step(weight, change):
            weight.add_(change.sin(), alpha=1e-4)
        swapping("sin", "tanh")(step)(torch.randn(50), torch.randn(50))
    """)
    assert "leaves wrong values in weight" in run.fault()[1]


def test_a_fault_is_found_among_the_rounding_of_bfloat16(verify):
    run = verify("""
        def f(x, w):
            return ((x @ w).sin() @ w).softmax(-1)
        swapping("sin", "tanh")(f)(torch.randn(8, 16).bfloat16(), torch.randn(16, 16).bfloat16() / 4)
    """)
    assert run.fault()[0].evidence[0].remark == "sin"


def test_a_fault_is_found_among_random_draws(verify):
    run = verify("""
        def f(x):
            x = torch.nn.functional.dropout(x, 0.5)
            return x.sin()
        swapping("sin", "cos")(f)(torch.randn(20))
    """)
    assert run.marked(run.fault()[0]) == ["return x.sin()"]


def test_a_fault_of_aot_autograd_is_narrowed_and_both_ways_round_it_work(verify, unfold):
    run = verify(unfold)
    found, _ = run.fault()
    assert found.stage == "aot" and run.marked(found) == ["heads = signal.unfold(1, 2, 4)", "heads.mul_(0.25)"]
    assert "torch.compiler.disable" in found.advice and 'backend="eager"' in found.advice
    for mended in (
        unfold.replace("def damp", "@torch.compiler.disable\ndef damp"),
        unfold.replace("aot(", "compiled("),
    ):
        assert verify(mended).counts == {"calls": 1, "agreed": 1}


def test_repro_writes_a_script_that_shows_it_with_the_data_that_was_kept(verify, unfold, tmp_path):
    run = verify(unfold, keep_data=True)
    script = tmp_path / "a bug" / "répro.py"
    script.parent.mkdir()
    done = cli("repro", run.path, "-o", script)
    assert done.returncode == 0 and "It shows the difference" in done.stdout, done.stdout + done.stderr
    assert "log1p" not in script.read_text()
    assert script.with_suffix(".pt").exists() and run.rows(KEPT_DATA)


STALE = """
class Schedule:
    temperature = 1.5
def f(x, temperature):
    y = x.exp()
    return (y / {source}).sum()
step = torch.compile(f, backend="eager", options={{"guard_filter_fn": lambda guards: [{keeps} for each in guards]}})
for Schedule.temperature in (1.5, 0.25):
    step(torch.randn(4), Schedule.temperature)
"""


@drops_guards
def test_a_stale_constant_is_named_on_the_call_that_reuses_it(verify):
    run = verify(STALE.format(source="Schedule.temperature", keeps="not each.is_global"))
    found, words = run.fault()
    assert found.stage == "dynamo" and found.line == run.line("y / Schedule")
    assert "1.5 as a constant, where eager now uses 0.25." in words
    assert run.counts == {"calls": 2, "agreed": 1, "wrong": 1}
    if TORCH >= (2, 14):  # 2.10 does not say where a class's attribute came from
        assert "The graph has Schedule.temperature = 1.5 as a constant" in words
        assert found.advice == "Pass Schedule.temperature to the compiled function as an argument."
    assert not verify(STALE.format(source="temperature", keeps="not each.is_global")).faults


def test_a_fault_that_begins_late_is_met_by_the_sample(verify):
    run = verify("""
        def tiring(module, inputs):
            calls = []
            return lambda *args: [each + (len(calls) > 40) for each in (calls.append(1), module(*args))[1]]
        step = torch.compile(lambda x: x * 2, backend=tiring)
        for _ in range(200):
            step(torch.ones(2))
    """)
    assert len(run.faults) == 1 and run.counts["calls"] == 200
    assert run.counts["agreed"] + run.counts["wrong"] < 20


def test_without_time_the_stage_is_given_and_no_line_is_blamed(verify):
    run = verify('swapping("sin", "cos")(lambda x: x.exp().sin())(torch.ones(3))', time_limit=0)
    found, words = run.fault()
    assert found.stage == "backend" and "It was not narrowed to a line" in words


def test_an_injected_fault_of_inductor_is_placed_there(verify):
    text = """
        import torch._inductor.config
        def f(x):
            return x.relu()
        with torch._inductor.config.patch({"cpp.inject_relu_bug_TESTING_ONLY": "accuracy"}):
            torch.compile(f)(torch.randn(3))
    """
    found, _ = verify(text).fault()
    assert found.stage == "inductor" and 'backend="aot_eager"' in found.advice
    assert not verify(text.replace("torch.compile(f)", "aot(f)")).faults


BRANCH = """
class Settings:
    shifts = None
def f(x, shifts):
    y = x.sin()
    if {source}:
        y = y + 3
    return y.cos()
step = compiled(f, options={{"guard_filter_fn": lambda guards: [not each.is_global for each in guards]}})
for Settings.shifts in ({first}, not {first}):
    step(torch.randn(4), Settings.shifts)
"""


@drops_guards
@pytest.mark.parametrize(("first", "says"), [(False, "was never traced"), (True, "eager skips it")])
def test_a_stale_branch_is_named_whichever_way_it_went(verify, first, says):
    run = verify(BRANCH.format(source="Settings.shifts", first=first))
    found, _ = run.fault()
    assert found.stage == "dynamo" and found.step in run.steps_on("if Settings.shifts")
    assert run.marked(found) == ["if Settings.shifts:", "y = y + 3"] and says in found.evidence[1].remark
    assert "as an argument" in found.advice
    assert verify(BRANCH.format(source="shifts", first=first)).counts == {"calls": 2, "agreed": 2}


@needs_torch(2, 5)  # 2.4 runs the hook
def test_a_hook_that_compiled_code_ignores_is_named(verify):
    run = verify("""
        net = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Tanh())
        def clip(module, args, result):
            return result.clamp(-0.01, 0.01)
        step = compiled(net)
        step(torch.randn(2, 3))
        net[0].register_forward_hook(clip)
        step(torch.randn(2, 3))
    """)
    found, _ = run.fault()
    assert "A hook that was added after compiling does not run" in found.summary and "Dynamo" not in found.summary
    assert run.marked(found) == ["net[0].register_forward_hook(clip)", "return result.clamp(-0.01, 0.01)"]


WARM_UP = """
table = torch.nn.Embedding(4, 2)
optimizer = torch.optim.AdamW(table.parameters(), lr={rate})
table(torch.tensor([0])).sum().backward()
compiled(lambda: optimizer.step())()
"""


def test_a_division_by_zero_is_followed_back_to_its_constant(verify):
    run = verify(WARM_UP.format(rate=0.0))
    if not run.result["table"].weight.isnan().any():
        pytest.skip("this PyTorch does not have the fault")
    found, words = run.fault()
    assert found.stage == "dynamo" and found.line == run.line("optimizer.step()") and "The first NaN" in words
    assert "['lr'] from being exactly zero" in found.advice
    assert not verify(WARM_UP.format(rate=1e-8)).faults


def test_a_value_that_only_eager_computes_is_named(verify):
    run = verify("""
        rounds = torch.compiler.assume_constant_result(lambda: int(not torch._guards.TracingContext.try_get()))
        def f(x):
            terms = [x.sin()]
            for _ in range(rounds()): terms.append(x.exp())
            return terms[-1]
        compiled(f)(torch.randn(3))
    """)
    found, _ = run.fault()
    assert found.line == run.line("x.exp()") and "no graph computes" in found.evidence[0].remark


OVERLAP = """
def mix(state, change):
    scale = change.abs().mean()
    state.mul_(2)
    return (state + change) * scale
step, base = aot(mix), torch.arange(1.0, 9)
step(torch.ones(4), torch.ones(4))
seen = step(base[:4], base[2:6])
base = torch.arange(1.0, 9)
is_right = torch.equal(seen, mix(base[:4], base[2:6]))
"""


@needs_torch(2, 14)  # in older ones, narrowing ends at another fault, which needs no earlier call
def test_a_fault_of_code_that_is_used_again_is_narrowed_as_it_was_compiled(verify, tmp_path):
    run = verify(OVERLAP)
    if run.result["is_right"]:
        pytest.skip("this PyTorch does not have the fault")
    found, words = run.fault()
    assert found.stage == "aot" and run.marked(found) == ["state.mul_(2)", "return (state + change) * scale"]
    assert "compiled for an earlier call" in words
    assert "It shows the difference" in cli("repro", run.path, "-o", tmp_path / "repro.py").stdout
    assert not run.rows(KEPT_DATA) and not (tmp_path / "repro.pt").exists()


def test_inputs_that_share_memory_still_do_when_narrowing_and_in_the_script(verify, tmp_path):
    run = verify("""
        def advance(history, recent, gain):
            history.mul_(gain.sigmoid())
            return recent[0]
        history = torch.randn(5, 6)
        is_right = torch.equal(aot(advance)(history, history[2:], torch.ones(())), history[2])
    """)
    if run.result["is_right"]:
        pytest.skip("this PyTorch does not have the fault")
    found, words = run.fault()
    assert found.stage == "aot" and "only because their inputs share memory" in words
    assert "It shows the difference" in cli("repro", run.path, "-o", tmp_path / "repro.py").stdout


def test_code_that_is_wrong_for_a_later_size_is_narrowed(verify):
    run = verify("""
        def remembering(module, inputs):
            size = next(each.size(0) for each in inputs if torch.is_tensor(each))
            size = size if type(size) is int else size.node.hint
            for node in module.graph.nodes:
                if node.target == "mean":
                    with module.graph.inserting_before(node):
                        total = module.graph.call_method("sum", node.args)
                    node.target, node.args = "div", (total, size)
            module.recompile()
            return module.forward
        def f(x):
            y = x.exp()
            z = y.mean()
            return z.sqrt()
        step = torch.compile(f, backend=remembering, dynamic=True)
        step(torch.ones(3)), step(torch.ones(7))
    """)
    found, words = run.fault()
    assert run.marked(found) == ["z = y.mean()"] and "had other sizes" in words


ASKING = """
norms = []
def f(x):
    y = x.sin()
    if not torch.compiler.is_compiling():
        {branch}
    return y
step = compiled(f, dynamic=False)
step(torch.ones(2)), step(torch.ones(3))
"""


def test_a_branch_of_the_programs_own_is_told_once_and_is_not_dynamos_fault(verify):
    run = verify(ASKING.format(branch="norms.append(y.norm().item())"))
    assert run.counts == {"calls": 2, "explained": 2} and len(run.notes) == 1 and "own branch" in run.notes[0]
    run = verify(ASKING.format(branch="y = y + 1"))
    found, words = run.fault()
    assert found.stage is None and "own branch" in words and "Dynamo" not in words
    assert run.marked(found) == ["if not torch.compiler.is_compiling():"]


def test_the_first_call_of_every_graph_is_checked(verify):
    run = verify("""
        def f(x, flag):
            return x.sin() if flag else x.exp()
        step = swapping("sin", "cos")(f)
        for count in range(7):
            step(torch.ones(2), count == 6)
    """)
    assert run.marked(run.fault()[0]) == ["return x.sin() if flag else x.exp()"]


def test_a_write_through_a_pointer_hides_no_fault(verify):
    run = verify("""
        import ctypes
        @torch.compiler.disable
        def launch(target):
            ctypes.c_float.from_address(target.data_ptr()).value += 1
        def f(x):
            total = x * 0
            launch(total)
            return (total * scale()).sin()
        @torch.compiler.assume_constant_result
        def scale():
            return 1.5 if torch._guards.TracingContext.try_get() else 1.0
        compiled(f)(torch.ones(1))
    """)
    assert run.fault()[0].stage == "dynamo"


def test_a_fault_before_a_custom_operator_is_found_without_calling_it_again(verify):
    run = verify("""
        calls = []
        @torch.library.custom_op("verified::double", mutates_args=())
        def double(x: torch.Tensor) -> torch.Tensor:
            calls.append(1)
            return x * 2
        double.register_fake(torch.empty_like)
        def f(x):
            y = x.sin()
            return double(y) + 1
        swapping("sin", "cos")(f)(torch.ones(2))
    """)
    assert run.marked(run.fault()[0]) == ["y = x.sin()"] and run.result["calls"] == [1]


@pytest.mark.parametrize("part", ["data[5000:5008]", "data[:, :2]"])
def test_of_a_large_tensor_only_the_part_that_is_used_is_copied(verify, monkeypatch, part):
    from unspool._verify.graphs import snapshot

    sizes = []
    monkeypatch.setattr(snapshot, "require_room", lambda size, _: sizes.append(size))
    run = verify(f"""
        data = torch.empty(10_000, 1000)
        {part} = 1
        torch.compile(lambda x: x.sin().cos() + 1, backend=lambda module, _: lambda x: [module(x)[0] + 1])({part})
    """)
    assert run.faults and 0 < max(sizes) < 1 << 20


def test_with_a_gpu_in_use_the_graph_level_alone_finds_a_fault_and_passes_nothing(verify, monkeypatch):
    from unspool._verify import isolation
    from unspool._verify.graphs import check

    for module in (isolation, check):
        monkeypatch.setattr(module, "uses_accelerator", lambda: True)
    run = verify("""
        weight = torch.ones(3, requires_grad=True)
        aot(lambda x: x * weight)(torch.ones(3)).sum().backward()
        swapping("sin", "cos")(lambda x: x.exp().sin())(torch.ones(3))
    """)
    assert run.counts == {"calls": 2, "partly_compared": 1, "wrong": 1} and "cannot use a GPU" in run.notes[0]
    assert run.fault()[0].evidence[0].remark.startswith("sin")
