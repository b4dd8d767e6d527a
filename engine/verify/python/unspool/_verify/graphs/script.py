"""Writes the script that shows a wrong result. It needs only PyTorch."""

from __future__ import annotations

import contextlib
import io
import re
import types
from typing import Any

import torch
from torch import Tensor
from unspool._verify.graphs.backends import Backend
from unspool._verify.graphs.graph import dynamic_dimensions
from unspool._verify.graphs.pieces import Piece
from unspool._verify.judging.tensors import Layout, is_plain, storage_key

_LARGEST_DATA = 256 << 20
_TEMPLATE = '''\
"""Shows that torch.compile(backend={backend!r}) gives another result than eager. Seen on PyTorch {version}."""

{imports}
{settings}

def function({parameters}):
{body}


{makers}def observe(run, make_inputs=make_inputs):
    """All that a caller can see, by name."""
    inputs = dict(zip({quoted_names}, make_inputs()))
    leaves = {{name: each for name, each in inputs.items() if each.requires_grad}}
{prepare}    with {modes}:
        results = run(*inputs.values())
    results = [each for result in results for each in (result if isinstance(result, (tuple, list)) else [result])]
    tensors = {{**inputs, **{{f"result {{at}}": each for at, each in enumerate(results) if torch.is_tensor(each)}}}}
    seen = {{name: each.detach().clone() for name, each in tensors.items()}}
    places = [each.untyped_storage().data_ptr() for each in tensors.values()]
{extras}    return seen


compiled_function = torch.compile(function, {options})
{first_call}eager, compiled = observe(function), observe(compiled_function)
for name in eager:
    try:
        torch.testing.assert_close(compiled[name], eager[name], equal_nan=True{tolerance})
    except AssertionError as error:
        print(f"Compiled differs from eager in {{name}}: {{error}}")
        raise SystemExit(3) from None
print("Compiled agrees with eager.")
'''
_MAKER = """\
def {name}():
    torch.manual_seed(0)
{lines}
    return [{names}]


"""
_FIRST_CALL = "observe(compiled_function, make_first_inputs)  # It is compiled for these, and then used again.\n"
_SHARING = """\
    seen["which tensors share memory"] = torch.tensor([places.index(each) for each in places])
"""
_GRADIENTS = """\
    torch.manual_seed(1)
    sum((each * torch.randn(each.shape).to(each)).sum() for each in tensors.values() if each.grad_fn).backward()
    for name, leaf in leaves.items():
        seen[f"the gradient of {name}"] = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
"""


