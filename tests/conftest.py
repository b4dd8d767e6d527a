import gc
import itertools

import pytest
import unspool
from harness import PROGRAM_MODULE, Run, run_program, write_program
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _allowed_functions_stay_alive():
    """PyTorch 2.5 remembers them by address, so a later function could inherit a dead one's mark."""
    import torch

    alive, allow = [], torch.compiler.allow_in_graph
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.compiler, "allow_in_graph", lambda function: alive.append(function) or allow(function))
        yield


@pytest.fixture(autouse=True)
def _registered_classes_are_forgotten():
    """A later trace would look for a registered class in its module, which is gone once the program has run."""
    from torch.utils import _pytree as pytree

    yield
    for each in list(pytree.SUPPORTED_NODES):
        if each.__module__.startswith(PROGRAM_MODULE):
            pytree._deregister_pytree_node(each)


@pytest.fixture(scope="module")
def quick_collections():
    """For tests that collect garbage often: the collector leaves out the millions of objects that exist already."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def record(tmp_path):
    """Records a function, or a program given as text, in this process. An exception is kept, not raised."""
    import torch

    numbers = itertools.count(1)

    def run(program, name=None):
        number = next(numbers)
        source = None if callable(program) else write_program(tmp_path / (name or f"program{number}.py"), program)
        path = tmp_path / f"run{number}.unspool"
        torch._dynamo.reset()
        torch._dynamo.utils.counters.clear()
        result = error = None
        with unspool.record(path):
            try:
                result = program() if source is None else run_program(source)
            except Exception as raised:
                error = raised
        return Run(path, source, result, error)

    return run
