"""Which architectures each engine captures whole, and whether its results are eager's.

A compiled model and an eager copy of it get the same three inputs and random seeds. Outputs and buffers are compared,
and gradients too under --train. The exit status is 1 if the native engine gave a wrong result.
"""

import argparse
import copy
import json
import sys
import time
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy
import torch
import torch._dynamo
import unspool
from architectures import ARCHITECTURES

CALLS = 3


def tensors_in(value):
    """The tensors of a model's output, those in its caches included."""
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    elif hasattr(value, "__dict__") and not callable(value):
        value = [item for _, item in sorted(vars(value).items())]
    return [tensor for item in value for tensor in tensors_in(item)] if isinstance(value, list | tuple) else []


def observe(call, model, inputs, seed):
    """All that a caller can see of one call."""
    args, kwargs = copy.deepcopy(inputs)
    torch.manual_seed(seed)
    numpy.random.seed(seed)
    with torch.set_grad_enabled(model.training):
        outputs = tensors_in(call(*args, **kwargs))
    seen = {"outputs": outputs, "buffers": dict(model.named_buffers())}
    if model.training:
        model.zero_grad()
        sum(output.sin().mean() for output in outputs if output.requires_grad).backward()
        seen["gradients"] = {name: each.grad for name, each in model.named_parameters() if each.grad is not None}
    return seen


def headline(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"


def difference(actual, expected):
    try:
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
    except AssertionError as error:
        return headline(error)
    return None


def under_dynamo(function):
    torch._dynamo.reset()
    return torch.compile(function, backend="eager", fullgraph=True)


def under_native(function):
    return unspool.compile(function, fullgraph=True)


ENGINES = {"dynamo": under_dynamo, "native": under_native}


def caller_of(model):
    return lambda *args, **kwargs: model(*args, **kwargs)


def first_breaks(model, inputs):
    with torch.set_grad_enabled(model.training):
        breaks = unspool.trace(caller_of(model), *inputs).breaks
    places = (f"{each.cause} at {Path(each.file).name}:{each.line}: {each.type} ({each.context})" for each in breaks)
    return list(dict.fromkeys(places))[:3]


def attempt(engine, original, inputs):
    model, reference = copy.deepcopy(original), copy.deepcopy(original)
    compiled = ENGINES[engine](caller_of(model))
    row = {"whole": True, "wrong": None, "stops": []}
    for seed, each in enumerate(inputs):
        expected = observe(reference, reference, each, seed)
        start = time.perf_counter()
        try:
            actual = observe(compiled, model, each, seed)
        except Exception as error:
            row.update(whole=False, stops=[headline(error)])
            if engine == "native":
                if not isinstance(error, unspool.GraphBreak):
                    return {**row, "wrong": f"call {seed + 1} raised {headline(error)}"}
                row["stops"] = first_breaks(copy.deepcopy(original), each) or row["stops"]
            return row
        row.setdefault("seconds", round(time.perf_counter() - start, 3))
        if found := difference(actual, expected):
            return {**row, "wrong": f"call {seed + 1}: {found}"}
    if engine == "native":
        row.update(traces=compiled.traces, hits=compiled.hits, recompiles=list(compiled.recompiles))
    return row


def sweep(architecture, engines, train):
    torch.manual_seed(0)
    model = architecture.build().train(train)
    with torch.no_grad():  # a head or a gate that starts at zero would hide the layers before it
        for parameter in model.parameters():
            if not parameter.any():
                parameter.normal_(std=0.05)
    inputs = [architecture.inputs() for _ in range(CALLS)]
    return {engine: attempt(engine, model, inputs) for engine in engines}


def verdict(row):
    if row["wrong"]:
        return f"WRONG: {row['wrong']}"
    if not row["whole"]:
        return "; ".join(row["stops"])
    hits = f", {row['hits']} of {CALLS - 1} hits" if "hits" in row else ""
    return f"whole, {row['seconds']:.2f} s{hits}" + "".join(f"; {guard}" for guard in row.get("recompiles", []))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="*", choices=list(ENGINES), default=list(ENGINES))
    parser.add_argument("-k", nargs="+", default=[""], metavar="WORD", help="only these names or families")
    parser.add_argument("--train", action="store_true", help="in training mode, with gradients compared")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    results = {}
    print(f"| Architecture | Family | {' | '.join(options.engines)} |\n|---|---|{'---|' * len(options.engines)}")
    for name, architecture in ARCHITECTURES.items():
        if any(word in name or word == architecture.family for word in options.k):
            rows = results[name] = sweep(architecture, options.engines, options.train)
            print(f"| `{name}` | {architecture.family} | {' | '.join(map(verdict, rows.values()))} |", flush=True)
            if options.json:
                options.json.write_text(json.dumps(results, indent=1))

    print()
    for engine in options.engines:
        rows = [each[engine] for each in results.values()]
        whole, wrong = (sum(bool(row[key]) for row in rows) for key in ("whole", "wrong"))
        print(f"{engine}: {whole} of {len(rows)} whole, {wrong} wrong")
    return any(each["native"]["wrong"] for each in results.values() if "native" in each)


if __name__ == "__main__":
    sys.exit(main())
