"""Launches of real Triton kernels become nodes. A dry run needs no GPU."""

import pytest
import torch
import unspool
from native.oracle import assert_whole, operations, sample

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")


@triton.jit
def double(source, target, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + offsets, tl.load(source + offsets, mask=offsets < count) * 2, mask=offsets < count)


@triton.jit
def double_tile(source, target):
    target.store([0, 0], source.load([0, 0]) * 2)


guessed = triton.heuristics({"BLOCK": lambda arguments: triton.next_power_of_2(arguments["count"])})(double)
tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (16, 32)], key=["count"])(double)


def blocks(settings):
    return (triton.cdiv(settings["count"], settings["BLOCK"]),)


def with_descriptors(x, y):
    from triton.tools.tensor_descriptor import TensorDescriptor

    double_tile[(1,)](TensorDescriptor.from_tensor(x, [8, 8]), TensorDescriptor.from_tensor(y, [8, 8]))


LAUNCHES = {
    "fixed grid": lambda x, y: double[(triton.cdiv(x.numel(), 16),)](x, y, x.numel(), BLOCK=16),
    "callable grid": lambda x, y: double[lambda meta: (x.numel() // meta["BLOCK"],)](x, y, x.numel(), BLOCK=16),
    "keywords": lambda x, y: double[blocks](target=y, source=x, count=x.numel(), BLOCK=16, num_warps=2),
    "run": lambda x, y: double.run(x, y, x.numel(), BLOCK=16, grid=(4,), warmup=False),
    "autotune": lambda x, y: tuned[blocks](x, y, x.numel()),
    "heuristics": lambda x, y: guessed[(1,)](x, y, x.numel()),
    "descriptors": with_descriptors,
}


def program_of(launch):
    def program(x):
        y = torch.empty_like(x)
        launch(x.sin(), y)
        return y.cos()

    return program


@pytest.mark.parametrize("name", LAUNCHES)
def test_a_launch_is_one_node_that_takes_its_tensors(name):
    if name == "descriptors":
        pytest.importorskip("triton.tools.tensor_descriptor")
    traced = unspool.trace(program_of(LAUNCHES[name]), (sample(8, 8),), fullgraph=True, dry_run=True)
    (graph,) = traced.graphs
    names = operations(traced)
    assert (names[:2], names[-1]) == (["empty_like", "sin"], "cos")
    target, source, *between, _ = (node for node in graph.graph.nodes if node.op.startswith("call_"))

    def feeds(node):
        return {node}.union(*(feeds(each) for each in node.all_input_nodes))

    assert len([node for node in between if {source, target} <= feeds(node)]) == 1
    assert traced.result.shape == (8, 8)


def test_a_launch_has_its_verdict(record):
    run = record(lambda: unspool.trace(program_of(LAUNCHES["fixed grid"]), (sample(8, 8),), dry_run=True))
    verdict = run.why("double").verdicts[0]
    assert (verdict.outcome, verdict.cause) == ("in_graph", "triton_kernel")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", LAUNCHES)
def test_a_real_launch_gives_eagers_result(name):
    assert_whole(program_of(LAUNCHES[name]), lambda: (sample(8, 8).cuda(),))
