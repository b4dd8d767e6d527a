"""One of the two gloo ranks that test_distributed.py starts. It writes what it saw as JSON."""

import datetime
import json
import sys
import traceback
from pathlib import Path

import torch
import torch.distributed as dist
import unspool
from torch.utils.checkpoint import checkpoint


def all_reduce(x):
    y = x * 2
    dist.all_reduce(y)
    return y + 1


def all_reduce_of_an_input(x):
    dist.all_reduce(x, op=dist.ReduceOp.MAX, group=dist.group.WORLD)
    return x / dist.get_world_size() + dist.get_rank()


def all_gather(x):
    parts = [torch.empty_like(x) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, x.sin())
    return torch.stack(parts)


def all_gather_into_tensor(x):
    gathered = x.new_empty(8)
    dist.all_gather_into_tensor(gathered, x)
    return gathered + 1


def reduce_scatter_tensor(x):
    part = x.new_empty(2)
    dist.reduce_scatter_tensor(part, x)
    return part + 1


def asynchronous(x):
    y = x * 2
    dist.all_reduce(y, async_op=True).wait()
    return y + 1


def collective(function):
    def calls(function):
        inputs = [torch.arange(4.0) * (dist.get_rank() + number) for number in (1, 2, 3)]
        return [(function(x).tolist(), x.tolist()) for x in inputs]

    compiled, traced = unspool.compile(function), unspool.trace(function, (torch.ones(4),))
    return {
        "eager": calls(function),
        "native": calls(compiled),
        "hits": compiled.hits,
        "code": "".join(graph.code for graph in traced.graphs),
        "breaks": [f"{each.type} {each.context} {each.explanation}" for each in traced.breaks],
    }


class Checkpointed(torch.nn.Sequential):
    def forward(self, x):
        for layer in self:
            x = checkpoint(layer, x, use_reentrant=False).tanh()
        return x


def sharded():
    from torch.distributed.fsdp import fully_shard

    def train(wrap):
        torch.manual_seed(0)
        model = Checkpointed(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))
        mesh = dist.init_device_mesh("cpu", (2,))
        for module in (*model, model):
            fully_shard(module, mesh=mesh)
        function, optimiser, seen = wrap(lambda x: model(x)), torch.optim.SGD(model.parameters(), lr=0.1), []
        for number in range(3):
            optimiser.zero_grad()
            output = function(torch.full((2, 4), float(dist.get_rank() + number)))
            output.square().sum().backward()
            optimiser.step()
            seen.append([output.tolist(), *(each.grad.full_tensor().tolist() for each in model.parameters())])
        return seen

    graphs = []

    def keep(graph, _):
        graphs.append(graph.code)
        return graph

    eager, native = train(lambda function: function), train(lambda function: unspool.compile(function, backend=keep))
    return {"eager": eager, "native": native, "code": "".join(graphs)}


def main(folder, rank, names):
    timeout = datetime.timedelta(seconds=60)
    dist.init_process_group("gloo", f"file://{folder}/store", timeout, world_size=2, rank=rank)
    seen = {}
    for name in names:
        try:
            seen[name] = sharded() if name == "sharded" else collective(globals()[name])
        except Exception:
            seen[name] = {"error": traceback.format_exc()}
    Path(folder, f"{rank}.json").write_text(json.dumps(seen))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
