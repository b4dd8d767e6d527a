"""How time, size and memory grow with the trace, and how the window copes. Every trace is real."""

import argparse
import contextlib
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from turns import side_by_side, timed


def loop(x, count):
    total = 0
    for number in range(count):
        total = (total * 31 + number) % 1009
    return x + total


def growing_list(x, count):
    items = []
    for number in range(count):
        items.append(number)
    return x + len(items)


def layer(x, mask):
    for _ in range(5):
        x = (x * 2 + mask).relu().sin() - x
    return x


def layers(x, count):
    mask = x.cos()
    for _ in range(count):
        x = layer(x, mask)
    return x


def flat(x, count):
    for _ in range(count):
        x = x.sin()
    return x


def trace(name, count, path):
    import torch
    import torch._dynamo
    import unspool

    compiled = torch.compile(globals()[name], backend="eager", fullgraph=True)
    recording = contextlib.nullcontext() if path == "-" else unspool.record(path)
    seconds = timed(recording, lambda: compiled(torch.ones(2), int(count)))
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def output_of(*command):
    return json.loads(subprocess.check_output([*map(str, command)], stderr=subprocess.DEVNULL))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench_window", help="the program built from bench_window.cpp")
    parser.add_argument("--steps", type=int, default=10_000_000, help="of the longest trace")
    parser.add_argument("--keep", type=Path, help="a folder to leave the recordings in")
    options = parser.parse_args()
    longest = options.steps // 11 + 1
    traces = [("loop", longest // 10), ("loop", longest), ("growing_list", 10_000), ("growing_list", 100_000)]
    traces += [("layers", 200), ("flat", 5000)]

    print("| Trace | Steps | Recorded | Extra memory | Bytes a step | Open | Longest stall | Seek | Step | Window |")
    print("|---|---|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, count in traces:
            path = (options.keep or Path(scratch)) / f"{name}{count}.unspool"
            stock, recorded = side_by_side(
                ([sys.executable, __file__, "--trace", name, count, to], {}) for to in ("-", path)
            )
            window = output_of(options.bench_window, path)
            print(
                f"| `{name}`, {count:,} times | {window['steps']:,} | {recorded[0] / stock[0]:.2f}× "
                f"| {recorded[1] - stock[1]:.0f} MB | {path.stat().st_size / window['steps']:.0f} "
                f"| {window['open']:.0f} ms | {window['stall']:.0f} ms "
                f"| {window['seek'][0]:.1f}, {window['seek'][1]:.1f} ms "
                f"| {window['step'][0]:.1f}, {window['step'][1]:.1f} ms | {window['peak']} MB |",
                flush=True,
            )

        job = Path(scratch, "job")
        job.mkdir()
        for rank in range(256):
            shutil.copy(Path(__file__).parents[1] / "fixtures/format-1.unspool", job / f"rank{rank}.unspool")
        start = time.perf_counter()
        summary = output_of(sys.executable, "-m", "unspool", "summary", job, "--json")
        print(f"\nA summary of {len(summary['processes'])} recordings takes {time.perf_counter() - start:.1f} s.")


if __name__ == "__main__":
    trace(*sys.argv[2:]) if sys.argv[1:2] == ["--trace"] else main()
