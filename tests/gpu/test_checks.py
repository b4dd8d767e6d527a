"""The fifteen checks of `./dev gpu`. Without a GPU, each runs on what stand_ins.py puts in its place.

They need only PyTorch and pytest, so they use nothing of harness.py. Each program has a process of its own.
"""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
import unspool
import warm

ON_GPU = torch.cuda.is_available()
PRELUDE = f"""import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
import stand_ins, torch, unspool
from stand_ins import DEVICE, ON_GPU
def rand(*size, **named): return torch.randn(*size, device=DEVICE, **named)
"""
COMMAND = "import sys, unspool.__main__ as command; sys.executable = sys.argv.pop(1); sys.exit(command.main())"

pytestmark = pytest.mark.skipif(
    not ON_GPU and torch.__version__ < (2, 16), reason="the stand-ins are written for PyTorch 2.16"
)


class Program:
    def __init__(self, folder, text):
        self.folder, self.path = folder, folder / "program.py"
        self.path.write_text(PRELUDE + textwrap.dedent(text))

    def start(self, *words, fails=False):
        """Runs the program, under a command of unspool's if one is given."""
        python = sys.executable if ON_GPU else warm.python()  # a fork may not be able to use CUDA
        command = [sys.executable, "-c", COMMAND, python, *words] if words else [python]
        return self.finish([*command, self.path], fails)

    def finish(self, command, fails):
        caches = {
            "TORCHINDUCTOR_CACHE_DIR": str(self.folder / "cache"),
            "TRITON_CACHE_DIR": str(self.folder / "triton"),
        }
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | caches, capture_output=True, text=True, timeout=300
        )
        assert (done.returncode != 0) == fails, done.stdout[-3000:] + done.stderr.partition("nanobind: ")[0][-5000:]
        return done

    def open(self, name="run"):
        return unspool.open(self.folder / f"{name}.unspool")

    def findings(self, name="run"):
        return self.open(name).summary().findings

    def line(self, text):
        (number,) = (number for number, line in enumerate(self.path.read_text().split("\n"), 1) if text in line)
        return number

    def cites(self, finding, *texts):
        shown = {each.line for each in finding.evidence if each.file == str(self.path)}
        return {self.line(each) for each in texts} <= shown

    def lines_of(self, kernel):
        return {each.line for each in kernel.lines}


@pytest.fixture
def program(tmp_path):
    return lambda text: Program(tmp_path, text)


def told(finding):
    return " ".join([finding.summary, *finding.notes, finding.advice or ""])


def assert_no_alarm(recording):
    summary = recording.summary()
    counts = summary.verified
    assert counts["wrong"] == 0, [told(each) for each in summary.findings]
    assert counts["agreed"] + counts["explained"] + counts["partly_compared"] > 0, counts


def test_01_kernels_are_counted_and_have_their_lines_with_a_cold_and_a_warm_cache(program):
    run = program("""
        stand_ins.triton_kernels()
        def f(x, w):
            y = (x + 1) * x
            z = y @ w
            return z.relu().sum(1)
        for name in ("cold", "warm"):
            torch._dynamo.reset()
            with unspool.record(f"{name}.unspool", profile=True):
                fast = torch.compile(f)
                for _ in range(4):
                    x, w = rand(8, 8, requires_grad=True), rand(8, 8)
                    result = fast(x, w)
                    result.sum().backward()
            torch.testing.assert_close(result, f(x, w))
    """)
    run.start()
    pointwise, product, reduction = map(run.line, ("y = (x + 1)", "y @ w", "z.relu()"))
    for name, cache in (("cold", "miss"), ("warm", "hit")):
        cost = run.open(name).cost()
        (compile,) = cost.compiles
        assert compile.cache == cache
        assert [each.kind for each in compile.kernels] == ["fused", "library", "fused"] * 2
        assert all(each.name.startswith("triton_") for each in compile.kernels if each.kind == "fused")
        lines = [run.lines_of(each) for each in compile.kernels]
        assert lines == [{pointwise}, {product}, {reduction}, {reduction}, {product}, {pointwise}], name
        timed = {(each.backward, *run.lines_of(each)) for each in cost.kernel_times if each.seconds > 0}
        assert timed == {(half, line) for half in (False, True) for line in (pointwise, product, reduction)}
        assert {each.clock for each in cost.kernel_times} == {"device" if ON_GPU else "host"}


