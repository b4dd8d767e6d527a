"""Attaches the recorder once this process has imported what its engine needs, and leaves no other mark on it."""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType

    from unspool._boot.unspool_import_watch import ImportWatch
    from unspool._native import Recorder
    from unspool._verify.verifier import Verifier
else:
    from unspool_import_watch import ImportWatch

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(_HERE)
#: app/cli/launch.cpp writes these, and so does _fix/running/runner.py.
_SETTINGS = {
    name: value
    for name, _, value in (
        os.fsdecode(each).partition("=") for each in bytes.fromhex(os.environ.get("PYTHONUNSPOOL", "")).split(b"\0")
    )
}
_KEEP_DATA = bool(_SETTINGS.get("keep_data"))
_recorders: "list[Recorder]" = []
_verifiers: "list[Verifier]" = []


def _load(name: str, folder: str, listed: bool) -> "ModuleType":
    """Loads a part of the unspool that started the program. This Python may have another unspool, or none."""
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    spec = PathFinder.find_spec(name, [folder])
    if spec is None or spec.loader is None:
        raise ImportError("it was built for another Python; install it there, and run that one's unspool")
    module = module_from_spec(spec)
    if listed:
        sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def _load_package() -> None:
    if "unspool" not in sys.modules:
        _load("unspool", os.path.dirname(_PACKAGE), listed=True)


def _start_verifying(recorder: "Recorder") -> None:
    import json

    from unspool._verify.recording import Recording
    from unspool._verify.verifier import Options, Verifier

    options = json.loads(_SETTINGS["verify"])
    recording = Recording(recorder, options.pop("witness_path"), options.pop("witness_inode"))
    _verifiers.append(Verifier(recording, Options(**options)))


def _watch_dynamo(output: str, run: str) -> None:
    needs_package = _SETTINGS.get("verify") or "trial" in _SETTINGS
    if needs_package:
        _load_package()
    native = sys.modules["unspool._native"] if needs_package else _load("unspool._native", _PACKAGE, listed=False)
    _recorders.append(native.Recorder(output, run, sys.version.split()[0], _KEEP_DATA))
    _recorders[-1].attach(str(sys.modules["torch"].__version__))
    if _SETTINGS.get("profile"):
        _recorders[-1].profile(_SETTINGS["profile"] == "against_eager")
    if _SETTINGS.get("verify"):
        _start_verifying(_recorders[-1])


def _watch_export(_output: str, _run: str) -> None:
    for recorder in _recorders:
        recorder.attach_export()
    for verifier in _verifiers:
        verifier.exports.add_missing()


def _watch_onnx(_output: str, _run: str) -> None:
    """The exporter would import Dynamo only once the call that is to be watched has begun."""
    __import__("torch._dynamo")
    for verifier in _verifiers:
        verifier.exports.add_missing()


def _take_over(output: str, run: str) -> None:
    if sys.version_info < (3, 11):
        raise ImportError("the native engine needs Python 3.11 or newer")
    _load_package()
    from unspool._native import Recorder
    from unspool._tracer.takeover import take_over

    _recorders.append(Recorder(output, run, sys.version.split()[0], _KEEP_DATA))
    take_over(_recorders[-1], _SETTINGS["forecast"])


def _attach_after(module: str, attach: "Callable[[str, str], None]") -> None:
    destination = _SETTINGS["output"], _SETTINGS["run"]

    def attach_or_say() -> None:
        try:
            attach(*destination)
        except Exception as error:
            print(f"unspool: cannot record {sys.executable}: {error}", file=sys.stderr)

    ImportWatch(module, attach_or_say)


def _close() -> None:
    for verifier in _verifiers:
        verifier.close()
    for recorder in _recorders:
        recorder.close()


def _serve_trials() -> "dict[str, str]":
    """Returns only in a fork, with the settings of its trial."""
    _load_package()
    from unspool._fix.inside.server import serve

    return serve(int(_SETTINGS["serve"]))


def _begin_trial() -> None:
    try:
        _load_package()
        from unspool._fix.inside.start import begin
    except ImportError as error:
        sys.exit(f"unspool: cannot try a fix in {sys.executable}: {error}")
    begin(_SETTINGS["trial"], _close)


def _run_hidden_sitecustomize() -> None:
    """The installation or the user may have a sitecustomize too."""
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.path[:] = [entry for entry in sys.path if entry != _HERE]
if "serve" in _SETTINGS:
    _SETTINGS = _serve_trials()
if "output" in _SETTINGS:
    if _SETTINGS["engine"] == "native":
        _attach_after("torch", _take_over)
    else:
        _attach_after("torch._dynamo", _watch_dynamo)
    if _SETTINGS["engine"] != "native":
        _attach_after("torch.export._trace", _watch_export)
    if _SETTINGS.get("verify"):
        _attach_after("torch.onnx._internal.exporter._compat", _watch_onnx)
    atexit.register(_close)  # registered first, so it runs after the program's own
_run_hidden_sitecustomize()
if "trial" in _SETTINGS:
    _begin_trial()
