"""What the checks' programs import. On a GPU each function leaves PyTorch as it is. On a CPU it stands in for one."""

import _thread
import collections
import contextlib
import functools
import inspect
import itertools
import os
import queue
import sys
import traceback
import weakref
from unittest import mock

import torch
import torch._inductor.config

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
torch._inductor.config.compile_threads = 1


def _use_triton():
    import triton
    from torch._dynamo.device_interface import CpuInterface
    from triton.backends.compiler import GPUTarget

    target = GPUTarget("cuda", 90, 32)
    triton.runtime.driver.set_active(mock.Mock(["get_current_target"], get_current_target=lambda: target))
    torch.utils._triton.has_triton = lambda *given, **named: True
    CpuInterface.raise_if_triton_unavailable = staticmethod(lambda device=None: None)
    torch._inductor.config.cpu_backend = "triton"
    return target


def triton_kernels():
    """Inductor writes Triton kernels, and Triton's interpreter runs them."""
    if ON_GPU:
        return
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import JITFunction

    # Triton's own functions were defined before it was told to interpret.
    JITFunction.__call__ = lambda self, *given, **named: InterpretedFunction(self.fn)(*given, **named)
    _use_triton()


def triton_compiler(workers=1):
    """Triton's real compiler is given the kernels. It needs no GPU to refuse one."""
    if ON_GPU:
        torch._inductor.config.compile_threads = workers
        if workers > 1:
            from torch._inductor.async_compile import AsyncCompile

            AsyncCompile.wait_pool_ready()
        return
    from torch._inductor.compile_worker.subproc_pool import SubprocException
    from torch._inductor.runtime import triton_helpers, triton_heuristics

    target = _use_triton()
    triton_heuristics.GPUTarget, triton_helpers.set_driver_to_cpu = lambda *given: target, lambda: None
    precompile = triton_heuristics.CachingAutotuner.precompile

    def as_a_worker_does(*given, **named):
        try:
            return precompile(*given, **named)
        except Exception:
            details = traceback.format_exc()
        raise SubprocException(details)

    if workers > 1:
        as_a_worker_does.__code__ = as_a_worker_does.__code__.replace(co_filename=triton_heuristics.__file__)
        triton_heuristics.CachingAutotuner.precompile = as_a_worker_does


