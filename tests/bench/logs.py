"""The time and memory of `unspool summary` on a TORCH_TRACE log of 1 GB, beside tlparse's if that is on the PATH.

The log is a real one, of a training step of an encoder under Inductor and of a function that breaks and recompiles.
It is repeated with other frame numbers, as if the program had compiled that many more functions.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

UNSPOOL = Path(sys.executable).with_name("unspool")
PROGRAM = """
import torch
layer = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
torch.compile(torch.nn.TransformerEncoder(layer, 2))(torch.randn(2, 8, 32)).sum().backward()

@torch.compile(backend="aot_eager")
def step(x, tag):
    print(end="")
    return x * len(tag)

for tag in "a", "bb":
    step(torch.ones(2), tag)
"""


def measured(*command):
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def repeat(real, long, size):
    pieces = re.split(rb'(?<="frame_id": )(\d+)', real.read_bytes())
    frames = 1 + max(map(int, pieces[1::2]))
    with long.open("wb") as file:
        for first in range(0, frames * (size // real.stat().st_size + 1), frames):
            file.write(b"".join(b"%d" % (first + int(each)) if at % 2 else each for at, each in enumerate(pieces)))


def main():
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 10**9
    with tempfile.TemporaryDirectory() as name:
        folder, long = Path(name), Path(name, "long.log")
        (folder / "train.py").write_text(PROGRAM)
        variables = {"TORCH_TRACE": f"{folder}/real", "TORCHINDUCTOR_CACHE_DIR": f"{folder}/cache"}
        subprocess.run([sys.executable, folder / "train.py"], env=os.environ | variables, check=True)
        repeat(max((folder / "real").iterdir(), key=lambda each: each.stat().st_size), long, size)
        ours, memory = measured(UNSPOOL, "summary", long)
        print(f"{long.stat().st_size / 1e6:.0f} MB: unspool summary {ours:.1f} s, {memory:.0f} MB", flush=True)
        if shutil.which("tlparse"):
            theirs, memory = measured("tlparse", "--no-browser", "-o", folder / "out", long)
            print(f"tlparse {theirs:.1f} s, {memory:.0f} MB: unspool takes {ours / theirs:.2f}× as long")


if __name__ == "__main__":
    main()
