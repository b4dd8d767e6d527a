"""Small programs for comparing the engines. Each defines `f`, which is compiled and called on a 4 by 8 tensor."""

import textwrap

PRELUDE = """import collections, contextlib, copy, dataclasses, enum, functools, inspect, itertools, json, logging
import math, operator, os, random, re, sys, time, typing, warnings
import numpy as np, torch, torch.nn as nn, torch.nn.functional as F
torch.manual_seed(0)
random.seed(0)
"""

CALL = "torch.compile(f, backend='eager')(torch.rand(4, 8))\n"

PROGRAMS = {
    # Ordinary models and functions.
    "perceptron": "f = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Dropout(0.1), nn.Linear(16, 2))",
    "attention": """
        class Attention(nn.Module):
            def __init__(self):
                super().__init__()
                self.qkv, self.norm = nn.Linear(8, 24), nn.LayerNorm(8)
            def forward(self, x):
                q, k, v = self.qkv(self.norm(x)).chunk(3, dim=-1)
                scores = q @ k.transpose(-1, -2) / math.sqrt(q.size(-1))
                mask = torch.ones(len(x), len(x), dtype=torch.bool).tril()
                return x + scores.masked_fill(~mask, float("-inf")).softmax(-1) @ v
        f = Attention()
    """,
    "convolution": """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.blocks = nn.ModuleList([nn.Conv2d(1, 1, 3, padding=1), nn.BatchNorm2d(1)])
            def forward(self, x):
                x = x[None, None]
                for index, block in enumerate(self.blocks):
                    x = F.relu(block(x)) + (x if index else 0)
                return F.adaptive_avg_pool2d(x, 1).flatten(1)
        f = Net()
    """,
    "encoder_layer": """
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        def f(x):
            return layer(x.unsqueeze(0)).mean(1)
    """,
    "module_hooks": """
        f = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
        f[0].register_forward_hook(lambda module, inputs, output: output * 2)
        f[1].register_forward_pre_hook(lambda module, inputs: inputs[0] + 1)
    """,
    "state_on_self": """
        class Average(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("mean", torch.zeros(8))
                self.calls, self.last = 0, None
            def forward(self, x):
                self.calls += 1
                self.mean.lerp_(x.mean(0), 0.1)
                self.last = x - self.mean
                return self.last
        f = Average()
    """,
    "comprehensions": """
        def f(x):
            parts = {name: x * scale for name, scale in zip("abc", (1, 2, 3)) if scale != 2}
            return torch.stack([parts[name] for name in sorted(parts, reverse=True)]).sum(0)
    """,
    "closures": """
        def f(x):
            total = 0
            def add(y, *, weight=1):
                nonlocal total
                total = total + y * weight
            add(x)
            add(x, weight=3)
            return total
    """,
    "generator": """
        def powers(x, count):
            for power in range(count):
                yield x ** power
        def f(x):
            return sum(powers(x, 3))
    """,
    "context_manager": """
        @contextlib.contextmanager
        def scaled(box):
            box["scale"] *= 2
            try:
                yield
            finally:
                box["scale"] //= 2
        def f(x):
            box = {"scale": 1}
            with scaled(box):
                x = x * box["scale"]
            return x + box["scale"]
    """,
    "dataclass": """
        @dataclasses.dataclass
        class Output:
            hidden: torch.Tensor
            loss: typing.Optional[torch.Tensor] = None
        def f(x):
            out = Output(x.relu())
            out.loss = out.hidden.mean()
            return out
    """,
    "named_tuple_and_enum": """
        Pair = collections.namedtuple("Pair", "low high")
        class Mode(enum.Enum):
            SUM = 1
            MEAN = 2
        def f(x, mode=Mode.MEAN):
            pair = Pair(*x.aminmax(dim=0))
            return pair.low + pair.high if mode is Mode.SUM else (pair.low + pair.high) / 2
    """,
    "caught_exception": """
        def f(x):
            try:
                scale = {"a": 1}["b"]
            except KeyError:
                scale = 2
            return x * scale
    """,
    "partial_and_reduce": """
        def f(x):
            steps = [functools.partial(torch.clamp, min=0.1), torch.log, operator.neg]
            return functools.reduce(lambda value, step: step(value), steps, x)
    """,
    "itertools": """
        def f(x):
            for row, column in itertools.product(range(2), itertools.chain([1], [3])):
                x = x + x[row, column]
            return x
    """,
    "match": """
        def f(x):
            match x.shape[0], "mean":
                case (1, _):
                    return x
                case (rows, "mean"):
                    return x.sum(0) / rows
    """,
    "formatted_names": """
        weights = {"w0": 2.0, "w1": 3.0}
        def f(x):
            for index in range(2):
                x = x * weights[f"w{index}"] + len("layer.{}".format(index).split("."))
            return x
    """,
    "grad_modes": """
        def f(x):
            with torch.no_grad():
                target = x.flip(0)
            with torch.autocast("cpu", dtype=torch.bfloat16):
                return x @ target.T
    """,
    "autograd_function": """
        class Round(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                return x.round()
            @staticmethod
            def backward(context, gradient):
                return gradient
        weight = torch.rand(8, requires_grad=True)
        def f(x):
            return Round.apply(x * weight)
    """,
    "checkpoint": """
        from torch.utils.checkpoint import checkpoint
        layer = nn.Linear(8, 8)
        def f(x):
            return checkpoint(lambda y: layer(y).relu(), x, use_reentrant=False)
    """,
    "cond": """
        def f(x):
            return torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), (x,))
    """,
    "vmap": """
        def f(x):
            return torch.vmap(lambda row: row.dot(row))(x)
    """,
    "numpy_on_numbers": """
        def f(x):
            return x * np.sqrt(x.shape[1]) + np.pi
    """,
    "numpy_on_arrays": """
        def f(x):
            return torch.from_numpy(np.tanh(x.numpy()) + 1)
    """,
    "assertion_on_shape": """
        def f(x):
            assert x.dim() == 2 and x.shape[-1] % 4 == 0, f"bad shape {x.shape}"
            return x.view(-1, 4)
    """,
    "assertion_on_value": """
        def f(x):
            assert (x >= 0).all(), "negative"
            return x.sqrt()
    """,
    "distribution": """
        def f(x):
            normal = torch.distributions.Normal(x, 1.0, validate_args=False)
            return normal.log_prob(normal.rsample())
    """,
    "global_list": """
        seen = []
        def f(x):
            seen.append(x.detach())
            return x + len(seen)
    """,
    "properties_and_super": """
        class Base:
            def scale(self, x):
                return x * self.gain
            @property
            def gain(self):
                return 2
        class Child(Base):
            def scale(self, x):
                return super().scale(x) + getattr(self, "bias", 1)
        f = Child().scale
    """,
    "recursion": """
        def f(x, depth=3):
            return x if depth == 0 else f(x.sin(), depth - 1) + 1
    """,
    "allowed_in_graph": """
        @torch.compiler.allow_in_graph
        def opaque(x):
            return x.sin() + 1
        def f(x):
            return opaque(x) * 2
    """,
    "guarded_by_is_compiling": """
        def f(x):
            if not torch.compiler.is_compiling():
                print(x.max().item())
            return x + 1
    """,
    "cached_function": """
        @functools.lru_cache
        def width(size):
            return size * 2
        def f(x):
            return x * width(3)
    """,
    "signature_bind": """
        def scale(x, gain=2): return x * gain
        def f(x):
            bound = inspect.signature(scale).bind(x)
            bound.apply_defaults()
            return scale(*bound.args)
    """,
    # Input and output, clocks and chance.
    "print": """
        def f(x):
            x = x + 1
            print("step", x.shape)
            return x * 2
    """,
    "logger": """
        log = logging.getLogger("train")
        def f(x):
            x = x + 1
            log.info("shape %s", x.shape)
            return x * 2
    """,
    "warning": """
        def f(x):
            x = x + 1
            warnings.warn("old option")
            return x * 2
    """,
    "file": """
        def f(x):
            x = x + 1
            sink = open(os.devnull, "w")
            sink.write("step")
            return x * 2
    """,
    "standard_error": """
        def f(x):
            x = x + 1
            sys.stderr.write("")
            return x * 2
    """,
    "clock": """
        def f(x):
            x = x + 1
            start = time.perf_counter()
            return x * 2, start
    """,
    "sleep": """
        def f(x):
            x = x + 1
            time.sleep(0)
            return x * 2
    """,
    "random_number": """
        def f(x):
            return x * random.random()
    """,
    "random_branch": """
        def f(x):
            x = x + 1
            if random.random() < 0.5:
                x = x.flip(0)
            return x * 2
    """,
    "numpy_random": """
        def f(x):
            return x + torch.from_numpy(np.random.rand(8))
    """,
    "seed": """
        def f(x):
            x = x + 1
            torch.manual_seed(1)
            return x + torch.rand_like(x)
    """,
    "environment": """
        def f(x):
            return x * 2 if os.environ.get("DOUBLE") else x + 1
    """,
    "process_id": """
        def f(x):
            x = x + 1
            return x * (os.getpid() > 0)
    """,
    "c_extension": """
        import zlib
        def f(x):
            x = x + 1
            return x * (zlib.crc32(b"name") % 7)
    """,
    # Python that needs a tensor's value.
    "branch": """
        def f(x):
            x = x - 0.5
            if x.sum() > 0:
                return x.sin()
            return x.cos()
    """,
    "branch_on_nan": """
        def f(x):
            y = x.log()
            if torch.isnan(y).any():
                y = torch.nan_to_num(y)
            return y + 1
    """,
    "while_on_value": """
        def f(x):
            while x.norm() > 1:
                x = x / 2
            return x
    """,
    "item": """
        def f(x):
            peak = x.max().item()
            return x / peak
    """,
    "item_branch": """
        def f(x):
            peak = x.max().item()
            if peak > 0.5:
                x = x / 2
            return x + 1
    """,
    "float_of_tensor": """
        losses = []
        def f(x):
            loss = x.square().mean()
            losses.append(float(loss))
            return loss * 2
    """,
    "tolist": """
        def f(x):
            sizes = (x[:2, 0] * 0 + 2).long().tolist()
            return x.split(sizes)[0] + 1
    """,
    "nonzero": """
        def f(x):
            rows = (x > 0.5).nonzero()
            return rows.float().mean()
    """,
    "boolean_mask": """
        def f(x):
            return x[x > 0.5].sum()
    """,
    "unique": """
        def f(x):
            return torch.unique((x * 3).long()).sum()
    """,
    "range_of_tensor": """
        def f(x):
            count = (x[0, 0] * 0 + 2).long()
            steps = range(count)
            return x * len(steps)
    """,
    "slice_by_tensor": """
        def f(x):
            length = (x[:, 0] >= 0).sum()
            return x[:length] + 1
    """,
    "allclose": """
        def f(x):
            y = x + 1
            same = torch.allclose(x, y)
            return y * same
    """,
    "builtin_max": """
        def f(x):
            return max(x.sum(), x.prod()) + 1
    """,
    "formatted_value": """
        def f(x):
            loss = x.mean()
            label = f"{loss:.3f}"
            return loss + 1, label
    """,
    # Marks and rules.
    "graph_break": """
        def f(x):
            x = x + 1
            torch._dynamo.graph_break()
            return x * 2
    """,
    "disabled": """
        @torch.compiler.disable
        def report(x):
            return x.sum().item()
        def f(x):
            x = x + 1
            report(x)
            return x * 2
    """,
    "deepcopy_of_module": """
        layer = nn.Linear(8, 8)
        def f(x):
            x = x + 1
            twin = copy.deepcopy(layer)
            return twin(x)
    """,
    "shallow_copy": """
        options = {"gain": 2}
        def f(x):
            return x * copy.copy(options)["gain"]
    """,
    "json": """
        def f(x):
            x = x + 1
            options = json.loads('{"gain": 2}')
            return x * options["gain"]
    """,
    "regular_expression": """
        def f(x):
            x = x + 1
            return x * len(re.sub("[0-9]", "", "layer12"))
    """,
    "stack_inspection": """
        def f(x):
            x = x + 1
            name = sys._getframe().f_code.co_name
            return x * len(name)
    """,
    "recurrent_layer": """
        layer = nn.LSTM(8, 8)
        def f(x):
            out, _ = layer(x + 1)
            return out * 2
    """,
    "backward": """
        layer = nn.Linear(8, 1)
        def f(x):
            loss = layer(x).mean()
            loss.backward()
            return loss.detach() + 1
    """,
    "parameter_made_inside": """
        def f(x):
            x = x + 1
            weight = nn.Parameter(torch.ones(8))
            return x * weight
    """,
    "class_made_inside": """
        def f(x):
            class Options:
                gain = 2
            return x * Options.gain
    """,
    "sparse": """
        def f(x):
            y = (x + 1).to_sparse()
            return y.to_dense() * 2
    """,
    # Where the break sits.
    "in_a_callee": """
        def inner(x):
            print("inner")
            return x * 2
        def f(x):
            return inner(x + 1) + 1
    """,
    "in_a_loop": """
        def f(x):
            for step in range(3):
                x = x + 1
                print(step)
            return x
    """,
    "in_a_callee_in_a_loop": """
        def inner(x):
            x = x.sin()
            if x.sum() > 0:
                x = x * 2
            return x
        def f(x):
            for _ in range(2):
                x = inner(x + 1)
            return x
    """,
    "in_a_try": """
        def f(x):
            try:
                x = x + 1
                print("step")
            finally:
                x = x * 2
            return x
    """,
    "in_no_grad": """
        def f(x):
            with torch.no_grad():
                x = x + 1
                print("step")
                return x * 2
    """,
    "in_a_context_of_ones_own": """
        class Scope:
            def __enter__(self): return self
            def __exit__(self, *error): return False
        def f(x):
            with Scope():
                x = x + 1
                print("step")
                return x * 2
    """,
    "in_a_hook": """
        def report(module, inputs, output):
            print(output.shape)
        f = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
        f[0].register_forward_hook(report)
    """,
    "one_behind_another": """
        def f(x):
            x = x + 1
            print("start")
            if x.sum() > 0:
                x = x * 2
                time.sleep(0)
            torch._dynamo.graph_break()
            return x + 1
    """,
}


def source_of(name):
    return PRELUDE + textwrap.dedent(PROGRAMS[name]).strip() + "\n" + CALL
