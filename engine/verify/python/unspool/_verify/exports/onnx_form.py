"""An ONNX model, under onnxruntime. That is imported only in a sealed process."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from unspool._verify.comparison import Hindered
from unspool._verify.exports.forms import Form

_OWN_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", "com.microsoft")
_MOST_SERIALISED_BYTES = 1900 << 20


def _session(model: str | bytes) -> Any:
    try:
        runtime = importlib.import_module("onnxruntime")
    except ImportError:
        raise Hindered("no_runtime", "onnxruntime") from None
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _array(leaf: Any) -> Any:
    tensor = torch.as_tensor(leaf).detach().resolve_conj()
    try:
        return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).contiguous().numpy()
    except TypeError:
        raise Hindered("unseen_value", f"an ONNX input of {tensor.dtype}") from None


def as_tensor(value: Any) -> Any:
    return torch.from_numpy(value.copy()) if type(value).__name__ == "ndarray" else value


class OnnxForm(Form):
    """`exported` is torch.onnx's ONNXProgram, and `path` the file that has all of it, if there is one."""

    kind, stage, writes = "onnx", "onnx", False

    def __init__(self, source: Form, exported: Any, path: str | None) -> None:
        super().__init__(source.original, [*source.programs[:1], ("decomposition", exported.exported_program)])
        self._model, self._path = exported.model, path
        signature = exported.exported_program.graph_signature
        inputs = [each.arg for each in signature.input_specs if each.kind == InputKind.USER_INPUT]
        places = [at for at, each in enumerate(inputs) if not isinstance(each, ConstantArgument)]
        #: The position of each of the model's inputs among the flattened arguments.
        self.places: dict[str, int] = dict(zip((each.name for each in self._model.graph.inputs), places, strict=False))
        self.output_names: list[str] = [each.name for each in self._model.graph.outputs]
        self._results = [each.arg for each in signature.output_specs if each.kind == OutputKind.USER_OUTPUT]

    def _proto(self) -> Any:
        weights = (each.const_value for each in self._model.graph.initializers.values())
        if sum(each.nbytes for each in weights if each is not None) > _MOST_SERIALISED_BYTES:
            raise Hindered("unseen_value", "an ONNX model of over 2 GB that is not in a file")
        return importlib.import_module("onnxscript.ir").serde.serialize_model(self._model)

    @functools.cached_property
    def _loaded(self) -> Any:
        is_there = self._path is not None and os.path.exists(self._path)
        return _session(self._path if self._path and is_there else self._proto().SerializeToString())

    def load(self) -> None:
        known = {*_OWN_DOMAINS, *(each.domain for each in self._model.functions.values())}
        if foreign := next((each for each in self._model.graph if each.domain not in known), None):
            raise Hindered("unseen_value", f"the custom ONNX operator {foreign.op_type}")
        self._loaded  # noqa: B018

    def _feed(self, leaves: Sequence[Any]) -> dict[str, Any]:
        return {name: _array(leaves[at]) for name, at in self.places.items()}

    def run(self, leaves: Sequence[Any]) -> list[Any]:
        return self.results_from(self._loaded.run(None, self._feed(leaves)))

    def leaves_fed(self, feed: Mapping[str, Any]) -> list[Any] | None:
        """The flattened arguments that the original takes for the model's inputs. None if those are others."""
        if feed.keys() != self.places.keys():
            return None
        leaves = list(self.original.example)
        for name, at in self.places.items():
            leaves[at] = self.conformed(as_tensor(feed[name]), leaves[at])
        return leaves

    def results_from(self, outputs: Sequence[Any], names: Sequence[str] | None = None) -> list[Any]:
        """The model leaves out the results that are constants, and a caller may ask for only some of the rest."""
        left = [as_tensor(each) for each in outputs]
        if names:
            left = [left[names.index(each)] if each in names else NotImplemented for each in self.output_names]
        if len(left) != sum(not isinstance(each, ConstantArgument) for each in self._results):
            return left
        return [each.value if isinstance(each, ConstantArgument) else left.pop(0) for each in self._results]

    def conformed(self, result: Any, expected: Any) -> Any:
        if not isinstance(result, Tensor):
            return expected if result is NotImplemented else result
        if isinstance(expected, Tensor) and expected.is_complex() and result.shape[-1:] == (2,):
            return torch.view_as_complex(result.contiguous())
        return result.item() if type(expected) in (int, float, bool) and result.numel() == 1 else result

    def is_refusal(self, error: Exception) -> bool:
        """It has no checks, and says that it takes any size."""
        return False

    def values(self, leaves: Sequence[Any]) -> dict[str, Tensor]:
        """Each that has kept the name of its node in the decomposed program."""
        proto, nodes = self._proto(), {each.name for each in self.programs[-1][1].graph.nodes}
        names = [name for each in proto.graph.node for name in each.output if name in nodes]
        for name in set(names) - set(self.output_names):
            proto.graph.output.add().name = name
        values = _session(proto.SerializeToString()).run(names, self._feed(leaves))
        return {
            name: each for name, each in zip(names, map(as_tensor, values), strict=True) if isinstance(each, Tensor)
        }

    def renamed_results(self) -> dict[str, int]:
        """The names that the results' nodes have, whatever the user calls the outputs."""
        return {each.name: at for at, each in enumerate(self._results)}

    def node_named_in(self, message: str) -> fx.Node | None:
        """The decomposed program's node that made the ONNX node of which the runtime complains."""
        words = set(re.findall(r"[\w.]*\w", message))
        all_nodes = list(self._model.graph)
        named = [each for each in all_nodes if each.name in words]
        named = named or [
            each for each in all_nodes if any("_" in one.name and one.name in words for one in each.outputs)
        ]
        by_name: dict[object, fx.Node] = {each.name: each for each in self.programs[-1][1].graph.nodes}
        # A node that the optimiser made has no notes. The first that uses its result belongs to the same operation.
        for node in named[:1] or [each for each in all_nodes if each.op_type in words][:1]:
            with contextlib.suppress(StopIteration):
                while True:
                    noted = re.match(r"%(\w+)", node.metadata_props.get("pkg.torch.onnx.fx_node", ""))
                    for name in (noted and noted[1], *(each.name for each in node.outputs)):
                        if name in by_name:
                            return by_name[name]
                    node = next(user for each in node.outputs for user, _ in each.uses())
        return None
