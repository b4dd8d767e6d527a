"""Random programs behave under `verify` as they do alone, and no planted fault is counted as agreement."""

import pytest
from verify.random_programs import broken_promise, program_of


@pytest.mark.parametrize("seed", [*range(14), 1028, 5135, 5200])
def test_a_random_program(seed, tmp_path):
    program = program_of(seed)
    found = broken_promise(program, tmp_path)
    if found is None:
        pytest.skip("this PyTorch cannot compile the program")
    assert not found[0], program.text
