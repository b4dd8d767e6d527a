"""What a test's program computes: the tensors that its top-level calls give, and the gradients of its inputs.

The program is run with other numbers in each `torch.ones` at its top level, since ones hide most mistakes.
"""

import ast
import contextlib
import functools
import itertools
import random
import sys
import types
from unittest import mock

import torch
import torch._dynamo
from harness import PRELUDE, PROGRAM_MODULE
from torch.utils import _pytree as pytree

_RUNS = itertools.count(1)


def _call(name, *arguments, keywords=()):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), list(keywords))


class _Watching(ast.NodeTransformer):
    def visit(self, node):
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            return node
        node = self.generic_visit(node)
        if isinstance(node, ast.Expr):
            return ast.Expr(_call("_result", node.value))
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if name == "torch.export.export":
            return _call("_export", *node.args, keywords=node.keywords)
        return _call("_input", node) if name == "torch.ones" else node


def _tensors(value):
    for leaf in pytree.tree_leaves(value):
        if isinstance(leaf, torch.Tensor):
            yield leaf
        elif type(leaf).__module__.startswith(PROGRAM_MODULE) and not isinstance(leaf, torch.nn.Module):
            yield from _tensors(vars(leaf))


def _spread(like):
    return torch.linspace(0.5, 1.5, like.numel()).reshape(like.shape).to(like.dtype)


def _uncompiled(model=None, **_):
    return _uncompiled if model is None else model


def outcome(program, *, compiled, gradients):
    inputs, results = [], []

    def make_input(ones):
        inputs.append(_spread(ones).requires_grad_(gradients and ones.is_floating_point()))
        return inputs[-1]

    def export(model, args, kwargs=None, **options):
        exported = torch.export.export(model, args, kwargs, **options) if compiled else mock.Mock()
        results.extend(_tensors((exported.module() if compiled else model)(*args, **kwargs or {})))
        return exported

    module = types.ModuleType(f"{PROGRAM_MODULE}-outcome{next(_RUNS)}>")
    sys.modules[module.__name__] = module  # Dynamo may import it by that name
    names = vars(module)
    names.update(_input=make_input, _export=export)
    names["_result"] = lambda value: results.extend(_tensors(value))
    tree = ast.fix_missing_locations(_Watching().visit(ast.parse(PRELUDE + program)))
    torch._dynamo.reset()
    torch.manual_seed(0)
    random.seed(0)
    with mock.patch("torch.compile", torch.compile if compiled else _uncompiled):
        exec(compile(tree, "<outcome>", "exec"), names)
    losses = [(each * _spread(each)).sum() for each in results if each.requires_grad and not each.is_meta]
    leaves = [each for each in inputs if each.requires_grad]
    found = torch.autograd.grad(losses, leaves, allow_unused=True) if losses and leaves else ()
    return {
        "results": [each.detach() for each in results],
        "gradients": [each for each in found if each is not None],
    }


class Original:
    """The program without torch.compile, which is the oracle for every change to it."""

    def __init__(self, program):
        self.program = program

    @functools.cached_property
    def _expected(self):
        for gradients in (True, False):  # NumPy, or a write into an input, rules gradients out
            with contextlib.suppress(Exception):
                return gradients, outcome(self.program, compiled=False, gradients=gradients)
        return False, {"results": []}

    def assert_alike(self, program):
        """A program that raises uncompiled too, or gives no tensor, has nothing to compare."""
        gradients, expected = self._expected
        if expected["results"]:
            torch.testing.assert_close(outcome(program, compiled=True, gradients=gradients), expected)
