"""Makes programs with side effects and odd containers, some with a planted fault, and holds `verify` to its promises.

    random_programs.py [--first SEED] [--minutes N]

Each program runs compiled alone, and then under `verify`. It must do exactly the same. A planted fault must be called
wrong, and no call that has it may count as agreement. Without one, nothing may be called wrong, unless the compiled
program really ends otherwise than the uncompiled one. A program that breaks a promise is printed with its seed.
"""

import argparse
import contextlib
import io
import itertools
import random
import runpy
import sys
import tempfile
import textwrap
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import torch
import unspool

PRELUDE = """\
import argparse, array, collections, ctypes, dataclasses, functools, io, itertools, logging, mmap, multiprocessing, os
import queue, random, socket, sqlite3, sys, threading, types, weakref
import numpy, torch
torch.manual_seed(0), random.seed(0), numpy.random.seed(0)
net, kept, compiles, planted = torch.nn.Linear(4, 4), torch.zeros(3, 4), [], []
"""

#: What is set up, what the compiled function does with `y` at hand, and what is read at the end.
EFFECTS = {
    "global": ("count = 0", "globals()['count'] += 1", "count"),
    "list": ("rows = []", "rows.append(y.detach().sum())", "rows"),
    "long list": ("long = [{'n': 0} for _ in range(300)]", "long[5]['n'] += 1", "long[5]"),
    "user dict": ("metrics = collections.UserDict(n=0)", "metrics['n'] += 1", "metrics['n']"),
    "class": ("class Meter: total = 0", "Meter.total += 2", "Meter.total"),
    "tensor attribute": ("marked = torch.ones(1); marked.uses = 0", "marked.uses += 1", "marked.uses"),
    "library global": ("argparse.uses = 0", "argparse.uses += 1", "vars(argparse).pop('uses')"),
    "numpy": ("table = numpy.zeros(9)", "table[:2] += 1", "table.tolist()"),
    "bytes": ("raw = bytearray()", "raw.append(7)", "bytes(raw)"),
    "iterator": ("numbers = itertools.count()", "y = y + next(numbers)", "next(numbers)"),
    "generator": ("squares = (n * n for n in range(99))", "y = y + next(squares) / 8", "next(squares)"),
    "queue": ("jobs = queue.Queue(); [jobs.put(n) for n in range(20)]", "y = y + jobs.get()", "jobs.qsize()"),
    "cache": (
        "cached = torch.compiler.disable(store := functools.lru_cache(lambda n: n))",
        "cached(1)",
        "tuple(store.cache_info())",
    ),
    "print": ("", "print('step')", "None"),
    "logging": (
        "log = logging.Logger('log'); log.addHandler(logging.FileHandler(FOLDER / 'log'))",
        "log.warning('step')",
        "log.handlers[0].close(), (FOLDER / 'log').read_text()",
    ),
    "open file": (
        "out = open(FOLDER / 'out', 'w+b', buffering=0)",
        "out.write(b'r')",
        "out.close(), (FOLDER / 'out').read_text()",
    ),
    "new file": (
        "def append():\n    with open(FOLDER / 'new', 'a') as file: file.write('r')",
        "append()",
        "(FOLDER / 'new').read_text()",
    ),
    "read file": (
        "(FOLDER / 'in').write_bytes(bytes(range(40))); source = open(FOLDER / 'in', 'rb', buffering=0)",
        "y = y + source.read(1)[0]",
        "source.tell(), source.close()",
    ),
    "pipe": (
        "ends = os.pipe(); os.write(ends[1], bytes(range(30)))",
        "y = y + os.read(ends[0], 1)[0]",
        "os.read(ends[0], 99), [os.close(each) for each in ends]",
    ),
    "socket": ("near, far = socket.socketpair()", "near.send(b's')", "far.recv(99), near.close(), far.close()"),
    "database": (
        "db = sqlite3.connect(FOLDER / 'db', isolation_level=None)\n"
        "db.execute('PRAGMA synchronous = 0'); db.execute('CREATE TABLE t (n)')",
        "db.execute('INSERT INTO t VALUES (1)')",
        "db.execute('SELECT count(*) FROM t').fetchall(), db.close()",
    ),
    "shared memory": ("shared = torch.zeros(2).share_memory_()", "shared.add_(1)", "shared"),
    "mapping": ("mapped = mmap.mmap(-1, 8)", "mapped.write_byte(1)", "mapped[:]"),
    "pointer": (
        "cell = torch.zeros(1)\n@torch.compiler.disable\n"
        "def launch(): ctypes.c_float.from_address(cell.data_ptr()).value += 1",
        "launch(); y = y + cell",
        "cell",
    ),
    "operator": (
        "called = []\n@torch.library.custom_op('generated::tally', mutates_args=['total'])\n"
        "def tally(total: torch.Tensor) -> None: called.append(1); total.add_(1)\ntotal = torch.zeros(1)",
        "torch.ops.generated.tally(total)",
        "called, total",
    ),
    "buffer": ("mean = torch.zeros(4)", "mean.lerp_(y.detach().mean(0), 0.5)", "mean"),
    "dropout": ("", "y = y + torch.nn.functional.dropout(y, 0.5)", "torch.rand(1)"),
    "python random": ("", "y = y + random.random()", "random.random()"),
    "hook": (
        "seen = []; net.bias.register_hook(lambda gradient: seen.append(gradient.sum()))",
        "pass",
        "seen",
    ),
    "module hook": ("shapes = []; net.register_forward_hook(lambda *_: shapes.append(1))", "pass", "shapes"),
    "break": ("", "torch._dynamo.graph_break()", "None"),
}

