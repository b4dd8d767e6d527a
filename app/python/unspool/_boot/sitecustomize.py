"""Attaches the recorder when this process imports Dynamo, and leaves no other mark on it."""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from unspool._boot.unspool_import_watch import ImportWatch
    from unspool._native import Recorder
else:
    from unspool_import_watch import ImportWatch

_HERE = os.path.dirname(os.path.abspath(__file__))
_recorders: "list[Recorder]" = []


def _attach(output: str, roster: str) -> None:
    """Loads the extension that `record` came with. This Python may have another unspool, or none."""
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    try:
        spec = PathFinder.find_spec("unspool._native", [os.path.dirname(_HERE)])
        if spec is None or spec.loader is None:
            raise ImportError("it was built for another Python; install it there, and run that one's unspool")
        native = module_from_spec(spec)
        spec.loader.exec_module(native)
        _recorders.append(native.Recorder(output, roster, sys.version.split()[0]))
        _recorders[-1].attach(str(sys.modules["torch"].__version__))
    except Exception as error:
        print(f"unspool: cannot record {sys.executable}: {error}", file=sys.stderr)


def _close() -> None:
    for recorder in _recorders:
        recorder.close()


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
if "UNSPOOL_OUTPUT" in os.environ:
    _destination = os.environ["UNSPOOL_OUTPUT"], os.environ.get("UNSPOOL_ROSTER", "")
    ImportWatch("torch._dynamo", lambda: _attach(*_destination))
    atexit.register(_close)  # registered first, so it runs after the program's own
_run_hidden_sitecustomize()
