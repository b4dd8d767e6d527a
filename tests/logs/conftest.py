import os
from types import SimpleNamespace

import pytest
from harness import fresh_cli, write_program

PROGRAM = """
import logging, time
from torch import nn

def report(x):
    print(end="")  # print
    return x + 1

@functools.partial(torch.compile, backend="aot_eager")
def step(x):
    y = report(x * 2)
    if y.sum() > 0:  # branch
        y = y + 1
    return y.sin()

@compiled
def timed(x):
    for _ in range(2):
        x = x + time.time() * 0  # time
    return x

class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.filled, self.rows = 0, nn.Linear(2, 2)

    def forward(self, x):
        x = self.rows(x) * self.filled  # attribute
        self.filled += 1
        return x

@compiled
def tagged(x, tag):
    return x + len(tag)  # constant

@compiled
def doubled(x):
    return x * 2  # dtype

@whole
def strict(x):
    return x if x.sum() > len("<b>&\\x1b[31m") + len(dict(password="hunter2hunter2")) else -x  # whole

def main():
    step(torch.ones(3, requires_grad=True)).sum().backward()
    timed(torch.ones(3))
    counter = compiled(Counter())
    for _ in range(3):
        counter(torch.ones(2))
    for tag in "a", "bb", "ghp_" + "a1B2" * 9:
        tagged(torch.ones(2), tag)
    for dtype in torch.float32, torch.float64:
        doubled(torch.ones(2, dtype=dtype))
    strict(torch.ones(2, dtype=torch.int64))

main()
"""


@pytest.fixture(scope="session")
def logged(tmp_path_factory):
    """Runs a program under TORCH_TRACE, and records it too."""

    def run(program, **variables):
        folder = tmp_path_factory.mktemp("logged")
        source = write_program(folder / "train.py", program)
        variables = os.environ | {"TORCH_TRACE": str(folder / "logs")} | variables
        done = fresh_cli("record", source.name, cwd=folder, env=variables)
        logs = sorted(each for each in (folder / "logs").iterdir() if each.stat().st_size)
        assert logs, done.stderr

        def line(mark):
            return next(number for number, text in enumerate(source.read_text().split("\n"), 1) if text.endswith(mark))

        return SimpleNamespace(folder=folder, source=source, log=logs[0], recording=folder / "run.unspool", line=line)

    return run


@pytest.fixture(scope="session")
def run(logged):
    return logged(PROGRAM)
