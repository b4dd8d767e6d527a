"""A job on several hosts cannot be tried: the others would run the real files, on the real network."""

from __future__ import annotations

import os
import re

from unspool._native import Error

_COUNTS = ("--nnodes", "--num_machines", "--num-machines", "--num_nodes", "--num-nodes")
_LISTS = ("--hostfile", "-hostfile", "--host", "--hosts", "-H")
_SCHEDULERS = ("srun", "sbatch", "salloc", "qsub", "bsub", "ssh", "kubectl", "docker", "pdsh")
_ADVICE = "Run the job on this host alone, as with `unspool fix -- torchrun --nproc-per-node 2 train.py`"


def refuse_several(command: list[str]) -> None:
    name = os.path.basename(command[0])
    if name in _SCHEDULERS:
        raise Error(f"{name} starts the job elsewhere, where its writes cannot be kept private. {_ADVICE}")
    script = next((at for at, word in enumerate(command) if word.endswith(".py")), len(command))
    words = [part for word in command[1:script] for part in word.split("=", 1)]
    for option, value in zip(words, words[1:], strict=False):
        is_several = option in _COUNTS and re.fullmatch(r"\d+(:\d+)?", value) and int(value.partition(":")[0]) > 1
        if is_several or (option in _LISTS and name.startswith(("mpi", "deepspeed", "horovod"))):
            raise Error(f"{option} {value} runs the job on several hosts, which fix cannot try. {_ADVICE}")
    if (size := os.environ.get("WORLD_SIZE", "")).isdigit() and int(size) > 1 and "RANK" in os.environ:
        raise Error(f"this is one of {size} ranks, and fix must start all of them itself. {_ADVICE}")
