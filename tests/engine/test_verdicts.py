"""`why`: verdicts, rule trails, causal chains, provenance and recompiles."""

import pytest
import torch
from harness import TORCH, cli, needs_torch

before_2_6 = pytest.mark.skipif(TORCH >= (2, 6), reason="later versions trace this")


def verdict(run, name, outcome):
    found = [each for each in run.why(name).verdicts if each.outcome == outcome]
    assert found, run.why(name)
    return found[0]


def evidence(answer):
    return {each.line: each.remark for each in answer.evidence}


def test_a_break_in_try_names_the_block_and_says_that_the_skip_lasts(record):
    run = record("""
        @compiled
        def step(x, verbose):
            try:
                with torch.no_grad():
                    text = '''
        for line in a string:
        '''
                    if verbose:
                        print(end="")
                return x * 2
            finally:
                x = None
        for verbose in (True, False):
            step(torch.ones(2), verbose)
    """)
    found = verdict(run, "step", "skipped")
    assert (found.cause, found.persists, found.at.line) == ("break_in_block", True, run.line("print("))
    assert found.block == {"keyword": "try", "line": run.line("try:")}
    assert "print" in found.summary and "first call; later calls stay uncompiled" in found.summary
    assert run.summary().graphs == 0


def test_a_frame_compiled_only_up_to_a_block_says_so(record):
    run = record("""
        @compiled
        def step(x):
            x = x.sin() + 1
            try:
                print(end="")
            except OSError:
                pass
            return x * 2
        step(torch.ones(2))
    """)
    assert verdict(run, "step", "partly_compiled").cause == "break_in_block"
    assert run.summary().graphs == 1


def test_a_callees_failure_is_linked_to_the_callers_break_and_to_its_second_life(record):
    run = record("""
        def helper(x):
            x = x.sin()
            print(end="")
            return x.cos()
        @compiled
        def entry(x):
            y = helper(x + 1)
            return y * 2
        entry(torch.ones(2))
    """)
    failed, own, resumed = run.why("helper").verdicts
    assert (failed.outcome, failed.caller, failed.at.line) == ("failed", "entry", run.line("print("))
    assert "graph of entry ends here" in evidence(failed)[run.line("y = helper")]
    assert "frame of its own" in failed.notes[0]
    assert (own.outcome, own.cause) == ("partly_compiled", "graph_break")
    assert (resumed.outcome, resumed.resumed_at, resumed.function) == ("compiled", run.line("print("), "helper")
    (problem,) = run.summary().problems
    assert (problem.kind, problem.function, problem.count) == ("break", "helper", 2)


def test_every_call_gets_a_verdict_and_repeats_are_counted(record):
    run = record("""
        @torch.compiler.allow_in_graph
        def opaque(x): return x + 1
        def helper(x): return torch.relu(x)
        def entry(x):
            for _ in range(5):
                x = helper(x)
            return opaque(x) * len([1, 2])
        whole(entry)(torch.ones(2))
    """)
    (inlined,) = run.why("helper").verdicts
    assert (inlined.outcome, inlined.cause, inlined.count) == ("inlined", "traced", 5)
    assert verdict(run, "torch.relu", "in_graph").cause == "torch_operation"
    assert verdict(run, "opaque", "in_graph").cause == "allow_in_graph"
    assert verdict(run, "len", "inlined").cause == "modelled"


def test_the_inline_list_holds_only_under_an_inlined_caller(record):
    run = record("""
        @torch.compiler.disable(recursive=False)
        def skipped(x): return torch.distributions.utils.clamp_probs(x)
        whole(lambda x: torch.distributions.utils.clamp_probs(x))(torch.ones(2))
        compiled(lambda x: skipped(x + 1))(torch.ones(2))
    """)
    inlined, skipped = verdict(run, "clamp_probs", "inlined"), verdict(run, "clamp_probs", "skipped")
    assert inlined.rule == {"list": "MOD_INLINELIST", "entry": "torch.distributions"}
    assert (inlined.place, skipped.place) == ("inlined_call", "frame_entry")
    assert inlined.depends_on_caller and skipped.depends_on_caller
    results = {each.list: each.result for each in skipped.trail}
    assert (results["LEGACY_MOD_INLINELIST"], results["MOD_INLINELIST"]) == ("no_match", "not_applicable")
    assert skipped.rule.list in ("SKIP_DIRS", "MOD_SKIPLIST")
    assert "clamp_probs" in [each.function for each in run.summary().folded]


