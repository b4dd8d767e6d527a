"""Two gloo ranks train under DDP, under FSDP2 and with DTensor. two_ranks.py is the program."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import TORCH, python

WAYS = ["under_ddp", "under_fsdp", "with_dtensor"] if TORCH >= (2, 8) else ["under_ddp"]


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("ranks"), Path(__file__).with_name("two_ranks.py")
    with ThreadPoolExecutor(2) as pool:
        done = list(pool.map(lambda rank: python(program, rank, folder, *WAYS, timeout=900), (0, 1)))
    assert [each.returncode for each in done] == [0, 0], [each.stderr for each in done]
    return [json.loads(each.stdout.splitlines()[-1]) for each in done]


@pytest.mark.parametrize("way", WAYS)
def test_a_clean_run_has_the_same_losses_and_is_compared(ranks, way):
    for runs in (each[way] for each in ranks):
        assert runs["clean"]["losses"] == runs["alone"]["losses"]
        assert runs["clean"]["counts"].keys() <= {"calls", "agreed", "partly_compared"}
        assert all("Left out: Dynamo's tracing" in each for each in runs["clean"]["notes"])


@pytest.mark.parametrize("way", WAYS)
def test_one_ranks_fault_is_located_once_the_training_is_over(ranks, way):
    right, wrong = (each[way] for each in ranks)
    assert wrong["faulty"]["blamed"] == ["hidden = self.up(x).sin()"] and not right["faulty"]["blamed"]
    assert wrong["faulty"]["compiles"] == wrong["alone"]["compiles"]