@pytest.mark.parametrize("workers", [1, 4])
def test_02_an_error_of_tritons_has_its_reason_and_its_line(program, workers):
    run = program(f"""
        import contextlib, triton, triton.language as tl
        from torch._inductor.codegen.triton import TritonKernelOverrides
        stand_ins.triton_compiler({workers})
        TritonKernelOverrides.relu = staticmethod(lambda x: f"triton_helpers.max2({{x}}, 5)")
        def f(x):
            y = torch.relu(x + 1)
            return y * 2
        @triton.jit
        def doubled(value):
            return tl.sum(value, 3) * 2
        @triton.jit
        def kernel(source, target, SIZE: tl.constexpr):
            index = tl.arange(0, SIZE)
            tl.store(target + index, doubled(tl.load(source + index)))
        def g(x):
            y = torch.empty_like(x)
            kernel[(1,)](x, y, 8)
            return y
        for function in (f, g):
            with unspool.record(f"{{function.__name__}}.unspool"), contextlib.suppress(Exception):
                torch.compile(function)(rand(8))
    """)
    run.start()
    (inductors,), (own,) = run.findings("f"), run.findings("g")
    assert inductors.topic == "backend" and "invalid axis 5" in inductors.summary
    assert inductors.line == run.line("torch.relu(x + 1)")
    assert own.topic == "own_kernel" and "your kernel kernel: ValueError: invalid axis 3" in own.summary
    assert own.line == run.line("tl.sum(value, 3)") and run.cites(own, "tl.store(", "kernel[(1,)]")
    assert "fault in PyTorch" not in told(own)
    with pytest.raises(unspool.Error, match="the Triton kernel kernel at program.py"):
        run.open("g").graphs[0].export()


def test_03_errors_in_a_backward_show_the_line_of_backward(program):
    run = program("""
        import contextlib
        from torch._dynamo.backends.common import aot_autograd
        from functorch.compile import nop
        def refuse(graph, inputs): raise RuntimeError("no backward today")
        late = torch.compile(lambda x: x.cos().exp(), backend=aot_autograd(fw_compiler=nop, bw_compiler=refuse))
        changed = torch.compile(lambda x: x.sin().exp(), backend="aot_eager")
        with unspool.record():
            y, z = late(rand(4, requires_grad=True)), changed(rand(4, requires_grad=True))
            z.add_(1)
            stand_ins.device_thread()
            with contextlib.suppress(RuntimeError): y.sum().backward()
            with contextlib.suppress(RuntimeError): z.sum().backward()
    """)
    run.start()
    in_place, compiling = run.findings()
    assert in_place.topic == "saved_inplace" and run.cites(in_place, "z.sum().backward()")
    assert "no backward today" in compiling.summary and run.cites(compiling, "y.sum().backward()")


@pytest.mark.parametrize("blocking", [False, True])
def test_04_an_index_out_of_range_is_the_programs_fault(program, blocking):
    run = program(f"""
        import os
        os.environ["CUDA_LAUNCH_BLOCKING"] = "{int(blocking)}"
        stand_ins.device_asserts()
        def f(table, ids, w):
            rows = torch.nn.functional.embedding(ids, table) * 2
            return (rows @ w).sin()
        print(torch.compile(f)(rand(8, 8), torch.tensor([1, 99], device=DEVICE), rand(8, 8)))
    """)
    run.start("record", fails=True)
    finding = run.findings()[0]
    assert finding.topic == "device_assert" and finding.line == run.line("embedding(")
    assert {each.file for each in finding.evidence} == {str(run.path)}
    assert "fault in PyTorch" not in told(finding) and ("CUDA_LAUNCH_BLOCKING=1" in finding.advice) != blocking


def test_05_a_skip_of_cuda_graphs_has_its_reason_and_its_line(program):
    run = program("""
        options = stand_ins.cuda_graphs(on_cpu=["mixes"])
        torch._dynamo.config.cudagraph_backend_support_input_mutation = True
        torch._dynamo.config.cudagraph_backend_keep_input_mutation = True
        def mixes(x, scale):
            return (scale + 1).to(x.device) * x
        def writes(x, total):
            total.add_(x)
            return x * 2
        def returns(x, total):
            return x * 2, total + x
        with unspool.record():
            for function, other in ((mixes, torch.ones(4)), (writes, rand(4)), (returns, rand(4))):
                for _ in range(3):
                    torch.compile(function, **options)(rand(4), other.clone())
    """)
    run.start()
    found = {each.function: each for each in run.findings()}
    assert set(found) == {"mixes", "writes"}
    assert {(each.topic, each.kind, each.cause) for each in found.values()} == {
        ("cuda_graph_skipped", "cost", "slow_run")
    }
    assert found["mixes"].line == run.line("(scale + 1)") and "on the GPU" in found["mixes"].advice
    assert found["writes"].line == run.line("total.add_") and "mutated inputs" in found["writes"].summary
    assert "Return the new value" in found["writes"].advice


