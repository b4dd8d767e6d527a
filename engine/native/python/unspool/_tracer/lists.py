"""The native engine's own rule lists. A module's name covers its submodules."""

#: Traced wherever they are called from, though their modules are skipped.
FUNCTION_INLINE = (
    "_frozen_importlib:ModuleSpec.has_location",
    "logging:Logger.getEffectiveLevel",
    "torch.cuda.memory:empty_cache",
    "torch:is_storage",
    "torch:is_tensor",
    "torch:typename",
    "torch._dynamo.eval_frame:OptimizedModule.__getattr__",
    "torch._dynamo.eval_frame:OptimizedModule.__setattr__",
    "torch._dynamo.mutation_guard:install_generation_tagging_init.<locals>.patched_init",
    "torch._dynamo.mutation_guard:install_generation_tagging_init.<locals>.patched_setstate",
)

#: The same, for what only some versions have.
FUNCTION_INLINE_IF_PRESENT = (
    "_py_warnings:deprecated.__call__.<locals>.__new__",
    "_py_warnings:deprecated.__call__.<locals>.wrapper",
    "torch._export.utils:_maybe_find_pre_dispatch_tf_mode_for_export",
    "warnings:deprecated.__call__.<locals>.__new__",
    "warnings:deprecated.__call__.<locals>.wrapper",
)

#: Traced even when they arrive as a new frame, from code that is skipped.
LEGACY_INLINE = (
    "torch.distributions",
    "torch.nn.modules.activation",
    "torch.nn.modules.container",
    "torch.nn.modules.transformer",
)

#: Traced when the call is being inlined.
MODULE_INLINE = (
    "_collections_abc",
    "_weakrefset",
    "abc",
    "argparse",
    "bisect",
    "collections",
    "contextlib",
    "copy",
    "copyreg",
    "dataclasses",
    "enum",
    "fractions",
    "functools",
    "heapq",
    "inspect",
    "keyword",
    "numbers",
    "operator",
    "os",
    "posixpath",
    "reprlib",
    "statistics",
    "string",
    "textwrap",
    "types",
    "typing",
    "weakref",
    "torch._VF",
    "torch.__future__",
    "torch._dynamo.external_utils",
    "torch._functorch.apis",
    "torch._functorch.functional_call",
    "torch._functorch.utils",
    "torch._functorch.vmap",
    "torch._jit_internal",
    "torch._lowrank",
    "torch._prims_common",
    "torch._tensor",
    "torch._torch_docs",
    "torch._utils",
    "torch._vendor.packaging",
    "torch.amp",
    "torch.ao.nn",
    "torch.ao.quantization",
    "torch.autograd.function",
    "torch.autograd.grad_mode",
    "torch.autograd.profiler",
    "torch.autograd.variable",
    "torch.backends",
    "torch.compiler",
    "torch.cpu",
    "torch.cuda.amp",
    "torch.distributed._functional_collectives",
    "torch.distributed.algorithms._checkpoint",
    "torch.functional",
    "torch.fx._symbolic_trace",
    "torch.jit",
    "torch.nn",
    "torch.onnx",
    "torch.overrides",
    "torch.signal",
    "torch.torch_version",
    "torch.utils._contextlib",
    "torch.utils._device",
    "torch.utils._foreach_utils",
    "torch.utils._python_dispatch",
    "torch.utils._pytree",
    "torch.utils.hooks",
)

#: The same, for what only some installations have.
MODULE_INLINE_IF_PRESENT = ("annotationlib", "torch._functorch.predispatch", "triton.tools.tensor_descriptor")

#: Skipped as the standard library and torch are. They do input and output, or compute outside PyTorch.
SKIPPED_PACKAGES = (
    "IPython",
    "PIL",
    "_pytest",
    "cv2",
    "h5py",
    "loguru",
    "matplotlib",
    "networkx",
    "numpy",
    "onnx",
    "onnxruntime",
    "pandas",
    "pytest",
    "requests",
    "rich",
    "scipy",
    "sklearn",
    "sympy",
    "tensorboard",
    "tensorflow",
    "tqdm",
    "triton",
    "wandb",
    "yaml",
)

#: Dynamo's rules skip these, and Dynamo then has code of its own for what models use of them.
#: Under `base="torch"` they are traced by our lists, so that a forecast has no false alarm there.
MODELLED_BY_DYNAMO = (
    "_collections_abc",
    "_py_warnings",
    "abc",
    "annotationlib",
    "collections",
    "contextlib",
    "copy",
    "copyreg",
    "dataclasses",
    "enum",
    "functools",
    "inspect",
    "operator",
    "os",
    "types",
    "typing",
    "warnings",
    "weakref",
    "torch",
)

#: Dynamo's rules let these through, and Dynamo then refuses them, unless a setting of this name is on.
REFUSED_BY_DYNAMO = {
    "torch.nn.modules.rnn:GRU.forward": "allow_rnn",
    "torch.nn.modules.rnn:LSTM.forward": "allow_rnn",
    "torch.nn.modules.rnn:RNN.forward": "allow_rnn",
}
