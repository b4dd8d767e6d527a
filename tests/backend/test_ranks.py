"""Where the ranks of a job part. Each rank is recorded in turn, in a process group that sends nothing."""

import textwrap

import pytest
import torch
import unspool
from harness import cli, needs_torch, run_program, valid, write_program

pytestmark = needs_torch(2, 8)

SETUP = """
import torch.distributed as dist
from torch.distributed._functional_collectives import all_reduce
rank, world = dist.get_rank(), dist.group.WORLD
"""


@pytest.fixture
def job(tmp_path):
    from torch.testing._internal.distributed.fake_pg import FakeStore

    def run(program, ranks=3):
        source = write_program(tmp_path / "train.py", SETUP + textwrap.dedent(program))
        (tmp_path / "job").mkdir(exist_ok=True)
        for rank in range(ranks):
            torch._dynamo.reset()
            torch.distributed.init_process_group("fake", store=FakeStore(), rank=rank, world_size=ranks)
            try:
                with unspool.record(tmp_path / "job" / f"rank{rank}.unspool"):
                    run_program(source)
            finally:
                torch.distributed.destroy_process_group()
        summary = valid("summary", unspool.summarise_job(tmp_path / "job"))
        marked = [number for number, line in enumerate(source.read_text().split("\n"), 1) if "# here" in line]
        found = [each for each in summary.findings if each.cause == "ranks_differ"]
        assert [each.line for each in found] == marked
        return found

    return run


def test_collectives_in_another_order_are_named_though_their_tensors_are_alike(job, tmp_path):
    program = """
        def first(x): return all_reduce(x, "sum", world)
        def second(x): return all_reduce(x, "sum", world)  # here
        def step(a, b):
            if rank == 1:
                b = second(b)
                return first(a) + b
            return first(a) + second(b)
        compiled(step)(torch.ones(2), torch.ones(2))
    """
    (found,) = job(program)
    assert found.topic == "collective_order" and "same collectives in the same order" in found.advice
    assert "Where rank 1 makes all_reduce of f32[2], rank 0 makes all_reduce of f32[2] (train.py:9)" in found.summary
    assert "[only rank 1] The ranks do not" in cli("summary", tmp_path / "job").stdout
    assert "The ranks do not make" in cli("report", tmp_path / "job", "-o", "/dev/stdout").stdout
    job(program.replace("rank == 1", "False").replace("# here", ""))


def test_a_collective_that_one_rank_leaves_out(job):
    (found,) = job("""
        def step(x):
            if rank != 2:
                x = all_reduce(x, "sum", world)  # here
            return x + 1
        compiled(step)(torch.ones(2))
    """)
    assert "Where rank 0 makes all_reduce of f32[2], rank 2 makes no more" in found.summary


def test_graphs_that_differ_part_at_their_first_unlike_operation(job):
    (found,) = job("""
        def step(x):
            x = x + rank
            if rank == 0:
                x = x.sin()  # here
            return x * 2
        compiled(step)(torch.ones(2))
    """)
    assert found.topic == "ranks_differ" and "Where rank 0 has sin, rank 1 has mul" in found.summary


def test_a_recompile_on_one_rank_says_what_changed(job):
    program = """
        def step(x): return x + 1  # here
        for size in (4, 4 - (rank == 1)): compiled(step)(torch.ones(size))
        compiled(lambda x: x * 2)(torch.ones(2))
    """
    (found,) = job(program, ranks=2)
    assert "Rank 1 compiles step again, since x.size(0) was 4, and is now 3, where rank 0 goes on" in found.summary
    job(program.replace(" - (rank == 1)", "").replace("# here", ""), ranks=2)


def test_other_sizes_constants_and_lines_are_no_parting(job):
    job("""
        def step(x, own):
            if rank == 0:
                x = all_reduce(x, "sum", world)
            else:
                x = all_reduce(x, "sum", world)
            return x * rank + own.sum()
        compiled(step)(torch.ones(2), torch.ones(rank + 2))
    """)