def device_asserts():
    """Each kernel that checks an index fails that check. As on a GPU, the error comes with the next launch."""
    if ON_GPU:
        return
    triton_kernels()
    from torch._inductor.runtime import triton_heuristics

    failed = []

    def run(self, *given, **named):
        is_late = bool(failed)
        failed.extend(["assert"] * ("device_assert" in inspect.getsource(self.fn.fn)))
        if is_late or (failed and os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"):
            raise RuntimeError("CUDA driver error: device-side assert triggered")

    run.__code__ = run.__code__.replace(co_filename=triton_heuristics.__file__)
    triton_heuristics.CachingAutotuner.run = run


def device_thread():
    """Each backward runs on another thread, with no Python frame under it."""
    if ON_GPU:
        return
    engine = torch.autograd.Variable._execution_engine

    class Device:
        def __getattr__(self, name):
            return getattr(engine, name)

        def run_backward(self, *given, **named):
            if torch.compiler.is_compiling() or torch._guards.TracingContext.try_get():
                return engine.run_backward(*given, **named)
            ended = queue.SimpleQueue()
            sys.unraisablehook = lambda raised: ended.put(raised.exc_value)
            work = itertools.starmap(functools.partial(engine.run_backward, *given, **named), [()])
            _thread.start_new_thread(list, (map(ended.put, work),))
            if isinstance(result := ended.get(), BaseException):
                raise result
            return result

    torch.autograd.Variable._execution_engine = Device()


def cuda_graphs(on_cpu=()):
    """The options that ask torch.compile for CUDA graphs.

    On a CPU, PyTorch's real manager decides when to warm up, record, replay and skip. Its nodes only run the graph.
    `on_cpu` names the functions whose graphs are to be skipped for having an operation on the CPU.
    """
    if ON_GPU:
        return {"mode": "reduce-overhead"}
    from torch._dynamo.backends import cudagraphs as backend
    from torch._inductor import cudagraph_trees as trees

    class Node:
        def start(self, function, parent, stack_traces):
            self.wrapped_function, self.above, self.stack_traces = function, parent, stack_traces
            self.children, self.tensor_weakrefs = collections.defaultdict(list), []

        def run(self, inputs):
            results = self.wrapped_function.model(inputs)
            self.tensor_weakrefs = [weakref.ref(each) if torch.is_tensor(each) else None for each in results]
            return results

        def all_outputs_are_dead(self):
            return not any(each and each() is not None for each in self.tensor_weakrefs)

        run_first_inputs = run
        parent = property(lambda self: self.above, lambda self, parent: None)
        path_user_visible_storage_groups = outputs_weakrefs = path_weakrefs = ()
        expected_dead_indices_before_graph, cudagraph_managed_idxs = [], []
        rerecord_if_static_inputs_change = True
        path_live_weakrefs = mismatched_cudagraph_managed_idxs = lambda self, *given: []
        _is_cuda_graph_recorded_tensor = remove_node_cached_tensors = lambda self, *given: False

    class Warmup(Node, trees.CUDAWarmupNode):
        def __init__(self, function, parent, pool, graph, device, stack_traces, stream, is_warm, number):
            self.start(function, parent, stack_traces)
            self.id = number

    class Recorded(Node, trees.CUDAGraphNode):
        def __init__(self, function, number, parent, inputs, pool, device, stack_traces, *rest):
            self.start(function, parent, stack_traces)
            self.id, self.tensor_static_input_idxs = number, list(function.static_input_idxs)
            self.held = [inputs[index] for index in self.tensor_static_input_idxs]  # so that no address is used again
            self.static_input_data_ptrs = [
                each.data_ptr() if index in self.tensor_static_input_idxs else None for index, each in enumerate(inputs)
            ]

    def static_inputs():
        return torch._guards.TracingContext.get().fw_metadata.static_input_indices

    def skip_reason(module, fixed, check=backend.check_for_skip):
        stacks = "".join(node.stack_trace or "" for node in module.graph.nodes)
        return check(module, fixed) if any(f"in {name}\n" in stacks for name in on_cpu) else None

    trees.CUDAWarmupNode, trees.CUDAGraphNode = Warmup, Recorded
    trees.tree_backend = mock.MagicMock(get_device_type=lambda: "cpu")
    trees.CUDAGraphTreeManager.apply_checkpoint_execution_state_in_allocator = lambda self: None
    torch.accelerator.device_index = lambda index: contextlib.nullcontext()
    torch.accelerator.synchronize, torch.accelerator.current_stream = lambda: None, lambda: None
    backend.check_for_skip, backend.get_device_index = skip_reason, lambda module: 0
    real = trees.cudagraphify_impl

    def as_inductor_calls_it(model, inputs, static, **named):
        """Inductor gives the first call's real inputs, whose integers are the sizes that each get a recording."""
        inputs = [0 if isinstance(each, torch.SymInt) else each for each in inputs]
        named["compile_id"] = torch._guards.CompileContext.current_compile_id()
        return real(model, inputs, static_inputs(), **named)

    trees.cudagraphify_impl = as_inductor_calls_it
    return {"backend": "cudagraphs"}


def short_of_memory(size):
    """Leaves room for about that many more bytes."""
    if ON_GPU:
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / total)
        return
    import resource

    with open("/proc/self/status") as status:
        used = int(next(each for each in status if each.startswith("VmData")).split()[1]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (used + size, -1))


def one_rank():
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    store = f"file://{os.path.abspath('store')}{os.getpid()}"
    torch.distributed.init_process_group("nccl" if ON_GPU else "gloo", init_method=store, rank=0, world_size=1)
