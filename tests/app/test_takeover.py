"""`unspool record --engine native`: the program is unchanged, and the native engine traces it."""

import subprocess
import sys

import pytest
from harness import Run, assert_refused, cli, needs_native, write_program


def both_ways(folder, program):
    """Checks that the program prints what it does under PyTorch alone, and gives the functions that were traced."""
    source = write_program(folder / "train.py", program)
    stock = subprocess.run([sys.executable, "train.py"], cwd=folder, capture_output=True, text=True, check=True)
    done = cli("record", "--engine", "native", "train.py", cwd=folder)
    assert (done.returncode, done.stdout) == (0, stock.stdout), done.stderr
    run = Run(folder / "run.unspool", source)
    assert "native engine" in done.stderr and run.summary().engine == "native"
    return run, {name for (name,) in run.rows("SELECT function FROM steps WHERE file LIKE '%train.py'")}


@needs_native
def test_torch_compile_is_taken_over_in_all_its_forms(tmp_path):
    program = """
        import inspect, pickle
        from torch import compile as imported
        x = torch.arange(3.0)
        @torch.compile(backend="eager", dynamic=True)
        def decorated(x, gain=2):
            "Its text."
            return x * gain
        def called(x): return x + 1
        def by_alias(x): return x + 2
        def by_import(x): return x + 3
        def disabled(x): return x + 4
        def nested(x): return decorated(x, 3) + 1
        class Box:
            @compiled
            def method(self, x): return x - 1
        def backend(graph, inputs, options):
            print(options)
            return graph
        print(decorated(x), decorated.__name__, decorated.__doc__, inspect.signature(decorated))
        print(pickle.loads(pickle.dumps(decorated)) is decorated, Box().method(x), whole(nested)(x))
        print(torch.compile(called, backend=backend, options={"level": 1})(x))
        print(torch.compiler.compile(by_alias, backend="eager")(x), imported(model=by_import, backend="eager")(x))
        print(torch.compile(disabled, disable=True)(x))
        print(torch.cond(x.sum() > 0, lambda y: y + 1, lambda y: y - 1, (x,)))
    """
    run, traced = both_ways(tmp_path, program)
    assert traced == {"decorated", "called", "by_alias", "by_import", "nested", "method"}
    assert run.summary().problems == []


@needs_native
def test_a_compiled_module_looks_and_trains_as_pytorchs_does(tmp_path):
    program = """
        import copy, pickle
        class Inner(torch.nn.Linear):
            def forward(self, x): return super().forward(x).relu()
        torch.manual_seed(0)
        x, plain = torch.ones(2, 2), Inner(2, 2)
        model = compiled(plain)
        print(type(model).__name__, model._orig_mod is plain, list(model.state_dict()), model.in_features, model)
        model(x).sum().backward()
        print(plain.weight.grad, model.eval().training, plain.training)
        twin = copy.deepcopy(model)
        twin.bias.data += 1
        print(twin(x).tolist(), model(x).tolist(), pickle.loads(pickle.dumps(model))(x).tolist())
        print(whole(torch.nn.Sequential(model))(x).tolist())
        plain.compile(backend="eager")
        print(plain(x).tolist(), list(plain.state_dict()), whole(lambda x: plain(x) + 1)(x).tolist())
    """
    run, traced = both_ways(tmp_path, program)
    assert traced == {"forward", "<lambda>"} and run.summary().problems == []


@needs_native
def test_a_strict_export_is_traced_and_leaves_the_module_and_the_generator_alone(tmp_path):
    program = """
        class Model(torch.nn.BatchNorm1d):
            def forward(self, x, *, gain): return torch.nn.functional.dropout(super().forward(x)) * gain
        torch.manual_seed(0)
        model = Model(2)
        program = torch.export.export(model, (torch.rand(3, 2),), {"gain": 2}, strict=True)
        print(type(program).__name__, model.state_dict(), torch.rand(1), program.module()(torch.ones(3, 2), gain=2))
        torch.export.export(model, (torch.rand(3, 2),), {"gain": 2}, strict=False)
    """
    run, traced = both_ways(tmp_path, program)
    assert traced == {"forward"} and run.summary().compiles == 1
    assert run.summary().problems == []


@needs_native
def test_a_break_under_fullgraph_ends_the_program_at_its_line(tmp_path):
    source = write_program(tmp_path / "train.py", "@whole\ndef entry(x):\n    print(x)  # here\nentry(torch.ones(1))")
    assert cli("record", "--engine", "native", source, cwd=tmp_path).returncode == 1
    run = Run(tmp_path / "run.unspool", source)
    assert (run.problem("c_function").kind, run.at("failure").frames[0].line) == ("error", run.line("# here"))


@pytest.mark.skipif(sys.version_info >= (3, 11), reason="this Python has the native engine")
@pytest.mark.parametrize("command", [["check"], ["record", "--engine", "native"]])
def test_an_old_python_is_refused(tmp_path, command):
    assert_refused(cli(*command, write_program(tmp_path / "train.py", ""), cwd=tmp_path), "Python 3.11")
