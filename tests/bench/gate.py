"""The gate's time when every function has been renamed, beside its time when nothing has changed."""

import json
import tempfile
import time
from pathlib import Path

import torch
import unspool

FUNCTIONS = 1000
EACH = "def f{0}(x):\n    print(end='')\n    return x + 1\ntorch.compile(f{0}, backend='eager')(torch.ones(1))\n"

with tempfile.TemporaryDirectory() as name:
    script, recording, same, renamed = (Path(name, each) for each in ("many.py", "run.unspool", "a.json", "b.json"))
    script.write_text("".join(map(EACH.format, range(FUNCTIONS))))
    with unspool.record(recording):
        exec(compile(script.read_text(), script, "exec"), {"torch": torch, "__name__": "many"})
    unspool.write_baseline(recording, same)
    assert len(json.loads(same.read_text())["broken"]) == FUNCTIONS
    renamed.write_text(same.read_text().replace('"function": "f', '"function": "g'))
    for label, baseline in (("unchanged", same), ("renamed", renamed)):
        start = time.process_time()
        assert unspool.check_baseline(recording, baseline).passed
        print(f"{FUNCTIONS} functions with a break each, {label}: {time.process_time() - start:.2f} s")
