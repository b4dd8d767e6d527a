"""The program's own backward is checked, with its own gradients."""

import pytest
import torch

# Its backward is wrong only for gradients as large as the program's.
WRONG_WHEN_LARGE = """
class Clipping(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, gradient: gradient.clamp(-50, 50))
def clipping(module, inputs):
    return lambda *args: [Clipping.apply(each) for each in module(*args)]
weight = torch.ones(3, requires_grad=True)
y = torch.compile(lambda x: x * weight, backend=clipping)(torch.ones(3))
"""


@pytest.mark.parametrize(
    ("ending", "standing"),
    [
        ("(y * 100).sum().backward()", "wrong"),
        ("torch.autograd.grad((y * 100).sum(), weight)", "wrong"),
        ("y.sum().backward(retain_graph=True); (y * 100).sum().backward()", "wrong"),
        ("y.sum().backward()", "agreed"),
        ("torch.autograd.grad(y.sum(), weight, create_graph=True)", "partly_compared"),
    ],
)
def test_the_gradients_that_the_program_gets_are_those_compared(verify, ending, standing):
    assert verify(WRONG_WHEN_LARGE + ending).counts == {"calls": 1, standing: 1}


def test_the_result_that_the_program_gets_in_training_is_the_one_compared(verify):
    run = verify("""
        runs = []
        def wrong_at_first(module, inputs):
            return lambda *args: [each + (runs.append(1) or len(runs) == 1) for each in module(*args)]
        weight = torch.ones(3, requires_grad=True)
        torch.compile(lambda x: x * weight, backend=wrong_at_first)(torch.ones(3)).sum().backward()
        count = len(runs)
    """)
    assert run.counts == {"calls": 1, "wrong": 1} and run.result["count"] == 1


RETAINED = """
inner, outer = torch.nn.Linear(3, 4), torch.nn.Linear(4, 2)
def f(x):
    features = inner(x).relu()
    {between}
    return outer(features), features
scores, features = aot(f)(torch.randn(5, 3))
{asking}
(scores.sum() + features.square().sum()).backward()
"""


@pytest.mark.parametrize("asking", ["features.retain_grad()", "features.register_hook(lambda gradient: None)"])
def test_a_gradient_that_a_result_should_have_kept_is_missed_and_the_advice_works(verify, asking):
    run = verify(RETAINED.format(between="", asking=asking))
    found, words = run.fault()
    assert "only a part of its gradient" in words and run.marked(found) == ["features = inner(x).relu()"]
    assert found.stage == "aot" and "graph_break" in found.advice
    mended = verify(RETAINED.format(between="torch._dynamo.graph_break()", asking=asking))
    assert mended.counts == {"calls": 1, "agreed": 1}


def test_it_is_no_fault_if_nobody_reads_that_gradient(verify):
    assert verify(RETAINED.format(between="", asking="")).counts == {"calls": 1, "agreed": 1}


OVERWRITTEN = """
from functorch.compile import min_cut_rematerialization_partition, nop
from torch._dynamo.backends.common import aot_autograd
recomputing = aot_autograd(fw_compiler=nop, partition_fn=min_cut_rematerialization_partition)
weight, batch = torch.ones(8, requires_grad=True), torch.ones(8)
def f(x):
    scaled = {scaled}
    return (scaled * weight).sum()
loss = torch.compile(f, backend=recomputing)({given})
batch.numpy()[:] = 5
loss.backward()
"""


def test_an_input_that_is_overwritten_before_the_backward_is_named_and_the_advice_works(verify):
    run = verify(OVERWRITTEN.format(scaled="x * 2", given="batch"))
    assert not torch.equal(run.result["weight"].grad, torch.full((8,), 2.0))
    found, words = run.fault()
    assert "x is overwritten between the forward and the backward" in words and run.marked(found) == ["scaled = x * 2"]
    assert "clone" in found.advice
    assert verify(OVERWRITTEN.format(scaled="x * 2", given="batch.clone()")).counts == {"calls": 1, "agreed": 1}


def test_it_is_no_fault_if_eager_reads_the_overwritten_input_too(verify):
    assert verify(OVERWRITTEN.format(scaled="x", given="batch")).counts == {"calls": 1, "agreed": 1}


@pytest.mark.parametrize("compiler", ["compiled", "aot"])
def test_a_backward_through_parts_of_the_results_is_no_fault(verify, compiler):
    run = verify(f"""
        from torch.utils.checkpoint import checkpoint
        first, second = torch.randn(4, 4, requires_grad=True), torch.randn(4, requires_grad=True)
        def f(x):
            hidden = (x @ first).tanh()
            return hidden, hidden[0], (hidden * second).sum(), x
        step = {compiler}(f)
        x = torch.randn(3, 4, requires_grad=True) * 2
        hidden, row, loss, same = step(x)
        torch.autograd.grad(loss + row.sum(), [first], retain_graph=True)
        (hidden.sum() + same.sum()).backward()
        checkpoint(step, x.detach().requires_grad_(), use_reentrant=False)[2].backward()
        checkpoint(step, x.detach().requires_grad_(), use_reentrant=True)[2].backward()
    """)
    assert not run.faults and run.counts["agreed"] >= 3, run.notes
