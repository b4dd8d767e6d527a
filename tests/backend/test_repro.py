"""`unspool repro`: the smallest script that fails as the recorded graph did."""

import re
import runpy

import pytest
import torch
import unspool
from backend.test_findings import BROKEN_RELU
from harness import assert_refused, cli, needs_torch


def operations_in(script):
    body = script.read_text().split("    ):\n")[1].split("        return ")[0]
    return re.findall(r"^ +\w+ = (.*?)(?:  #.*)?$", body, re.M)


@needs_torch(2, 8)
def test_one_operation_of_many_is_enough_with_the_setting_that_breaks_it(record, tmp_path):
    run = record(BROKEN_RELU)
    script = tmp_path / "a répro.py"
    done = cli("repro", run.path, "-o", script)
    assert done.returncode == 0 and "1 of the graph's 57 operations" in done.stdout, done.stderr
    assert "fails in the same way" in done.stdout and "Uncompiled, it runs well" in done.stdout
    (operation,) = operations_in(script)
    assert operation.startswith("torch.relu(") and "import unspool" not in script.read_text()
    assert 'cpp.inject_relu_bug_TESTING_ONLY = "compile_error"' in script.read_text()
    assert run.summary().torch in script.read_text()


@needs_torch(2, 5)
def test_a_failure_that_takes_two_operations_is_shrunk_to_them(record, tmp_path):
    run = record(
        """
        def step(x):
            hidden = x.sin().cos() * 2
            spread = hidden.std()
            other = (x + 1).tanh().exp()
            hidden.mul_(3)
            return hidden + other, spread
        torch.compile(step, backend="aot_eager")(torch.ones(4, requires_grad=True))
        """
    )
    assert_refused(cli("repro", run.path, "-o", run.path), "it is a recording")
    assert_refused(cli("repro", run.path, "--finding", "9"), "no finding 9")
    assert run.repro(tmp_path / "repro.py")
    assert [re.search(r"\.(\w+)\(", each)[1] for each in operations_in(tmp_path / "repro.py")] == ["std", "mul_"]


@needs_torch(2, 16)
def test_a_script_that_does_not_fail_is_said_not_to(record, tmp_path):
    run = record("torch.compile(lambda x: torch.linalg.cholesky(x))(-torch.ones(1, 1))")
    done = cli("repro", run.path, "--time-limit", "0", cwd=tmp_path)
    assert done.returncode == 1 and "does not fail here" in done.stdout and "inputs are made up" in done.stdout
    assert "cholesky" in (tmp_path / "repro.py").read_text()


def test_a_finding_with_no_failing_graph_is_refused(record, tmp_path):
    run = record("compiled(lambda x: (print(), x + 1))(torch.ones(2))")
    assert_refused(cli("repro", run.path, "--finding", "1", cwd=tmp_path), "no graph shows finding 1")
    with pytest.raises(unspool.Error, match="has neither"):
        run.repro(tmp_path / "repro.py")
    assert not (tmp_path / "repro.py").exists()
    assert "runs the code that the recording names" in " ".join(cli("repro", "--help").stdout.split())


@needs_torch(2, 8)
def test_a_graph_with_flex_attention_runs_compiled_and_not_and_its_repro_keeps_tf32(record, tmp_path):
    run = record(
        """
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention
        seen = []
        q, bias, window = torch.rand(1, 1, 128, 16), torch.rand(128), torch.tensor(9)
        mask = create_block_mask(lambda b, h, i, j: (i - j).abs() < window, 1, 1, 128, 128, device="cpu")
        def attend(q):
            return flex_attention(q.sin(), q, q, lambda score, b, h, i, j: score + bias[j], mask) * 2
        seen.append(torch.compile(attend, backend=lambda graph, inputs: seen.extend(inputs) or graph)(q))
        torch.set_float32_matmul_precision("high")
        try:
            torch.compile(attend)(q.double())  # Inductor has no such kernel
        except Exception:
            torch.set_float32_matmul_precision("highest")
        """
    )
    run.graphs[0].export(path=tmp_path / "graph.py")
    graph = runpy.run_path(str(tmp_path / "graph.py"))["Graph"]()
    *inputs, result = run.result["seen"]
    for model in (graph, torch.compile(graph, backend="aot_eager", fullgraph=True)):
        torch.testing.assert_close(model(*inputs)[0], result)
    assert "fails in the same way" in cli("repro", run.path, cwd=tmp_path).stdout
    assert "torch.backends.cuda.matmul.allow_tf32 = True" in (tmp_path / "repro.py").read_text()
