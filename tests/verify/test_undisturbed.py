"""The program goes on as if it were only compiled."""

import pytest
import torch
from harness import TORCH

PROGRAMS = {
    "training": """
        net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout())
        optimizer, model, seen = torch.optim.Adam(net.parameters()), aot(net), []
        net[0].weight.register_hook(lambda gradient: seen.append(gradient.sum()))
        for _ in range(3):
            loss = model(torch.randn(6, 4)).square().sum()
            loss.backward(retain_graph=True)
            loss.backward()
            optimizer.step()
        seen += [*net.state_dict().values(), torch.rand(2)]
    """,
    "a whole step": """
        net = torch.nn.Linear(4, 2)
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
        @compiled
        def step(x):
            loss = net(x).square().sum()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss
        seen = [*(step(torch.randn(3, 4)) for _ in range(3)), *net.parameters()]
    """,
    "python state": """
        import collections, random, numpy
        random.seed(0), numpy.random.seed(0)
        calls, own = 0, torch.Generator().manual_seed(1)
        class Meter:
            total = 0
            def __init__(self):
                self.recent, self.by_size, self.counts = collections.deque(maxlen=2), {}, numpy.zeros(2)
            def add(self, x):
                Meter.total += 1
                self.recent.append(x.sum())
                self.by_size.setdefault(len(x), []).append(x)
                self.counts[0] += 1
        def make(meter):
            level = 0
            def f(x):
                global calls
                nonlocal level
                calls, level = calls + 1, level + 2
                meter.add(x.mul_(2))
                print("step", calls)
                return x * level + random.random() + torch.rand(1, generator=own)
            return compiled(f)
        meter = Meter()
        f = make(meter)
        seen = [f(torch.ones(2)) for _ in range(2)]
        seen += [calls, Meter.total, len(meter.by_size[2]), *meter.recent, meter.counts[0], random.random()]
    """,
    "inputs with a history": """
        from torch.utils.checkpoint import checkpoint
        weight, cache = torch.randn(4, 4, requires_grad=True), torch.zeros(2, 4)
        @aot
        def block(x, state):
            state["hidden"] = state["hidden"] @ weight
            cache.copy_(x)
            return x.relu_() @ weight + state["hidden"]
        inner, x = aot(lambda x: (x @ weight).sin()), torch.randn(2, 4) @ weight
        state = {"hidden": torch.ones(4) @ weight}
        y = checkpoint(inner, block(x, state), use_reentrant=False)
        (y.sum() + x.sum() + cache.sum()).backward()
        seen = [x, y, cache, weight.grad]
    """,
    "views of one tensor with a history": """
        weight = torch.randn(4, 4, requires_grad=True)
        base = weight * 2
        y = aot(lambda row, column: row.mul_(2) + column)(base[0], base[:, 0])
        (y.sum() + base.sum()).backward()
        seen = [y, base, weight.grad]
    """,
    "a wrong result": """
        log = []
        def f(x):
            log.append(x.mul_(3).sin())
            return log[-1] + torch.rand(2)
        x, wrong = torch.ones(2), swapping("sin", "cos")(f)
        seen = [wrong(x), x, len(log), x._version, torch.rand(1)]
    """,
    "nested and raising": """
        inner = compiled(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)))
        @compiled
        def outer(x):
            x.add_(1)
            if x[0] > 2:
                raise KeyError("too large")
            return inner(x)
        x, seen = torch.ones(2), []
        for _ in range(2):
            try:
                seen.append(outer(x))
            except KeyError:
                seen.append(-1)
        seen.append(x)
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_program_ends_as_it_does_without_verify(verify, plainly, capsys, name):
    if name == "inputs with a history" and TORCH < (2, 5):
        pytest.skip("this PyTorch cannot compile the program")
    frames = torch._dynamo.utils.counters["stats"]
    before = frames["unique_graphs"]
    expected, printed = plainly(PROGRAMS[name])["seen"], capsys.readouterr().out
    graphs, before = frames["unique_graphs"] - before, frames["unique_graphs"]
    run = verify(PROGRAMS[name])
    torch.testing.assert_close(run.result["seen"], expected, rtol=0, atol=0)
    assert capsys.readouterr().out == printed
    # PyTorch 2.5 really loses these two writes.
    loses_writes = name == "python state" and (len(run.result["meter"].recent), run.result["Meter"].total) != (2, 2)
    assert bool(run.faults) == (name == "a wrong result" or loses_writes)
    if name != "nested and raising" and not loses_writes:
        assert frames["unique_graphs"] - before == graphs
        assert run.counts.keys() <= {"calls", "agreed", "explained", "wrong"} or "history" in name, run.notes


def test_a_custom_operator_that_writes_is_called_once_and_its_graph_is_compared(verify):
    run = verify("""
        calls, total, weight = [], torch.zeros(1), torch.ones(2, requires_grad=True)
        @torch.library.custom_op("undisturbed::tally", mutates_args=["total"])
        def tally(total: torch.Tensor) -> None:
            calls.append(1)
            total.add_(1)
        def f(x):
            tally(total)
            return x * weight + total
        aot(f)(torch.ones(2))
    """)
    assert (run.result["calls"], run.result["total"].item()) == ([1], 1)
    assert run.counts == {"calls": 1, "agreed": 1}, run.notes
