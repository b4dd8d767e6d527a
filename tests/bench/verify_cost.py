"""What a clean `verify` costs the first compiled call, in time and in memory, beside stock PyTorch.

Each measurement is a fresh process with an empty compile cache, and the two of a row run at the same time. Time is
processor time, with that of the sealed children and of the C++ compiler. Memory is the peak of the process and its
sealed children together, in which a page that they share counts once. In training, the call includes its backward. Its
tensors are its parameters, inputs and results, and in training the gradients.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def megabytes(process, file, field):
    return int(re.search(field + r":\s*(\d+)", Path(f"/proc/{process}/{file}").read_text())[1]) / 1024


def with_sealed_children(process):
    """They are the children that have executed nothing else."""
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    command = Path(f"/proc/{process}/cmdline").read_bytes()
    copies = [each for each in children if Path(f"/proc/{each}/cmdline").read_bytes() == command]
    return [process, *(member for each in copies for member in with_sealed_children(each))]


def memory_of(process):
    """Zero if a child came or went meanwhile, which changes each one's share of the pages."""
    with contextlib.suppress(OSError, TypeError):
        family = with_sealed_children(process)
        total = sum(megabytes(each, "smaps_rollup", "Pss_Anon") for each in family)
        return total if family == with_sealed_children(process) else 0
    return 0


def measure(backend, task, mode, path):
    import torch
    import torch._dynamo
    import unspool
    from workloads import Block

    torch.set_num_threads(1)
    model, x = torch.nn.Sequential(*(Block(768, 12) for _ in range(6))), torch.randn(2, 32, 768)
    trains = task == "training"
    sizes = [*[each.nbytes for each in model.parameters()] * (1 + trains), 2 * x.nbytes]
    began = sum(os.times()[:4])
    with unspool.verify(path) if mode == "verified" else contextlib.nullcontext():
        with torch.set_grad_enabled(trains):
            result = torch.compile(model, backend=backend)(x)
        if trains:
            result.sum().backward()
    seconds = sum(os.times()[:4]) - began
    own_peak = megabytes("self", "status", "VmHWM") - megabytes("self", "status", "RssFile")
    verdict = ""
    if mode == "verified":
        counts = unspool.open(path).summary().verified
        assert counts["agreed"] + counts["explained"] == counts["calls"] == 1, "this is not a clean run"
        verdict = "agrees" if counts["agreed"] else "rounding"
    print(json.dumps({"seconds": seconds, "peak": own_peak, "tensors": sum(sizes) / 2**20, "verdict": verdict}))


def side_by_side(backend, task, folder):
    def start(mode):
        # With a fixed threshold, malloc gives a freed tensor back at once, so the peak is that of what is live.
        settings = {"MALLOC_MMAP_THRESHOLD_": "65536", "TORCHINDUCTOR_CACHE_DIR": f"{folder}/{mode}"}
        settings["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # so that the compiler is a child, whose time is counted
        words = [sys.executable, __file__, "--one", backend, task, mode, f"{folder}/run.unspool"]
        return subprocess.Popen(words, stdout=subprocess.PIPE, env={**os.environ, **settings})

    peak = 0
    with start("stock") as stock, start("verified") as verified:
        while verified.poll() is None:
            with contextlib.suppress(OSError):
                if len(with_sealed_children(verified.pid)) > 2:
                    peak = max(peak, memory_of(verified.pid))
            time.sleep(0.05)
        found = [json.loads(each.stdout.read()) for each in (stock, verified)]
    found[1]["peak"] = max(found[1]["peak"], peak)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=["aot_eager", "inductor"])
    parser.add_argument("--calls", nargs="+", default=["inference", "training"])
    parser.add_argument("--one", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        return measure(*options.one)

    print("| Backend | Call | Verdict | Stock | Verified | The call's tensors | Extra memory |\n" + "|---" * 7 + "|")
    for backend in options.backends:
        for task in options.calls:
            with tempfile.TemporaryDirectory() as folder:
                stock, verified = side_by_side(backend, task, folder)
            print(
                f"| `{backend}` | {task} | {verified['verdict']} "
                f"| {stock['seconds']:.1f} s | {verified['seconds'] / stock['seconds']:.2f}× "
                f"| {stock['tensors']:.0f} MB | {(verified['peak'] - stock['peak']) / stock['tensors']:.2f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
