"""Exports architectures under `verify`, with a dynamic batch and length, to count its false alarms.

    verify_export_sweep.py [--forms program,onnx] [NAME…]

An image has no length. A model that export itself refuses is counted apart.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import torch
import unspool
from architectures import ARCHITECTURES, EXPORTED
from torch.export import Dim

AS_ONNX = [
    *(f"transformers/{each}" for each in "bert distilbert electra gpt2 llama phi vit convnext resnet".split()),
    "timm/test_resnet",
]


def axes_of(value):
    if not isinstance(value, torch.Tensor):
        return None
    return {0: Dim.DYNAMIC, 1: Dim.DYNAMIC} if value.dim() == 2 else {0: Dim.DYNAMIC}


class WithoutCache(torch.nn.Module):
    """Export does not know the class of a cache, and takes sizes only for inputs that forward names."""

    def __init__(self, model, options):
        super().__init__()
        self.model, self.options = model, options

    def forward(self, kwargs, args):
        return self.model(*args, **kwargs, **self.options)


def verified(name, form, path):
    torch.manual_seed(0)
    args, kwargs = ARCHITECTURES[name].inputs()
    has_cache = kwargs.pop("use_cache", None) is not None or "decoder_input_ids" in kwargs
    model = WithoutCache(ARCHITECTURES[name].build(), {"use_cache": False} if has_cache else {}).eval()
    shapes = {key: axes_of(each) for key, each in kwargs.items()}, tuple(map(axes_of, args))
    with unspool.verify(path):
        if form == "onnx":
            torch.onnx.export(model, (kwargs, args), dynamic_shapes=shapes, verbose=False)
        else:
            torch.export.export(model, (kwargs, args), dynamic_shapes=shapes)
    return unspool.open(path).summary()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--forms", default="program,onnx")
    options = parser.parse_args()
    totals = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for form in options.forms.split(","):
            for name in options.names or (AS_ONNX if form == "onnx" else EXPORTED):
                began = sum(os.times()[:4])
                try:
                    summary = verified(name, form, Path(folder, "run.unspool"))
                except Exception as error:
                    print(f"{name} {form}: not exported, with {type(error).__name__}", flush=True)
                    totals[form, "not_exported"] += 1
                    continue
                (verdict,) = (
                    key for key, count in summary.verified.items() if count and key not in ("calls", "exports")
                )
                trials = Counter(each.outcome for each in summary.exports[0].trials)
                print(f"{name} {form}: {verdict} {dict(trials)} ({sum(os.times()[:4]) - began:.0f} s)", flush=True)
                for each in summary.findings:
                    print("   ", each.summary, *each.notes)
                    for line in each.evidence if not each.expected else ():
                        print(f"      {Path(line.file).name}:{line.line}  {line.code}  ← {line.remark}")
                totals[form, verdict] += 1
    for (form, verdict), count in sorted(totals.items()):
        print(f"{form}: {count} {verdict}")
    return int(any(verdict == "wrong" for _, verdict in totals))


if __name__ == "__main__":
    sys.exit(main())
