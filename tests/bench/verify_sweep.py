"""Runs architectures under `verify`, to count its false alarms. Each takes one training step, with dropout on.

    verify_sweep.py [--backend inductor] [--dtypes float32,bfloat16] [--device cuda] [NAME…]

With --relu-bug, Inductor's ReLU is wrong on purpose, and the line that is blamed is printed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import torch
import torch._inductor.config
import unspool
from architectures import ARCHITECTURES
from torch.utils._pytree import tree_leaves, tree_map_only

THIRTY = [
    *(f"transformers/{each}" for each in "bert distilbert albert deberta-v2 convbert gpt2 llama opt bloom".split()),
    *(f"transformers/{each}" for each in "gpt_neox falcon phi qwen2 gemma2 t5 bart mixtral qwen3_moe vit".split()),
    *(f"transformers/{each}" for each in "convnext resnet clip wav2vec2 whisper".split()),
    *(f"timm/{each}" for each in "test_resnet test_efficientnet test_nfnet eva02_tiny_patch14_224".split()),
    "torchvision/densenet",
    "torchvision/vit",
]


def verified(name, dtype, options, path):
    torch._dynamo.reset()
    torch.manual_seed(0)
    model = ARCHITECTURES[name].build().to(options.device, dtype).train(not options.eval)
    args, kwargs = tree_map_only(
        torch.Tensor,
        lambda each: each.to(options.device, dtype if each.is_floating_point() else each.dtype),
        ARCHITECTURES[name].inputs(),
    )
    with unspool.verify(path), torch.set_grad_enabled(not options.eval):
        result = torch.compile(model, backend=options.backend)(*args, **kwargs)
        roots = [each for each in tree_leaves(result) if isinstance(each, torch.Tensor) and each.requires_grad]
        if roots:
            sum((each * torch.randn_like(each)).sum() for each in roots).backward()
    return unspool.open(path).summary()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=THIRTY)
    parser.add_argument("--backend", default="aot_eager")
    parser.add_argument("--dtypes", default="float32,bfloat16")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--eval", action="store_true", help="infer, and do not train")
    parser.add_argument("--relu-bug", action="store_true")
    options = parser.parse_args()
    if options.relu_bug:
        torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
        torch._inductor.config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"
    alarms = 0
    with tempfile.TemporaryDirectory() as folder:
        for dtype in options.dtypes.split(","):
            for name in options.names:
                began = sum(os.times()[:4])
                summary = verified(name, getattr(torch, dtype), options, Path(folder, "run.unspool"))
                counts = [key for key, count in summary.verified.items() if count and key != "calls"]
                print(f"{name} {dtype}: {', '.join(counts)} ({sum(os.times()[:4]) - began:.0f} s)", flush=True)
                for each in summary.findings:
                    if each.topic in ("wrong_result", "rounding", "not_compared"):
                        print("   ", each.summary, *each.notes)
                    for line in each.evidence if each.topic == "wrong_result" else ():
                        print(f"      {Path(line.file).name}:{line.line}  {line.code}  ← {line.remark}")
                alarms += summary.verified["wrong"]
    print(f"{alarms} alarms")
    return int(bool(alarms) != options.relu_bug)


if __name__ == "__main__":
    sys.exit(main())
