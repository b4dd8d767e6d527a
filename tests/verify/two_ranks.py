"""One of two gloo ranks: two_ranks.py RANK FOLDER. It trains in each way alone, verified, and with a planted fault.

It prints JSON: for each way the losses, and what `verify` found. Only rank 1 has the fault.
"""

import contextlib
import datetime
import json
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import unspool
from torch.distributed.device_mesh import init_device_mesh

rank, folder = int(sys.argv[1]), Path(sys.argv[2])


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = torch.nn.Linear(8, 16), torch.nn.Linear(16, 8)

    def forward(self, x):
        hidden = self.up(x).sin()
        return self.down(hidden) + x


def under_ddp(compile_):
    return compile_(torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(Block(), Block())))


def under_fsdp(compile_):
    from torch.distributed._composable.fsdp import fully_shard

    net, mesh = torch.nn.Sequential(Block(), Block()), init_device_mesh("cpu", (2,))
    for each in net:
        each.forward = compile_(each.forward)
        fully_shard(each, mesh=mesh)
    return fully_shard(net, mesh=mesh)


def with_dtensor(compile_):
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    plan = {"up": ColwiseParallel(), "down": RowwiseParallel()}
    return compile_(parallelize_module(Block(), init_device_mesh("cpu", (2,)), plan))


def backend_for(is_faulty, compiles):
    def backend(module, inputs):
        compiles.append(time.monotonic())
        for node in module.graph.nodes:
            if is_faulty and node.target == "sin":
                node.target = "cos"
        module.recompile()
        return torch._dynamo.lookup_backend("aot_eager")(module, inputs)

    return backend


def train(way, is_faulty, path):
    torch._dynamo.reset()
    torch.manual_seed(0)
    compiles, losses = [], []
    with unspool.verify(path) if path else contextlib.nullcontext():
        model = way(lambda each: torch.compile(each, backend=backend_for(is_faulty, compiles)))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
        torch.manual_seed(0 if way is with_dtensor else rank)
        for _ in range(3):
            loss = model(torch.randn(4, 8)).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        dist.barrier()
        compiled_in_training = len(compiles)
    dist.barrier()
    found = {"losses": losses, "compiles": compiled_in_training}
    if path:
        summary = unspool.open(path).summary()
        found["counts"] = {name: count for name, count in summary.verified.items() if count}
        found["notes"] = [each.summary for each in summary.findings if each.topic == "not_compared"]
        faults = [each for each in summary.findings if each.cause == "wrong_result"]
        found["blamed"] = [each.evidence[0].code for each in faults]
    return found


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
timeout = datetime.timedelta(seconds=240)
dist.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2, timeout=timeout)
report = {
    name: {
        "alone": train(globals()[name], False, None),
        "clean": train(globals()[name], False, folder / f"{name}-clean-{rank}.unspool"),
        "faulty": train(globals()[name], rank == 1, folder / f"{name}-faulty-{rank}.unspool"),
    }
    for name in sys.argv[3:]
}
dist.destroy_process_group()
print(json.dumps(report))
