"""The speed-up that `cost` gives after `record --profile --against-eager`, beside a plain stopwatch's.

The stopwatch runs in a process of its own, with nothing recorded. It takes the median call of each kind, over turns
of 50 calls. The two processes take turns too, and share Inductor's cache. It exits with 1 if they differ by over 15%.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CALLS_IN_A_TURN = 50
TOLERANCE = 0.15


def work(name, is_stopwatch):
    """Makes a turn of calls for each line that it reads."""
    import torch
    from workloads import WORKLOADS

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    function, arguments = WORKLOADS[name]()
    compiled = torch.compile(function, fullgraph=True)
    compiled(*arguments)
    times = {function: [], compiled: []}
    print("ready", flush=True)
    for _ in sys.stdin:
        for each in (function, compiled) if is_stopwatch else (compiled, compiled):
            for _ in range(CALLS_IN_A_TURN):
                start = time.perf_counter()
                each(*arguments)
                times[each].append(time.perf_counter() - start)
        print("done", flush=True)
    if is_stopwatch:
        print(*map(statistics.median, times.values()))


def compare(name, turns, path):
    import unspool

    program = [__file__, "--work", name]
    record = ["-m", "unspool", "record", "--profile", "--against-eager", "-o", path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    workers = []
    for words in ([*program, "--stopwatch"], [*record, *program]):
        workers.append(subprocess.Popen([sys.executable, *words], **pipes))
        assert workers[-1].stdout.readline() == "ready\n"
    for worker in workers * turns:
        print(file=worker.stdin, flush=True)
        assert worker.stdout.readline() == "done\n"
    said, _ = (worker.communicate()[0] for worker in workers)
    eager, compiled = map(float, said.split())
    (calls,) = unspool.open(path).cost().profile
    low, high = calls.speedup_range
    error = calls.speedup / (eager / compiled) - 1
    print(
        f"{name}: stopwatch {eager / compiled:.2f}x ({eager * 1e3:.2f} ms, {compiled * 1e3:.2f} ms); "
        f"cost {calls.speedup:.2f}x, {low:.2f} to {high:.2f} "
        f"({calls.eager.seconds * 1e3:.2f} ms, {calls.compiled.seconds * 1e3:.2f} ms); off by {error:+.0%}",
        flush=True,
    )
    return abs(error) <= TOLERANCE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["encoder", "llama"])
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--work", help=argparse.SUPPRESS)
    parser.add_argument("--stopwatch", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        return work(options.work, options.stopwatch)
    with tempfile.TemporaryDirectory() as folder:
        agreed = [compare(name, options.turns, Path(folder, f"{name}.unspool")) for name in options.workloads]
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