def test_the_legacy_list_holds_under_any_caller(record):
    run = record(lambda: torch.compile(torch.nn.ReLU(), backend="eager")(torch.ones(2)))
    found = verdict(run, "wrap_inline.inner", "compiled")
    assert found.rule == {"list": "LEGACY_MOD_INLINELIST", "entry": "torch._dynamo.external_utils"}
    assert not found.depends_on_caller


def test_a_c_function_has_no_file(record):
    run = record("import os\nwhole(lambda x: x + os.getpid())(torch.ones(2))")
    found = verdict(run, "getpid", "skipped")
    assert (found.cause, found.defined) == ("c_function", None)


@pytest.mark.parametrize("recursive", [True, False])
def test_disable_says_how_and_where_it_was_applied(record, recursive):
    run = record(f"""
        def deepest(x): return x.cos()
        def lookup(x): return deepest(x) + 1
        off = torch.compiler.disable(lookup, recursive={recursive})
        compiled(lambda x: off(x * 2))(torch.ones(2))
    """)
    found = verdict(run, "lookup", "skipped")
    assert (found.cause, found.at.line) == ("disabled", run.line("off = "))
    assert found.rule.entry == ("recursive" if recursive else "not recursive")
    (deepest,) = run.why("deepest").verdicts
    assert deepest.cause == ("never_offered" if recursive else "traced")
    assert not recursive or "under lookup" in evidence(deepest)[run.line("def lookup")]


@needs_torch(2, 8)
def test_dont_skip_tracing_is_the_last_rule_of_its_trail(record):
    run = record("""
        from torch._dynamo import test_dont_skip_tracing_functions as library
        whole(lambda x: torch._dynamo.dont_skip_tracing(library.f1)(x))(torch.ones(2))
    """)
    found = verdict(run, "f1", "inlined")
    assert found.cause == "dont_skip_tracing"
    assert [each.effect for each in found.trail if each.result == "matched"] == ["skip", "inline"]


def test_a_generator_that_began_outside_is_left_alone(record):
    run = record("""
        def stream(x):
            yield x
            yield x + 1
        items = stream(torch.ones(2))
        next(items)
        @torch.compiler.disable(recursive=False)
        def pull(): return next(items)
        compiled(lambda x: x + pull())(torch.ones(2))
    """)
    assert run.why("stream").verdicts[0].cause == "already_running"


def test_names_that_are_unknown_ambiguous_or_lines(record):
    run = record(
        """
        class Encoder:
            def forward(self, x):
                return x + 1  # encodes
        class Decoder:
            def forward(self, x):
                return x - 1
        compiled(Encoder().forward)(torch.ones(2))
    """,
        "model.py",
    )
    both = run.why("forward").verdicts
    assert [(each.qualname, each.outcome) for each in both] == [
        ("Encoder.forward", "compiled"),
        ("Decoder.forward", "not_seen"),
    ]
    for name in ("Encoder.forward", "model.Encoder.forward", f"model.py:{run.line('encodes')}", " Encoder.forward() "):
        assert run.why(name).verdicts == both[:1]
    missing = run.why("Froward")
    assert (missing.verdicts[0].cause, missing.near) == ("no_such_function", ["Decoder.forward", "Encoder.forward"])


def test_a_branch_points_at_the_line_that_made_its_value(record):
    run = record("""
        def entry(x):
            peak = x.abs().max()
            other = x + 1
            if peak > 1:
                return other
        whole(entry)(torch.ones(2))
    """)
    problem = run.problem("data_dependent")
    assert problem.line == run.line("if peak")
    assert evidence(problem)[run.line("peak = ")].startswith("makes the value")
    assert "Traceback" in problem.traceback
    if TORCH >= (2, 8):
        assert problem.hints and problem.explanation and problem.context


def test_an_export_points_at_the_item_call_behind_its_branch(record):
    run = record("""
        class Window(torch.nn.Module):
            def forward(self, table, position):
                start = position.item()
                table = table + 1
                return table if start > 2 else -table
        torch.export.export(Window(), (torch.ones(4), torch.tensor(1)), strict=True)
    """)
    assert run.line(".item()") in evidence(run.problem("data_dependent"))


def test_a_specialised_size_points_at_its_first_use_and_at_what_fixed_it(record):
    run = record("""
        def entry(x):
            y = x * 2
            return y + torch.ones(5)
        x = torch.ones(5)
        torch._dynamo.mark_dynamic(x, 0)
        compiled(entry)(x)
    """)
    remarks = evidence(run.problem("constraint"))
    assert "fixes x.size(0) to 5" in remarks[run.line("y + torch")]
    assert "first uses" in remarks[run.line("y = x * 2")]