def test_05_cuda_graphs_that_are_recorded_again_say_why(program):
    run = program("""
        options = stand_ins.cuda_graphs()
        def sized(x): return x.sin()
        def padded(x): return x.cos()
        class Model(torch.nn.Linear):
            def forward(self, x):
                return x * self.bias
        with unspool.record(), torch.no_grad():
            for size in range(2, 14):
                for _ in range(2):
                    torch.compile(sized, dynamic=True, **options)(rand(size))
                    torch.compile(padded, dynamic=True, **options)(rand(-(-size // 8) * 8))
        for name in ("replaced", "copied"):
            torch._dynamo.reset()
            model, kept = Model(4, 4).to(DEVICE), []
            with unspool.record(f"{name}.unspool"), torch.no_grad():
                fast = torch.compile(model, **options)
                for _ in range(8):
                    fast(rand(4))
                    kept.append(model.bias)
                    if name == "copied": model.bias.copy_(rand(4))
                    else: model.bias = torch.nn.Parameter(rand(4))
    """)
    run.start()
    (sizes,), (moved,) = run.findings(), run.findings("replaced")
    assert sizes.topic == moved.topic == "cuda_graph_recorded_again"
    assert "12 sizes: 2, 3, 4" in sizes.summary and "Pad" in sizes.advice and run.cites(sizes, "compile(sized")
    assert "at another address" in moved.summary and "copy_()" in moved.advice
    assert run.cites(moved, "x * self.bias", "fast(rand(4))")
    assert run.findings("copied") == [] and len(run.open("copied").cost().compiles[0].cuda_graph_recordings) == 1


def test_06_an_overwritten_output_is_a_finding_whose_advice_works(program):
    text = """
        def f(x):
            return x.sin() * 2
        fast = torch.compile(f, **stand_ins.cuda_graphs())
        x = rand(4)
        first = fast(x)
        second = fast(x + 1)
        torch.testing.assert_close(first + 0, f(x))
    """
    run = program(text)
    run.start("record", fails=True)
    (finding,) = run.findings()
    assert finding.topic == "overwritten_output" and run.cites(finding, "x.sin() * 2", "first + 0")
    assert "Keep a clone()" in finding.advice
    run = program(text.replace("fast(x)", "fast(x).clone()"))
    run.start("record")
    assert run.findings() == []


def test_07_verify_under_cuda_graphs_leaves_results_and_generators_alone(program):
    run = program("""
        import contextlib
        options = stand_ins.cuda_graphs()
        def outcome(trains, watching):
            torch._dynamo.reset()
            torch.manual_seed(0)
            model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(), torch.nn.Tanh()).to(DEVICE)
            seen = []
            with watching, torch.set_grad_enabled(trains):
                fast = torch.compile(model, **options)
                for _ in range(4):
                    model.zero_grad()
                    loss = fast(rand(4, 8)).sum()
                    if trains: loss.backward()
                    seen += [loss.detach().clone(), *(each.grad.clone() for each in model.parameters() if trains)]
            return seen, torch.get_rng_state(), rand(4)
        for trains in (False, True):
            plain = outcome(trains, contextlib.nullcontext())
            torch.testing.assert_close(outcome(trains, unspool.verify(f"{trains}.unspool")), plain, rtol=0, atol=0)
    """)
    run.start()
    assert_no_alarm(run.open("False"))
    assert_no_alarm(run.open("True"))


def test_08_a_kernel_that_writes_a_buffer_writes_it_once_and_hides_no_fault(program):
    run = program("""
        import ctypes, triton, triton.language as tl
        @triton.jit
        def add_one(target):
            tl.store(target, tl.load(target) + 1)
        @torch.library.custom_op("checks::count", mutates_args=["counter"])
        def count(counter: torch.Tensor) -> None:
            if ON_GPU: add_one[(1,)](counter)
            else: ctypes.c_float.from_address(counter.data_ptr()).value += 1
        def planted(graph, inputs):
            for node in graph.graph.nodes:
                if node.target == "sin": node.target = "cos"
            graph.recompile()
            return graph
        def f(x, counter):
            count(counter)
            return (x + counter).sin()
        for name, backend in (("right", "inductor" if ON_GPU else "aot_eager"), ("wrong", planted)):
            torch._dynamo.reset()
            counter = torch.zeros(1, device=DEVICE)
            with unspool.verify(f"{name}.unspool"):
                for _ in range(3): torch.compile(f, backend=backend)(rand(4), counter)
            assert counter.item() == 3, counter
    """)
    run.start()
    assert_no_alarm(run.open("right"))
    assert run.open("wrong").summary().verified["wrong"] > 0


