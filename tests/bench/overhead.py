"""What recording costs: the first call, later calls, file size and peak memory, beside stock PyTorch and its log.

Each measurement is a fresh process. turns.py says how they are timed.
"""

import argparse
import contextlib
import json
import os
import resource
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

from turns import own_time, side_by_side, timed

MODES = ("stock", "recorded", "log")


def measure(name, mode, path):
    import torch
    import torch._dynamo
    import unspool
    from workloads import WORKLOADS

    torch.set_num_threads(1)
    function, arguments = WORKLOADS[name]()
    compiled = torch.compile(function, backend="eager", fullgraph=True)

    def recording(file):
        return unspool.record(file) if mode == "recorded" else contextlib.nullcontext()

    def later_call():
        return min(timeit.repeat(lambda: compiled(*arguments), timer=own_time, number=5, repeat=4))

    with torch.no_grad():
        first = timed(recording(path), lambda: compiled(*arguments))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        without, within = [], []
        for _ in range(5 if mode == "recorded" else 1):
            without.append(later_call())
            with recording(f"{path}.later"):
                within.append(later_call())
    print(json.dumps({"first": first, "later": min(within) / min(without), "peak": peak}))


def one_round(name, folder):
    paths = [folder / f"{name}.{mode}" for mode in MODES]
    with open(paths[-1], "w") as log:
        settings = [{}, {}, {"stderr": log, "env": {**os.environ, "TORCH_LOGS": "trace_bytecode"}}]
        commands = [[sys.executable, __file__, "--one", name, *each] for each in zip(MODES, paths, strict=True)]
        stock, recorded, logged = side_by_side(zip(commands, settings, strict=True))
    sizes = [path.stat().st_size / 1e6 for path in paths[1:]]
    ratios = [each["first"] / stock["first"] for each in (recorded, logged)]
    return stock["first"], *ratios, recorded["later"], *sizes, stock["peak"], recorded["peak"], logged["peak"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["encoder", "llama", "bert", "t5", "loop"])
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    parser.add_argument("--keep", type=Path, help="a folder to leave the recordings in")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        return measure(*options.one)

    print("| Workload | Stock | Recorded | Log | Later calls | File | Log file | Peak memory: stock, recorded, log |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names:
            folder = options.keep or Path(scratch)
            rounds = [one_round(name, folder) for _ in range(options.rounds)]
            stock, recorded, log, later, size, log_size, *peaks = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"| `{name}` | {stock:.2f} s | {recorded:.2f}× | {log:.2f}× | {later:.2f}× "
                f"| {size:.2f} MB ({size / log_size:.0%}) | {log_size:.1f} MB "
                f"| {', '.join(f'{peak:.0f}' for peak in peaks)} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