@pytest.mark.parametrize(
    ("calls", "subject", "was", "now"),
    [
        ("(torch.ones(2), 'a'), (torch.ones(3), 'a')", "x.size(0)", "2", "3"),
        ("(torch.ones(2), 'a'), (torch.ones(2).double(), 'a')", "x.dtype", "Float", "Double"),
        ("(torch.ones(2), 'a'), (torch.ones(2), 'bb')", "mode", "'a'", "'bb'"),
        ("(torch.ones(2), [1]), (torch.ones(2), [1, 1])", "len(mode)", "1", "2"),
    ],
)
def test_a_recompile_says_what_changed_and_which_step_added_the_guard(record, calls, subject, was, now):
    run = record(f"""
        @compiled
        def entry(x, mode):
            x = x + 1
            return x * len(mode)
        for arguments in [{calls}]:
            entry(*arguments)
    """)
    problem = run.problem("guard_failed")
    assert problem.guard == {"subject": subject, "was": was, "now": now} and f"{subject} was " in problem.summary
    assert run.at(problem.step).frames[0].line == problem.line == run.line("len(" if "mode" in subject else "x + 1")


def test_a_storm_of_recompiles_is_one_problem_that_ends_at_the_limit(record):
    run = record("""
        shrink = compiled(lambda weight: weight * 0.9)
        for width in range(2, 14):
            shrink(torch.nn.Parameter(torch.ones(width, 3)))
    """)
    limit, storm = run.summary().problems
    assert (storm.count, storm.reached_limit, storm.guard.was) == (7, True, "2")
    assert (limit.cause, limit.guard.now) == ("recompile_limit", "10")


def test_a_crash_inside_the_tracer_is_put_down_to_pytorch(record):
    run = record("""
        from torch._dynamo.comptime import comptime
        def entry(x):
            comptime(lambda context: context.no_such_thing)
            return x + 1
        compiled(entry)(torch.ones(2))
    """)
    problem = run.problem("tracer_fault")
    assert "no_such_thing" in problem.traceback and "fault in PyTorch" in problem.advice


@before_2_6
def test_an_escaped_closure_shows_the_cell_that_the_tracer_lost(record):
    run = record("""
        def main():
            offset = torch.ones(3)
            def make_adder():
                def add():
                    return offset + 5
                return add
            @compiled
            def entry():
                adder = make_adder()
                return adder(), adder
            entry()
        main()
    """)
    problem = run.problem("tracer_fault")
    assert "no attribute 'parent'" in problem.message and "bind_args" in problem.traceback
    assert "call of add" in problem.notes[0] and "'offset'" in problem.notes[0]
    assert "had owned the cell" in evidence(problem)[run.line("def make_adder")]


@before_2_6
def test_a_call_into_inspect_names_the_list_and_entry(record):
    run = record("""
        import inspect
        SIGNATURE = inspect.signature(lambda left: 0)
        class Mixer(torch.nn.Module):
            def forward(self, left):
                return SIGNATURE.bind(left).arguments["left"] + 1
        torch.export.export(Mixer(), (torch.ones(2),), strict=True)
    """)
    found = verdict(run, "Signature.bind", "skipped")
    assert (found.rule.list, found.at.line) == ("SKIP_DIRS", run.line("SIGNATURE.bind"))
    assert found.rule.entry.endswith("/inspect.py")


@needs_torch(2, 14)
def test_generate_is_summarised_on_one_screen_and_agrees_with_pytorchs_counts(record):
    transformers = pytest.importorskip("transformers")
    config = transformers.LlamaConfig(
        vocab_size=64, hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2
    )
    model = transformers.LlamaForCausalLM(config).eval()
    model.forward = torch.compile(model.forward, backend="eager")
    torch._dynamo.utils.clear_compilation_metrics()
    run = record(lambda: model.generate(torch.ones(1, 4, dtype=torch.long), max_new_tokens=5, min_new_tokens=5))
    assert run.error is None
    summary, counters = run.summary(), torch._dynamo.utils.counters
    assert summary.graphs == counters["stats"]["unique_graphs"] > 1
    traced = "SELECT sum(count) FROM decisions WHERE place = 'frame_entry' AND cause != 'rule'"
    assert run.rows(traced) == [(counters["frames"]["total"],)]
    recompiles = sum(each.count for each in summary.problems if each.kind == "recompile")
    assert recompiles == sum(bool(each.recompile_reason) for each in torch._dynamo.utils.get_compilation_metrics()) > 0
    assert run.rows("SELECT function FROM decisions WHERE cause = 'unknown' OR rule_list = 'unknown'") == []
    assert cli("summary", run.path).stdout.count("\n") <= 40