def test_09_convolutions_and_products_give_no_alarm_with_or_without_tf32(program):
    run = program("""
        def f(image, filters, w):
            return torch.nn.functional.conv2d(image, filters).flatten(1) @ w
        tuned = {"mode": "max-autotune-no-cudagraphs"} if ON_GPU else {"backend": "aot_eager"}
        plain = {} if ON_GPU else tuned
        for name, tf32, options in (("off", False, plain), ("on", True, plain), ("tuned", True, tuned)):
            torch._dynamo.reset()
            torch.backends.cudnn.allow_tf32 = tf32
            torch.set_float32_matmul_precision("high" if tf32 else "highest")
            with unspool.verify(f"{name}.unspool"):
                torch.compile(f, **options)(rand(16, 16, 6, 6), rand(16, 16, 3, 3), rand(256, 32))
    """)
    run.start()
    for name in ("off", "on", "tuned"):
        assert_no_alarm(run.open(name))


def test_10_attention_scatters_and_a_fused_optimizer_give_no_alarm(program):
    run = program("""
        from torch.nn.attention.flex_attention import flex_attention
        options = {} if ON_GPU else {"backend": "aot_eager"}
        def flash(q): return torch.nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True)
        def flex(q): return flex_attention(q, q, q, score_mod=lambda score, b, h, i, j: score + (i - j) / 64)
        def scatter(x): return torch.zeros_like(x[:4]).index_add(0, torch.arange(64, device=DEVICE) % 4, x)
        for function, x in (
            (flash, rand(1, 2, 64, 32, dtype=torch.bfloat16, requires_grad=True)),
            (flex, rand(1, 1, 128, 16, requires_grad=ON_GPU)),  # the CPU has no backward for it
            (scatter, rand(64, 8, requires_grad=True)),
        ):
            with unspool.verify(f"{function.__name__}.unspool"):
                result = torch.compile(function, **options)(x)
                if x.requires_grad: result.sum().backward()
        weight = torch.nn.Parameter(rand(8))
        optimizer = torch.optim.AdamW([weight], fused=True)
        def step(gradient):
            weight.grad = gradient * 2
            optimizer.step()
            return weight * 2
        with unspool.verify("adamw.unspool"):
            for _ in range(2): torch.compile(step, **options)(rand(8))
    """)
    run.start()
    for name in ("flash", "flex", "scatter", "adamw"):
        assert_no_alarm(run.open(name))
    assert not any("ager is the closer" in told(each) for each in run.findings("flex"))


def test_11_an_injected_fault_is_located_and_its_repro_fails_alike(program):
    run = program("""
        stand_ins.triton_kernels()
        torch._inductor.config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"
        def f(x):
            y = x.sin() + 1
            z = torch.relu(y)
            return z * 2
        torch.compile(f)(rand(8))
    """)
    run.start("verify", "--keep-data", fails=True)
    finding = run.findings()[0]
    assert (finding.topic, finding.stage, finding.line) == ("wrong_result", "inductor", run.line("torch.relu(y)"))
    if ON_GPU:  # elsewhere the script would need the stand-ins
        assert run.open().repro(run.folder / "repro.py")
        run.finish([sys.executable, "repro.py"], fails=True)


def test_12_short_of_memory_verify_says_so_and_the_program_finishes(program):
    run = program("""
        size = 200 << 20
        fast = torch.compile(lambda x: x + 1, backend="eager", dynamic=True)
        fast(torch.ones(8, device=DEVICE))
        stand_ins.short_of_memory(size * 5 // 2)
        fast(torch.ones(size // 4, device=DEVICE))
        print("the program ended well")
    """)
    assert "the program ended well" in run.start("verify").stdout
    assert any(each.topic == "not_compared" and "memory" in told(each) for each in run.findings())


