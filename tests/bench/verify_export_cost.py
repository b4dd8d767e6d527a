"""What a clean check of a small model costs, as a multiple of its export.

Each round exports the model and then checks it, in one process, so both meet the same machine. Time is processor time,
with that of the sealed copies. The first round, which pays for PyTorch's late imports, does not count.
"""

import argparse
import os
import statistics

import torch
from architectures import ARCHITECTURES
from torch import nn
from torch.export import Dim
from unspool._verify.exports import check_program

BATCH, LENGTH = Dim("batch", min=1, max=64), Dim("length", min=2, max=60)


def workloads():
    layers = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4))
    yield "three linear layers", layers, (torch.randn(4, 16),), {}, ({0: BATCH},)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2)
    yield "two-layer encoder", encoder, (torch.randn(4, 8, 32),), {}, ({0: BATCH, 1: LENGTH},)
    for name in ("transformers/bert", "timm/test_resnet"):
        args, kwargs = ARCHITECTURES[name].inputs()
        shapes = {key: {0: BATCH, 1: LENGTH} for key in kwargs} or ({0: BATCH},)
        yield name, ARCHITECTURES[name].build(), args, kwargs, shapes


def now():
    return sum(os.times()[:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    print("| Model | Inputs tried | Export | Check |\n|---|---|---|---|")
    for name, model, args, kwargs, shapes in workloads():
        times = []
        for _ in range(rounds + 1):
            began = now()
            program = torch.export.export(model.eval(), args, kwargs, dynamic_shapes=shapes)
            exported = now()
            report = check_program(model, program, args, kwargs, dynamic_shapes=shapes)
            times.append((exported - began, now() - exported))
            assert report.standing == "agreed", report
        export = statistics.median(each for each, _ in times[1:])
        ratio = statistics.median(check / each for each, check in times[1:])
        print(f"| {name} | {len(report.trials)} | {export:.2f} s | {ratio:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
