"""What recording costs: the first call, later calls, file size and peak memory, beside stock PyTorch and its log.

Each measurement is a fresh process, and the three modes take turns. The recorded time includes creating and
sealing the file.
"""

import argparse
import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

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
        return min(timeit.repeat(lambda: compiled(*arguments), number=5, repeat=4))

    with torch.no_grad():
        start = time.perf_counter()
        with recording(path):
            compiled(*arguments)
        first = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        without, within = [], []
        for _ in range(5 if mode == "recorded" else 1):
            without.append(later_call())
            with recording(f"{path}.later"):
                within.append(later_call())
    print(json.dumps({"first": first, "later": min(within) / min(without), "peak": peak}))


def run(name, mode, folder):
    path = folder / f"{name}.{mode}"
    environment = {**os.environ, "TORCH_LOGS": "trace_bytecode"} if mode == "log" else None
    with open(path if mode == "log" else folder / "stderr", "w") as log:
        output = subprocess.check_output(
            [sys.executable, __file__, "--one", name, mode, path], stderr=log, env=environment
        )
    return {**json.loads(output), "size": path.stat().st_size if path.exists() else 0}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["encoder", "llama", "bert", "t5", "loop"])
    parser.add_argument("--rounds", type=int, default=5, help="the fastest round counts")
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
            rounds = [[run(name, mode, folder) for mode in MODES] for _ in range(options.rounds)]
            stock, recorded, log = (min(runs, key=lambda each: each["first"]) for runs in zip(*rounds, strict=True))
            print(
                f"| `{name}` | {stock['first']:.2f} s | {recorded['first'] / stock['first']:.2f}× "
                f"| {log['first'] / stock['first']:.2f}× | {recorded['later']:.2f}× "
                f"| {recorded['size'] / 1e6:.2f} MB ({recorded['size'] / log['size']:.0%}) "
                f"| {log['size'] / 1e6:.1f} MB "
                f"| {stock['peak']:.0f}, {recorded['peak']:.0f}, {log['peak']:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