def test_13_a_profile_keeps_capture_and_autotuning_out_of_the_time_of_a_call(program):
    run = program("""
        options = stand_ins.cuda_graphs()
        def f(x, w): return (x @ w).relu().sum(1)
        fast = torch.compile(f, **({"mode": "max-autotune"} if ON_GPU else options))
        x, w = rand(64, 64), rand(64, 64)
        for _ in range(40):
            torch.testing.assert_close(fast(x, w), f(x, w), rtol=1e-2, atol=1e-2)
    """)
    run.start("record", "--profile", "--against-eager")
    (calls,) = run.open().cost().profile
    assert {why: each.calls for why, each in calls.set_aside.items()} == {"compiling": 1, "capture": 1}
    assert calls.calls == 40 and calls.timed_calls + calls.eager_calls == 38
    assert calls.compiled.clock == calls.eager.clock == ("device" if ON_GPU else "host")
    assert calls.speedup_range[0] <= calls.speedup <= calls.speedup_range[1]


def test_14_ddp_and_fsdp_keep_their_losses_and_get_advice_that_can_be_followed(program):
    run = program("""
        import contextlib
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard
        from torch.nn.parallel import DistributedDataParallel as DDP
        stand_ins.one_rank()
        options = {} if ON_GPU else {"backend": "aot_eager"}
        class Block(torch.nn.Linear):
            def forward(self, x): return super().forward(x).tanh()
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.blocks = torch.nn.ModuleList(Block(8, 8) for _ in range(2))
            def forward(self, x):
                for block in self.blocks:
                    x = block(x)
                return x.sum()
        def sharded(net):
            for each in (*net.blocks, net): fully_shard(each, mesh=init_device_mesh(DEVICE, (1,)))
            return net
        def by_block(net):
            for block in net.blocks: block.compile(**options)
            return net
        ways = {
            "ddp": lambda net: torch.compile(DDP(net), **options),
            "ddp_whole": lambda net: torch.compile(DDP(net), fullgraph=True, **options),
            "ddp_inside": lambda net: DDP(torch.compile(net, fullgraph=True, **options)),
            "fsdp": lambda net: torch.compile(sharded(net), **options),
            "fsdp_inside": lambda net: by_block(sharded(net)),
        }
        def losses(way):
            torch._dynamo.reset()
            torch.manual_seed(0)
            model = way(Net().to(DEVICE))
            optimizer, seen = torch.optim.SGD(model.parameters(), lr=0.1), []
            for _ in range(3):
                seen.append(model(rand(4, 8, requires_grad=True)))
                seen[-1].backward()
                optimizer.step()
            return seen
        plain = losses(lambda net: net)
        for name, way in ways.items():
            with unspool.record(f"{name}.unspool"), contextlib.suppress(torch._dynamo.exc.Unsupported):
                torch.testing.assert_close(losses(way), plain)
        torch.distributed.destroy_process_group()
    """)
    run.start()
    to_mend = lambda name: [told(each) for each in run.findings(name) if not each.expected]  # noqa: E731
    assert {each.topic for name in ("ddp", "ddp_whole", "fsdp") for each in run.findings(name)} == {"data_parallel"}
    assert "DistributedDataParallel(torch.compile(model))" in to_mend("ddp_whole")[0]
    assert "block.compile()" in to_mend("fsdp")[0]
    for name in ("ddp", "ddp_inside", "fsdp_inside"):
        assert to_mend(name) == [] and run.open(name).summary().graphs > 0


def test_15_ahead_of_time_compiles_give_the_same_results_when_recorded(program):
    run = program("""
        import torch._inductor
        stand_ins.triton_kernels()
        class Net(torch.nn.Module):
            def forward(self, x): return (x + 1).sin() * 2
        def f(x): return (x + 1).sin() * 2
        def standalone(graph, inputs):
            return torch._inductor.standalone_compile(graph, inputs, dynamic_shapes="from_tracing_context")
        x, results = rand(8), []
        with unspool.record():
            results.append(torch.compile(f, backend=standalone)(x))
            with torch._dynamo.config.patch(enable_aot_compile=True):
                results.append(torch.compile(f, fullgraph=True).aot_compile(((x,), {}))(x))
            if ON_GPU:  # its C++ cannot launch an interpreted kernel
                package = torch._inductor.aoti_compile_and_package(torch.export.export(Net(), (x,)))
                results.append(torch._inductor.aoti_load_package(package)(x))
        torch.testing.assert_close(results, [f(x)] * len(results))
    """)
    run.start()
    summary = run.open().summary()
    assert summary.graphs >= 2 and summary.fault is None
    assert [told(each) for each in summary.findings if each.kind == "error"] == []