#: What is set up, how `y` is wrapped, and how it is got out of `result` again.
CONTAINERS = {
    "plain": ("", "y", "result"),
    "nested": ("", "{'a': [1, (y, None)], 3: 'text'}", "result['a'][1][0]"),
    "slots": ("class Slots:\n    __slots__ = ('y',)\n    def __init__(self, y): self.y = y", "Slots(y)", "result.y"),
    "dataclass": ("@dataclasses.dataclass(frozen=True)\nclass Frozen: y: object", "Frozen(y)", "result.y"),
    "named tuple": ("Pair = collections.namedtuple('Pair', 'n y')", "Pair(1, y)", "result.y"),
    "user dict": ("", "collections.UserDict(y=y)", "result['y']"),
    "namespace": ("", "argparse.Namespace(y=y)", "result.y"),
    "deque": ("", "collections.deque([y])", "result[0]"),
    "closure": ("", "(lambda z: lambda: z)(y)", "result()"),
    "partial": ("", "functools.partial(torch.clone, y)", "result()"),
    "iterator": ("", "iter([y])", "next(result)"),
    "exception": ("", "ValueError(y)", "result.args[0]"),
    "cycle": ("def ring(y):\n    made = [y]\n    made.append(made)\n    return made", "ring(y)", "result[0]"),
    "distribution": ("", "torch.distributions.Normal(y, 1.0, validate_args=False)", "result.loc"),
}

ARGUMENTS = {
    "plain": ("", "None"),
    "cyclic": ("extra = {'x': [torch.ones(1)]}; extra['self'] = extra", "extra"),
    "view": ("extra = torch.ones(50, 50)", "extra[3:5, 1]"),
    "lock": ("extra = threading.Lock()", "extra"),
}

#: What the backend puts in place of the graph's one `erf`.
FAULTS = {
    "none": None,
    "value": "lambda y: y.erf() + 0.25",
    "one element": "lambda y: y.erf() + (torch.arange(y.numel()).view(y.shape) == 5)",
    "gradient": "lambda y: y.erf() + (y - y.detach())",
}

BACKEND = """\
def backend(module, inputs):
    compiles.append(1)
    for node in module.graph.nodes:
        if node.target == "erf" and FAULT is not None:
            node.op, node.target = "call_function", FAULT
            planted.append(len(results))
    module.recompile()
    return {rest}
"""


class Program(NamedTuple):
    text: str
    fault: str


