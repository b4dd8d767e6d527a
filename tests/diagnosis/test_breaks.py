"""Each kind of break, and each piece of advice on it."""

import pytest
from diagnosis.cases import Case, check, edit, setting


def step(body, before="", call="step(torch.ones(4))", decorator="compiled", arguments="x"):
    body = body.replace("\n", "\n    ")
    return f"{before}\n@{decorator}\ndef step({arguments}):\n    x = x + 1\n    {body}\n    return x * 2\n{call}\n"


def moved_out(quotes, statement):
    """Runs the statement before the compiled call, and not inside it."""
    return edit(quotes, f"{statement}  # here", "pass", "\nstep(", f"\n{statement}\nstep(")


def under_is_compiling(statement):
    return edit("is_compiling()", statement, f"if not torch.compiler.is_compiling(): {statement}")


CONFIG = "torch._dynamo.config."
LINEAR = "layer = torch.nn.Linear(4, 4)"
TRAINED = LINEAR + "\nlayer(torch.ones(4)).sum().backward()\noptimizer = torch.optim.SGD(layer.parameters(), 0.1)"
BRANCH = "if x.sum() > 0: x = -x  # here"
CHECK = "assert (x > 0).all(), f'bad {x.shape}'"
OPERATOR = """
@torch.library.custom_op("advice::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor: return x * 2
"""

