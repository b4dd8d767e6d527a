"""The functions that Dynamo neither inlines nor skips: each has a verdict, and a kind of its own."""

import os
import sys

import pytest
from harness import TORCH, Run, cli, needs_torch, write_program


def treatment(run, name, cause):
    """The verdict's outcome, and the kind that the function has once the call has looked at it."""
    assert run.error is None
    (verdict,) = (each for each in run.why(name).verdicts if each.cause == cause)
    assert verdict.at.line == run.line("# call") and name in verdict.summary
    marked = {"in_graph", "constant_result", "reordered", "collective", "triton_kernel", "config_patch", "polyfill"}
    kinds = {kind for (kind,) in run.rows("SELECT function FROM tracker")} & marked
    if cause == "nonstrict_trace" and TORCH < (2, 10):  # it flattens the arguments with polyfills of its own
        kinds -= {"polyfill"}
    (kind,) = kinds

    return verdict.outcome, kind


def test_allow_in_graph_makes_one_node(record):
    run = record("""
        @torch.compiler.allow_in_graph
        def opaque(x): return x.sin().cos()
        whole(lambda x: opaque(x))(torch.ones(2))  # call
    """)
    assert treatment(run, "opaque", "allow_in_graph") == ("in_graph", "in_graph")


@needs_torch(2, 7)
@pytest.mark.parametrize("call", ["marked(x)", "torch._dynamo.nonstrict_trace(opaque)(x)", "box.marked(x)"])
def test_nonstrict_trace_makes_one_node(record, call):
    run = record(f"""
        def opaque(*values): return values[-1].sin().cos()
        marked = torch._dynamo.nonstrict_trace(opaque)
        class Box:
            marked = marked
        torch.utils._pytree.register_pytree_node(Box, lambda box: ([], None), lambda *_: Box())
        whole(lambda x, box: {call})(torch.ones(2), Box())  # call
    """)
    assert treatment(run, "opaque", "nonstrict_trace") == ("in_graph", "in_graph")


def test_a_constant_result_is_computed_once(record):
    run = record("""
        calls = []
        @torch.compiler.assume_constant_result
        def gain():
            calls.append(1)
            return 3
        entry = whole(lambda x: x * gain())  # call
        entry(torch.ones(2)), entry(torch.ones(2))
    """)
    assert treatment(run, "gain", "constant_result") == ("inlined", "constant_result") and run.result["calls"] == [1]


@needs_torch(2, 8)
def test_a_config_patch_is_shown_for_its_scope(record):
    run = record("""
        def entry(x):
            with torch._dynamo.patch_dynamo_config(verbose=True):  # call
                return x + 1
        whole(entry)(torch.ones(2))
    """)
    assert treatment(run, "patch_dynamo_config", "config_patch") == ("inlined", "config_patch")


def test_a_reorderable_log_is_no_break(record):
    run = record("""
        def entry(x):
            print(x + 1)  # call
            return x * 2
        with torch._dynamo.config.patch(reorderable_logging_functions={print}):
            whole(entry)(torch.ones(2))
    """)
    assert treatment(run, "print", "reordered") == ("inlined", "reordered")


@needs_torch(2, 5)
def test_a_stand_in_is_traced_in_place_of_a_c_function(record):
    run = record("""
        import binascii
        @torch.compiler.substitute_in_graph(binascii.crc32, skip_signature_check=True)
        def stand_in(data, crc): return crc
        whole(lambda x: x * binascii.crc32(b"", 3))(torch.ones(2))  # call
    """)
    assert treatment(run, "crc32", "polyfill") == ("inlined", "polyfill")


def test_collectives_are_rewritten_on_two_ranks_and_an_asynchronous_one_breaks(tmp_path):
    source = write_program(
        tmp_path / "train.py",
        """
        import torch.distributed as dist
        dist.init_process_group("gloo")
        def entry(x):
            dist.all_reduce(x)  # call
            return x + 1
        def overlapped(x):
            y = x * 2
            dist.all_reduce(y, async_op=True).wait()  # later
            return y
        assert whole(entry)(torch.ones(2)).tolist() == [3, 3]
        assert compiled(overlapped)(torch.ones(2)).tolist() == [4, 4]
        dist.destroy_process_group()
    """,
    )
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = cli(
        "record", "-o", f"{tmp_path}/job/", "--", *launcher, source, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    )
    assert done.returncode == 0, done.stderr
    runs = [Run(path, source) for path in (tmp_path / "job").iterdir()]
    assert len(runs) == 2
    for run in runs:
        assert treatment(run, "all_reduce", "collective") == ("inlined", "collective")
        assert any("async_op" in each.message for each in run.summary().problems if each.line == run.line("# later"))


@pytest.mark.parametrize("tuning", ["", "@triton.autotune([triton.Config({}, num_warps=2)], key=[])"])
@pytest.mark.parametrize("launch", ["double[(1,)](x, y, 8)", "double.run(x, y, 8, grid=(1,), warmup=False)"])
def test_a_triton_launch_is_a_node(record, launch, tuning):
    pytest.importorskip("triton")
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("Dynamo sees kernels only on a GPU")
    run = record(f"""
        import triton, triton.language as tl
        {tuning}
        @triton.jit
        def double(source, target, SIZE: tl.constexpr):
            at = tl.arange(0, SIZE)
            tl.store(target + at, tl.load(source + at) * 2)
        def entry(x):
            y = torch.empty_like(x)
            {launch}  # call
            return y
        result = whole(entry)(torch.ones(8, device="cuda"))
    """)
    assert treatment(run, "double", "triton_kernel") == ("in_graph", "triton_kernel")
    assert run.result["result"].tolist() == [2] * 8
