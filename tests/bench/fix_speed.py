"""fix_speed.py [PROGRAM...]: the time of `unspool fix`, against that of one `unspool record` of the same program."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

UNSPOOL = Path(sys.executable).with_name("unspool")
TEMPLATE = """import torch

layer = torch.nn.Linear(8, 8)

@torch.compile(backend="aot_eager"{options})
def step(x, scale):
    x = layer(x).tanh()
    {line}
    return layer(x).sum()

for number in range(12):
    step(torch.randn(4, 8), number).backward()
"""
OWN = {
    "branch": TEMPLATE.format(options=", fullgraph=True", line="if x.sum() > 0:\n        x = x * 2"),
    "item": TEMPLATE.format(options="", line="x = x / x.abs().max().item()"),
    "mask": TEMPLATE.format(options="", line="x = x[x[:, 0] > -2]"),
    "number": TEMPLATE.format(options=", dynamic=False", line="x = x * scale"),
}


def seconds_of(command, folder):
    start = time.perf_counter()
    done = subprocess.run([UNSPOOL, *command, "program.py"], cwd=folder, capture_output=True)
    return time.perf_counter() - start, done.returncode


def main():
    programs = {Path(each).stem: Path(each).read_text() for each in sys.argv[1:]} or OWN
    ratios = []
    for name, text in programs.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "program.py").write_text(text)
            recorded, _ = seconds_of(["record"], folder)
            fixed, status = seconds_of(["fix", "--yes"], folder)
        ratios.append(fixed / recorded)
        print(f"{name:40} record {recorded:5.1f} s  fix {fixed:5.1f} s  {ratios[-1]:4.1f}x  exit {status}", flush=True)
    print(f"median {statistics.median(ratios):.1f}x")


if __name__ == "__main__":
    main()