CASES = {
    "branch": Case(
        "branch",
        step("peak = x.max()  # here\nif peak > 0: x = -x  # here"),
        "step branches on a tensor's value.* 2 graphs.*makes the value",
        (
            edit("torch.where", "if peak > 0: x = -x", "x = torch.where(peak > 0, -x, x)"),
            edit("torch.cond", "if peak > 0: x = -x", "x = torch.cond(peak > 0, torch.neg, torch.clone, (x,))"),
        ),
        never="is_compiling",
    ),
    "branch on an item": Case(
        "branch",
        step("if x.sum().item() > 0: x = -x  # here"),
        "branches",
        (edit("torch.where", "if x.sum().item() > 0: x = -x", "x = torch.where(x.sum() > 0, -x, x)"),),
        never="capture_scalar_outputs",
    ),
    "branch in a loop": Case(
        "branch",
        step("for _ in range(2):  # here\n    " + BRANCH),
        "leaves step uncompiled.*cannot resume inside this loop",
        (edit("torch.where", "if x.sum() > 0: x = -x", "x = torch.where(x.sum() > 0, -x, x)"),),
    ),
    "a branch in PyTorch's own code": Case(
        "branch",
        step("x = x + torch.nn.init.trunc_normal_(torch.empty(4))  # here", decorator="whole"),
        "calls torch.nn.init.trunc_normal_, in which PyTorch's own code branches",
        (
            edit(
                "pass its result in",
                *("torch.nn.init.trunc_normal_(torch.empty(4))", "noise", "step(x)", "step(x, noise)"),
                *("ones(4))", "ones(4), torch.nn.init.trunc_normal_(torch.empty(4)))"),
            ),
            edit(
                "custom_op",
                *("torch.nn.init.trunc_normal_(torch.empty(4))", "noise(x)", "@whole"),
                "@torch.library.custom_op('advice::noise', mutates_args=())\n"
                "def noise(x: torch.Tensor) -> torch.Tensor: return torch.nn.init.trunc_normal_(torch.empty(4))\n"
                "noise.register_fake(torch.empty_like)\nnoise.register_autograd(lambda _, grad: None)\n@whole",
            ),
        ),
        never="torch.where",
    ),
    "a branch on a buffer": Case(
        "branch",
        step(
            "if layer.width * 2 > x.shape[0]: x = -x  # here",
            LINEAR + "\nlayer.register_buffer('width', torch.tensor(3))",
        ),
        "from the buffer width, and from no input's data",
        (edit("plain Python number", "layer.width", "layer.plain", "\n@compiled", "\nlayer.plain = 3\n@compiled"),),
    ),
    "a branch on a buffer that data has changed": Case(
        "branch",
        step(
            "layer.width.add_(x.sum())\nif layer.width > 4: x = -x  # here",
            LINEAR + "\nlayer.register_buffer('width', torch.zeros(()))",
        ),
        "branches",
        (edit("torch.where", "if layer.width > 4: x = -x", "x = torch.where(layer.width > 4, -x, x)"),),
        never="no input's data",
    ),
    "a generator of its own": Case(
        "unsupported",
        step("x = x + torch.randn(4, generator=source)  # here", "source = torch.Generator().manual_seed(1)"),
        "torch.Generator cannot be part of a graph",
        (
            edit(
                "pass them in",
                *("torch.randn(4, generator=source)", "noise", "step(x)", "step(x, noise)"),
                *("ones(4))", "ones(4), torch.randn(4, generator=source))"),
            ),
        ),
    ),
    "while": Case(
        "while_loop",
        step("while x.sum() < 100: x = x * 2  # here"),
        "loops while",
        (
            edit(
                "torch.while_loop",
                "while x.sum() < 100: x = x * 2",
                "(x,) = torch.while_loop(lambda x: x.sum() < 100, lambda x: (x * 2,), (x,))",
            ),
            edit(
                "run the loop outside",
                *("while x.sum() < 100: x = x * 2", "pass"),
                *("\nstep(torch.ones(4))", "\nx = torch.ones(4)\nwhile x.sum() < 100: x = step(x)"),
                alike=False,
            ),
        ),
    ),
    "assert": Case(
        "assertion",
        step(CHECK + "  # here"),
        "checks a tensor's value",
        (edit("torch._assert_async", CHECK, "torch._assert_async((x > 0).all())"), under_is_compiling(CHECK)),
        never="torch.where",
    ),
    "raise": Case(
        "assertion",
        step("if x.isnan().any():  # here\n    raise ValueError('nan')"),
        "checks a tensor's value",
        (edit("is_compiling()", "if x.isnan", "if not torch.compiler.is_compiling() and x.isnan"),),
    ),
    "random branch": Case(
        "random_branch",
        step("if random.random() < 0.5: x = -x  # here", "import random"),
        "random number",
        (
            edit(
                "as a bool",
                *("if random.random() < 0.5:", "if flip:", "step(x)", "step(x, flip)"),
                *("ones(4))", "ones(4), random.random() < 0.5)"),
            ),
        ),
    ),
    "number": Case(
        "number_branch",
        step("count = x.long().sum().item()  # here\nif count > 2: x = -x  # here", decorator="whole"),
        r"whether count > 2.*must be whole",
        (edit("torch._check", "if count", "torch._check(count > 2)\n    if count"),),
    ),
    "scalar": Case(
        "scalar",
        step("x = x * x.sum().item()  # here"),
        r"into a Python number with \.item\(\)",
        (setting(CONFIG + "capture_scalar_outputs = True"), edit("with the tensor", ".item()", ".detach()")),
    ),
    "loop length": Case(
        "scalar",
        step("for _ in range(x[0].long()): x = x + 1  # here"),
        "length of a loop",
        (
            edit(
                "as an int",
                "x[0].long()",
                "n",
                "step(x)",
                "step(x, n)",
                "\nstep(torch.ones(4))",
                "\nx = torch.ones(4)\nstep(x, int(x[0] + 1))",
            ),
        ),
        never="capture_scalar_outputs",
    ),
    "slice": Case(
        "scalar",
        step("start = x[0].long()\nx = x[start : start + 2]  # here"),
        "bound of a slice",
        (edit("torch.arange", "start : start + 2", "start + torch.arange(2)"),),
    ),
    "list of integers": Case(
        "scalar",
        step("x = x * sum(x.long().tolist())  # here"),
        "tolist",
        (setting(CONFIG + "capture_scalar_outputs = True"),),
    ),
    "logged scalar": Case(
        "logged_scalar",
        step("losses.append(x.sum().item())  # here", "losses = []"),
        "to keep or report",
        (setting(CONFIG + "capture_scalar_outputs = True"), edit(".detach()", ".item()", ".detach()")),
        never="torch.where",
    ),
    "list of floats": Case(
        "logged_scalar",
        step("seen.append(x.tolist())  # here", "seen = []"),
        "tolist",
        (edit(".detach()", ".tolist()", ".detach()"),),
        never="capture_scalar_outputs",
    ),
    "mask": Case(
        "data_sized",
        step("x = x[x > 0]  # here"),
        "size depends on data",
        (
            setting(CONFIG + "capture_dynamic_output_shape_ops = True"),
            edit("torch.where", "x[x > 0]", "torch.where(x > 0, x, 0)"),
        ),
    ),
    "equal": Case(
        "data_operator",
        step("if torch.equal(x, x * 1): x = -x  # here"),
        "torch.equal",
        (edit("(a == b).all()", "if torch.equal(x, x * 1): x = -x", "x = torch.where((x == x * 1).all(), -x, x)"),),
    ),
    "print": Case(
        "print",
        step("print('sum', x.sum())  # here"),
        "calls print",
        (setting(CONFIG + "reorderable_logging_functions.add(print)"), under_is_compiling("print('sum', x.sum())")),
    ),
    "logger": Case(
        "logging",
        step("log.debug('a')  # here", "import logging\nlog = logging.getLogger('advice')"),
        "Logger.debug",
        (
            edit(
                CONFIG + "ignore_logging_functions.add(logging.Logger.debug)",
                *("\nlog =", f"\n{CONFIG}ignore_logging_functions.add(logging.Logger.debug)\nlog ="),
            ),
            moved_out("Move the call out", "log.debug('a')"),
        ),
    ),
    "logging's own function": Case(
        "logging",
        step("logging.debug('a')  # here", "import logging"),
        "logging.debug",
        (
            edit(
                CONFIG + "ignore_logging_functions.add(logging.debug)",
                *("import logging", f"import logging\n{CONFIG}ignore_logging_functions.add(logging.debug)"),
            ),
        ),
    ),
    "warning": Case(
        "warning",
        step("warnings.warn('old', PendingDeprecationWarning)  # here", "import warnings"),
        "warnings.warn",
        (
            edit(
                CONFIG + "ignore_logging_functions.add(warnings.warn)",
                *("import warnings", f"import warnings\n{CONFIG}ignore_logging_functions.add(warnings.warn)"),
            ),
        ),
    ),
    "time": Case(
        "time", step("time.time()  # here", "import time"), "time.time", (moved_out("outside", "time.time()"),)
    ),
    "random": Case(
        "random",
        step("x = x * random.gauss(0, 1)  # here", "import random"),
        "Random.gauss",
        (edit("torch.rand", "random.gauss(0, 1)", "torch.randn(())", alike=False),),
    ),
    "numpy": Case(
        "numpy",
        step("x = torch.from_numpy(np.interp(x.numpy(), [0, 1], [0, 1]))  # here", "import numpy as np"),
        r"NumPy.*interp",
        (edit("torch's own", "torch.from_numpy(np.interp(x.numpy(), [0, 1], [0, 1]))", "x.clamp(0, 1).double()"),),
    ),
    "extension": Case(
        "extension",
        step("zlib.crc32(b'a')  # here", "import zlib"),
        "zlib.crc32",
        (moved_out("outside", "zlib.crc32(b'a')"),),
    ),
    "extension on tensors": Case(
        "extension",
        step("x = x + zlib.crc32(x.numpy())  # here", "import zlib"),
        "zlib.crc32",
        (
            edit(
                "torch.library.custom_op",
                *("x + zlib.crc32(x.numpy())", "summed(x)", "import zlib"),
                "import zlib\n@torch.library.custom_op('advice::summed', mutates_args=())\n"
                "def summed(x: torch.Tensor) -> torch.Tensor: return x + zlib.crc32(x.numpy())\n"
                "summed.register_fake(torch.empty_like)",
            ),
        ),
    ),
    "skipped function": Case(
        "skipped_function",
        step("filecmp.clear_cache()  # here", "import filecmp\ntorch._dynamo.trace_rules.add('filecmp')"),
        "clear_cache, which is on PyTorch's list",
        (moved_out("outside", "filecmp.clear_cache()"),),
    ),
    "checkpoint": Case(
        "control_flow",
        step(
            "x = checkpoint(body, layer(x), use_reentrant=False)  # here",
            f"from torch.utils.checkpoint import checkpoint\n{LINEAR}\nlayer.rows = 0\n"
            "def body(x):\n    layer.rows = len(x)  # here\n    return x.sin()",
            decorator="whole",
        ),
        "changes rows",
        (
            setting(CONFIG + "skip_fwd_side_effects_in_bwd_under_checkpoint = True"),
            edit("pure", "layer.rows = len(x)", "pass"),
        ),
    ),
    "late hook": Case(
        "late_hook",
        step(
            "x = layer(x)  # here",
            LINEAR,
            "step(torch.ones(4))\nlayer.register_forward_hook(lambda *_: None)  # here\nstep(torch.ones(4))",
        ),
        "does not call the hook",
        (
            edit(
                "before the first call",
                "\nstep(torch.ones(4))\nlayer",
                "\nlayer",
                "None)",
                "None)\nstep(torch.ones(4))",
            ),
        ),
    ),
    "seed": Case(
        "seed",
        step("torch.manual_seed(0)  # here"),
        "with manual_seed",
        (moved_out("outside", "torch.manual_seed(0)"),),
        never="_disable_dynamo",
    ),
    "backward": Case(
        "backward",
        step("x = layer(x).sum()\nx.backward()  # here", LINEAR),
        r"backward\(\)",
        (edit("outside", "x.backward()", "pass", "ones(4))", "ones(4)).backward()", alike=False),),
    ),
    "autograd.grad": Case(
        "autograd_grad",
        step("(x,) = torch.autograd.grad(layer(x).sum(), layer.bias)  # here", LINEAR),
        "torch.autograd.grad",
        (
            setting(CONFIG + "trace_autograd_ops = True"),
            edit(
                "torch.func.grad",
                "(x,) = torch.autograd.grad(layer(x).sum(), layer.bias)",
                "x = torch.func.grad(lambda bias: (layer.weight @ x + bias).sum())(layer.bias).detach()",
            ),
        ),
    ),
    "module hook": Case(
        "module_hook",
        step("x = layer(x)  # here", LINEAR + "\nlayer.register_full_backward_hook(print)  # here", decorator="whole"),
        "backward hook",
        (edit("parameter.register_hook", "layer.register_full_backward_hook", "layer.weight.register_hook"),),
    ),
    "tensor hook": Case(
        "tensor_hook",
        step("x = layer(x)\nx.register_hook(lambda grad: seen.append(grad))  # here", LINEAR + "\nseen = []"),
        "gradient of a tensor",
        (
            edit(
                "outside",
                *("x.register_hook(lambda grad: seen.append(grad))", "pass"),
                *("\nstep(torch.ones(4))", "\ny = step(torch.ones(4))\ny.register_hook(seen.append)\ny.clone()"),
            ),
        ),
    ),
    "optimizer": Case("optimizer", step("optimizer.step()  # here\noptimizer.zero_grad()", TRAINED), "on purpose"),
    "optimizer in a whole graph": Case(
        "optimizer",
        step("optimizer.step()  # here", TRAINED, decorator="whole"),
        "on purpose.*must be whole",
        (edit("without fullgraph", "optimizer.step()", "pass", "\nstep(", "\ncompiled(optimizer.step)()\nstep("),),
    ),
    "scheduler": Case(
        "scheduler",
        step(
            "plan.step()  # here", TRAINED + "\nplan = torch.optim.lr_scheduler.StepLR(optimizer, 1)\noptimizer.step()"
        ),
        "scheduler",
        (moved_out("outside", "plan.step()"),),
    ),
    "rnn": Case(
        "rnn",
        step("x = lstm(x[None])[0]  # here", "lstm = torch.nn.LSTM(4, 4)"),
        "LSTM",
        (
            setting(CONFIG + "allow_rnn = True"),
            edit(
                "separately",
                "x = lstm(x[None])[0]",
                "pass",
                "\nstep(torch.ones(4))",
                "\nlstm(step(torch.ones(1, 4)))",
                alike=False,
            ),
        ),
    ),
    "sparse": Case(
        "sparse",
        step("x = edges @ x  # here", "edges = torch.eye(4).to_sparse()"),
        "sparse tensor",
        (
            edit("dense", "to_sparse()", "to_sparse().to_dense()"),
            edit(
                "torch.compiler.disable",
                *("edges @ x", "spread(x)", "edges =", "spread = torch.compiler.disable(lambda x: edges @ x)\nedges ="),
            ),
        ),
    ),
    "module made inside": Case(
        "new_parameter",
        step("x = torch.nn.Linear(4, 4)(x)  # here"),
        "nn.Parameter",
        (edit("once, outside", "torch.nn.Linear(4, 4)(x)", "layer(x)", "@compiled", LINEAR + "\n@compiled"),),
    ),
    "leaf made inside": Case(
        "new_leaf",
        step("x = x + torch.ones(4, requires_grad=True)  # here"),
        "require a gradient",
        (
            edit(
                "outside",
                *("torch.ones(4, requires_grad=True)", "leaf"),
                *("@compiled", "leaf = torch.full((4,), 1.0, requires_grad=True)\n@compiled"),
            ),
        ),
    ),
    "lock": Case(
        "context_manager",
        step("with lock: x = x + 1  # here", "import threading\nlock = threading.Lock()"),
        r"context manager.*\(lock\)",
        (edit("around the call", "with lock: x", "x", "\nstep(", "\nwith lock: step("),),
    ),
    "cond": Case(
        "control_flow",
        step("x = torch.cond(x.sum() > 0, lambda x: x.add_(1), lambda x: x + 1, (x,))  # here"),
        "mutation",
        (edit("must not change its inputs", "add_", "add"),),
    ),
    "forbidden": Case(
        "forbidden",
        step("x = same(x)  # here", "def same(x): return x\ntorch._dynamo.forbid_in_graph(same)  # here"),
        "same, which is marked forbid_in_graph",
        (edit("Remove the forbid_in_graph", "torch._dynamo.forbid_in_graph(same)", ""),),
        never="a fault",
    ),
    "no fake kernel": Case(
        "missing_fake",
        step("x = twice(x)  # here", OPERATOR),
        "no fake kernel",
        (edit("register_fake", "@compiled", "torch.library.register_fake(twice, torch.empty_like)\n@compiled"),),
    ),
    "disabled": Case(
        "disabled", step("x = same(x)  # here", "same = torch.compiler.disable(lambda x: x)  # here"), "That is meant"
    ),
    "disabled in a loop": Case(
        "disabled",
        step("for _ in range(2): x = same(x)  # here", "same = torch.compiler.disable(lambda x: x)  # here"),
        "leaves step uncompiled",
        (
            edit("Remove the disable", "torch.compiler.disable", ""),
            edit("move it out of the loop", "for _ in range(2): x = same(x)", "x = same(x)"),
        ),
    ),
    "explicit": Case(
        "explicit_break",
        step("torch._dynamo.graph_break()  # here"),
        "graph_break",
        (edit("Remove", "torch._dynamo.graph_break()", "pass"),),
    ),
    "anything else": Case(
        "unsupported",
        step("torch.add(x, x, out=out)  # here", "out = torch.empty(0)"),
        "torch.add that cannot be traced: Shape mismatch with out=",
        (
            edit(
                "torch.compiler.disable",
                *("torch.add(x, x, out=out)", "add(x)", "out = "),
                "add = torch.compiler.disable(lambda x: torch.add(x, x, out=out))\nout = ",
            ),
        ),
    ),
    "shuffle": Case(
        "frozen",
        step("order = [0, 1, 2, 3]\nrandom.shuffle(order)  # here\nx = x[order]", "import random"),
        "shuffle.*frozen",
        (
            edit(
                "pass its result in",
                *("order = [0, 1, 2, 3]\n    random.shuffle(order)", "pass", "step(x)", "step(x, order)"),
                *("ones(4))", "ones(4), torch.randperm(4))"),
                alike=False,
            ),
        ),
    ),
    "environment": Case(
        "frozen",
        step("x = x * int(os.getenv('GAIN', '1'))  # here", "import os"),
        "getenv.*frozen",
        (
            edit(
                "outside",
                "int(os.getenv('GAIN', '1'))",
                "gain",
                "import os",
                "import os\ngain = int(os.getenv('GAIN', '1'))",
            ),
        ),
    ),
    "lru_cache": Case(
        "cached",
        step("x = x * gain()  # here", "@functools.lru_cache\ndef gain(): return 2"),
        "lru_cache",
        (edit("outside", "x * gain()", "x * known", "@compiled", "known = gain()\n@compiled"),),
    ),
    "generator": Case(
        "generator",
        step("return counting(x)  # here", "def counting(x):\n    yield x"),
        "generator escapes",
        (edit("outside", "return counting(x)", "pass", "\nstep(torch.ones(4))", "\ncounting(step(torch.ones(4)))"),),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_first_finding_names_the_break_and_its_advice_works(record, name):
    check(record, CASES[name])