def _import_of(name: str, value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return f"import {name}" if value.__name__ == name else f"import {value.__name__} as {name}"
    if isinstance(value, float):
        return f"from math import {name}"
    module = {"_operator": "operator"}.get(value.__module__, value.__module__)
    return f"from {module} import {value.__name__}" + ("" if value.__name__ == name else f" as {name}")


def _making(name: str, tensor: Tensor, first_sharer: str, first_dtype: torch.dtype, from_file: bool) -> list[str]:
    layout, device = Layout.of(tensor), str(tensor.device)
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    is_whole = tensor.is_contiguous() and count == tensor.numel()
    shape = list(layout.shape) if is_whole else [count]
    if from_file and first_sharer == name:
        made, is_whole = f"data[{name!r}]", True
    elif first_sharer != name:
        made, is_whole = first_sharer + ".detach()" * (tensor.requires_grad or tensor._base is None), False
        if tensor.dtype != first_dtype:
            made = f"torch.empty(0, dtype={layout.dtype}, device={device!r}).set_({first_sharer}.untyped_storage())"
    elif tensor.is_floating_point() or tensor.is_complex():
        made = f"torch.randn({shape}, device={device!r}).to({layout.dtype})"
    else:
        made = f"torch.randint(2, {shape}, dtype={layout.dtype}, device={device!r})"
    if not is_whole:
        made += f".as_strided({list(layout.shape)}, {list(layout.strides)}, {layout.offset})"
    return [f"{name} = {made}{'.requires_grad_()' if tensor.requires_grad else ''}"]


def _maker(name: str, tensors: dict[str, Tensor], from_file: bool) -> str:
    lines = ['data = torch.load(__file__.removesuffix(".py") + ".pt", weights_only=True)'] if from_file else []
    sharers: dict[int, str] = {}
    for key, each in tensors.items():
        first = sharers.setdefault(storage_key(each), key)
        lines += _making(key, each, first, tensors[first].dtype, from_file)
    return _MAKER.format(name=name, lines="\n".join(f"    {each}" for each in lines), names=", ".join(tensors))


def _settings(backend: Backend) -> list[str]:
    lines = [f"torch._inductor.config.{name} = {value!r}" for name, value in backend.changed_settings.items()]
    with contextlib.suppress(RuntimeError):  # the newer settings have been used
        if (precision := torch.get_float32_matmul_precision()) != "highest":
            lines.append(f"torch.set_float32_matmul_precision({precision!r})")
        if not torch.backends.cudnn.allow_tf32:
            lines.append("torch.backends.cudnn.allow_tf32 = False")
    return lines


def _modes() -> str:
    modes = ["torch.enable_grad()" if torch.is_grad_enabled() else "torch.no_grad()"]
    for device in ("cpu", "cuda"):
        if torch.is_autocast_enabled(device):
            modes.append(f"torch.autocast({device!r}, {torch.get_autocast_dtype(device)})")
    return ", ".join(modes)


def kept_data(piece: Piece) -> bytes:
    """Empty if there is too much."""
    nodes = [each for each in piece.module.graph.nodes if each.op == "placeholder"]
    tensors = {
        node.name: each.detach() for node, each in zip(nodes, piece.args, strict=True) if isinstance(each, Tensor)
    }
    if sum(each.untyped_storage().nbytes() for each in tensors.values()) > _LARGEST_DATA:
        return b""
    file = io.BytesIO()
    torch.save(tensors, file)
    return file.getvalue()


def script_of(piece: Piece, backend: Backend, aliasing: bool, gradients: bool, from_file: bool, reused: bool) -> str:
    """Empty if the piece has parts that are not plain code, or has numbers from tensors whose data is not kept."""
    if piece.has_data and not from_file:
        return ""
    graph = piece.module.graph
    inputs = dict(zip((each for each in graph.nodes if each.op == "placeholder"), piece.args, strict=True))
    tensors = {node: each for node, each in inputs.items() if isinstance(each, Tensor)}
    if any(each.op in ("get_attr", "call_module") for each in graph.nodes) or not all(map(is_plain, tensors.values())):
        return ""
    code = graph.python_code("self")
    body = [re.sub(r";  [\w =]+ = None$", "", each) for each in code.src.splitlines() if each.startswith("    ")]
    sizes = {
        each.size(at): f"{node.name}.size({at})" for node, each in tensors.items() for at in dynamic_dimensions(node)
    }
    body[:0] = [f"    {node.name} = {sizes.get(each, each)}" for node, each in inputs.items() if node not in tensors]
    used = set(re.findall(r"(?<![\w.])\w+", "\n".join(body)))
    imports = {"import torch", *(_import_of(name, each) for name, each in code.globals.items() if name in used)}

    makers = _maker("make_inputs", {node.name: each for node, each in tensors.items()}, from_file)
    if reused:
        first = dict(zip(inputs, piece.first_args(), strict=True))
        makers += _maker("make_first_inputs", {node.name: first[node] for node in tensors}, False)
    prepare = []
    for node, each in tensors.items():
        if not each.is_leaf:
            prepare.append(f"inputs[{node.name!r}] = inputs[{node.name!r}].clone()")
        prepare += [f"torch._dynamo.maybe_mark_dynamic(inputs[{node.name!r}], {at})" for at in dynamic_dimensions(node)]
    settings = _settings(backend)
    if backend.changed_settings:
        imports.add("import torch._inductor.config")
    if any("_dynamo" in each for each in prepare):
        imports.add("import torch._dynamo")
    is_coarse = any("matmul_precision" in each for each in settings) or any(
        each.element_size() <= 2 and each.is_floating_point() for each in tensors.values()
    )
    names = [each.name for each in tensors]
    text = _TEMPLATE.format(
        backend=backend.name,
        version=torch.__version__,
        imports="\n".join(sorted(imports)),
        settings="".join(f"\n{each}" for each in settings) + "\n" * bool(settings),
        parameters=", ".join(names),
        body="\n".join(body),
        makers=makers,
        first_call=_FIRST_CALL * reused,
        quoted_names=names,
        prepare="".join(f"    {each}\n" for each in prepare),
        modes=_modes(),
        extras=_SHARING * aliasing + _GRADIENTS * gradients,
        options=f"backend={backend.name!r}" + (f", options={backend.settings!r}" if backend.settings else ""),
        tolerance=", rtol=0.05, atol=0.05" if is_coarse or "autocast" in _modes() else ", rtol=1e-4, atol=1e-4",
    )
    return text if aliasing else re.sub(r"    places = .*\n", "", text)