def program_of(seed):
    choose = random.Random(seed)
    effects = [EFFECTS[each] for each in choose.sample(sorted(EFFECTS), choose.randint(1, 4))]
    container, argument = (each[choose.choice(sorted(each))] for each in (CONTAINERS, ARGUMENTS))
    mode = choose.choice(["inference", "training", "whole step", "no backward"])
    faults = [each for each in FAULTS if each != "gradient" or mode != "inference"]
    fault = choose.choice(faults) if choose.random() < 0.5 else "none"
    body = [each[1] for each in effects]
    body.insert(choose.randint(0, len(body)), "y = (y / 4).erf()")
    body = ["y = net(x)", *body, *(["kept.copy_(y.detach())"] if choose.random() < 0.3 else [])]
    learn = "{}.square().sum().backward(); optimizer.step(); optimizer.zero_grad()"
    body += [learn.format("y")] * (mode == "whole step")
    rest = "torch._dynamo.lookup_backend('aot_eager')(module, inputs)" if choose.random() < 0.25 else "module.forward"
    loop = [
        f"with torch.set_grad_enabled({mode != 'inference'}): result = step(torch.randn(3, 4), {argument[1]})",
        f"y = {container[2]}",
        "results.append(y.detach().clone())",
        *[learn.format("y")] * (mode == "training"),
    ]
    lines = [
        PRELUDE,
        f"FAULT = {FAULTS[fault]}",
        BACKEND.format(rest=rest),
        *(each[0] for each in (*effects, container, argument) if each[0]),
        "optimizer, results = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9), []",
        "def f(x, extra):",
        textwrap.indent("\n".join([*body, f"return {container[1]}"]), "    "),
        "step = torch.compile(f, backend=backend) if COMPILES else f",
        f"for _ in range({choose.randint(1, 3)}):",
        textwrap.indent("\n".join(loop), "    "),
        f"report = [results, kept, list(net.parameters()), {', '.join(f'({each[2]})' for each in effects)}]",
        "compiled_count, first_faulty_call = len(compiles), min(planted, default=None)",
    ]
    return Program("\n".join(lines) + "\n", fault)


def _exactly(value):
    if isinstance(value, torch.Tensor):
        return value.tolist(), value._version if value.numel() == 12 else None
    return [_exactly(each) for each in value] if isinstance(value, (list, tuple)) else value


_runs = itertools.count()


def run(program, folder, compiles=True):
    """All that it did, how often its backend was called, and in which call the fault was first compiled, if ever."""
    place = folder / f"files{next(_runs)}"
    place.mkdir()
    (folder / "program.py").write_text(program.text)
    torch._dynamo.reset()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        given = {"FOLDER": place, "COMPILES": compiles}
        ended = runpy.run_path(str(folder / "program.py"), given, run_name=f"<generated{next(_runs)}>")
    return (_exactly(ended["report"]), printed.getvalue()), ended["compiled_count"], ended["first_faulty_call"]


def broken_promise(program, folder):
    """Empty if there is none, and with `verify`'s counts. None if PyTorch itself cannot run the program."""
    try:
        alone = run(program, folder)
    except Exception:
        return None
    with unspool.verify(folder / "run.unspool"):
        verified = run(program, folder)
    summary = unspool.open(folder / "run.unspool").summary()
    counts = summary.verified
    said = [each.summary for each in summary.findings if each.topic in ("wrong_result", "not_compared")]
    if verified != alone:
        return f"alone it gives\n{alone}\nand verified\n{verified}", counts
    if any("unspool failed" in each for each in said):
        return f"unspool failed: {said}", counts
    if (first_faulty_call := alone[2]) is not None:  # Dynamo may leave the line uncompiled, or do so at first
        is_caught = counts["wrong"] and counts["agreed"] + counts["explained"] <= first_faulty_call
        return "" if is_caught else f"the fault is missed: {counts} {said}", counts
    is_false = counts["wrong"] and run(program, folder, compiles=False)[0] == alone[0]
    return f"a false alarm: {said}" if is_false else "", counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=1)
    options = parser.parse_args()
    tally, began = Counter(), time.monotonic()
    for seed in itertools.count(options.first):
        program = program_of(seed)
        with tempfile.TemporaryDirectory() as folder:
            found = broken_promise(program, Path(folder))
        tally.update({"programs": 1, "not run": found is None})
        if found is not None:
            tally.update({"planted": program.fault != "none", "broken": bool(found[0]), **found[1]})
            if found[0]:
                print(f"seed {seed}: {found[0]}\n{program.text}", flush=True)
        is_over = time.monotonic() - began > options.minutes * 60
        if is_over or tally["programs"] % 50 == 0:
            print(f"{(time.monotonic() - began) / 60:.0f} min, {time.process_time():.0f} s: {dict(tally)}", flush=True)
        if is_over:
            return int(bool(tally["broken"]))


if __name__ == "__main__":
    sys.exit(main())
