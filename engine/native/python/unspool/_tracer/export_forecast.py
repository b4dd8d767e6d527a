"""For `unspool check`: takes a non-strict export past its blockers, by carrying the example's real data along."""

from __future__ import annotations

import contextlib
import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from unspool import _native

_NEED_DATA = frozenset({"numpy", "__array__", "data_ptr"})


class _RealData(TorchFunctionMode):
    """Answers from the real tensor where the model asks a fake one for its memory."""

    def __init__(self, recorder: _native.Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        real = getattr(args[0], "real_tensor", None) if name in _NEED_DATA and args else None
        if real is None:
            return func(*args, **(kwargs or {}))
        try:
            return func(*args, **(kwargs or {}))
        except Exception:
            self.recorder.export_read_data(name)
        with torch._C._DisableTorchDispatch():
            return func(real.detach(), *args[1:], **(kwargs or {}))


@contextlib.contextmanager
def _watching(recorder: _native.Recorder) -> Iterator[None]:
    importlib.import_module("torch.export._trace")  # where the hooks go
    recorder.attach_export()
    try:
        yield
    finally:
        recorder.detach_export()


@contextlib.contextmanager
def _drafting(recorder: _native.Recorder) -> Iterator[None]:
    from torch._functorch import config

    wanted = ("fake_tensor_propagate_real_tensors", "generate_fake_kernels_from_real_mismatches")
    with config.patch({name: True for name in wanted if hasattr(config, name)}), _RealData(recorder):
        yield


def forecast_export(
    recorder: _native.Recorder, export: Callable[..., Any], given: Mapping[str, Any], as_draft: bool
) -> None:
    """`given` has the arguments of the program's own export. What goes wrong is in the recording."""
    accepted = inspect.signature(export).parameters
    arguments = {name: value for name, value in given.items() if name in accepted}
    with _drafting(recorder) if as_draft else contextlib.nullcontext(), _watching(recorder):
        try:
            export(**arguments)
        except Exception as error:
            # The result is looked at only once the sizes have been accepted.
            if "Constraints violated" in str(error):
                with contextlib.suppress(Exception):
                    export(**{**arguments, "dynamic_shapes": None})
