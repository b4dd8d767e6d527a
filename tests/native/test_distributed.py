"""Collectives and FSDP, on two real gloo ranks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from harness import TORCH, needs_torch

pytestmark = pytest.mark.skipif(
    not (torch.distributed.is_available() and torch.distributed.is_gloo_available()), reason="needs gloo"
)

COLLECTIVES = ["all_reduce", "all_reduce_of_an_input", "all_gather", "all_gather_into_tensor"]
NEWER = ["reduce_scatter_tensor", "sharded"]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """Runs the job once. Gives each rank's report on a scenario, whose results must be eager's."""
    folder = tmp_path_factory.mktemp("ranks")
    names = [*COLLECTIVES, "asynchronous", *(NEWER if TORCH >= (2, 8) else [])]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, Path(__file__).with_name("ranks.py"), folder]
    ranks = [subprocess.Popen([*command, rank, *names], env=environment) for rank in "01"]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()

    def reports(name):
        found = [json.loads((folder / f"{rank}.json").read_text())[name] for rank in "01"]
        for report in found:
            assert "error" not in report, report["error"]
            assert report["native"] == report["eager"]
        return found

    return reports


@pytest.mark.parametrize("name", [*COLLECTIVES, pytest.param("reduce_scatter_tensor", marks=needs_torch(2, 8))])
def test_a_collective_becomes_its_functional_form(seen, name):
    for report in seen(name):
        assert (report["breaks"], report["hits"]) == ([], 2)
        assert "_c10d_functional" in report["code"]


def test_an_asynchronous_collective_is_a_break_that_says_why(seen):
    for report in seen("asynchronous"):
        assert "async_op" in report["breaks"][0]


@needs_torch(2, 8)
def test_fsdp_with_checkpointing_gives_eagers_results_and_gradients(seen):
    for report in seen("sharded"):
        assert "tanh" in report["code"]
