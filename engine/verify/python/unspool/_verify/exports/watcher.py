"""Watches the program make exported models and call them. Its hooks add no frame, which an export would notice."""

from __future__ import annotations

import copy
import functools
import io
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree
from unspool._boot.unspool_import_watch import ImportWatch
from unspool._native import verify
from unspool._verify.ambient import aside, untraced
from unspool._verify.checked_call import Books
from unspool._verify.comparison import Hindered, hindrance_of, keeping_own_trouble, left_out
from unspool._verify.exports.files import Files
from unspool._verify.exports.forms import Form, PackageForm, ProgramForm
from unspool._verify.exports.onnx_form import OnnxForm
from unspool._verify.exports.original import Original
from unspool._verify.exports.own_calls import OwnCalls
from unspool._verify.exports.report import Kind, Report, Trial
from unspool._verify.exports.storing import Subject, store
from unspool._verify.exports.sweep import require_real, sweep

#: Is given what the hooked call returned, or None if it raised.
End = Callable[[Any], None]


class _Making(threading.local):
    #: How many of the hooked calls this thread is in. Only what the outermost makes is the program's.
    depth = 0
    #: For each export inside it: the arguments of `Original`, which has None for its program if it failed, and its id.
    inner: list[tuple[tuple[Any, ...], int]]


def _loaded_package(package: Any) -> Any:
    file = io.BytesIO(package.getvalue()) if isinstance(package, io.BytesIO) else getattr(package, "name", package)
    try:
        return torch._inductor.aoti_load_package(package if isinstance(package, os.PathLike) else file)
    except Exception as error:
        raise Hindered("unseen_value", f"a package whose loading raises {type(error).__name__}") from None


def _parts_of(module: Any) -> object:
    """What a pass, such as quantisation, would change in the module of an exported program."""
    tensors = [id(each) for each in (*module.parameters(), *module.buffers())]
    return module.code, tensors, len(module._forward_hooks), len(module._forward_pre_hooks)


class ExportWatcher:
    """`books` is called at each use, since a forked child has its own."""

    def __init__(self, books: Callable[[], Books], attach_export: Callable[[], None], time_limit: float) -> None:
        self._books, self._time_limit = books, time_limit
        self._making = _Making()
        self._hooks: list[verify.Hook] = []
        #: By the program's exported programs, their modules, ONNX programs, sessions and loaded packages.
        self._models: weakref.WeakKeyDictionary[Any, OwnCalls] = weakref.WeakKeyDictionary()
        self._parts: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()
        self._files = Files()
        self._watches_modules = False
        places: dict[str, dict[str, Callable[..., End | None]]] = {
            "torch.export._trace": {"_export": self._export, "_export_for_training": self._export},
            "torch.export._draft_export": {"_export": self._export},
            "torch.export.exported_program": {
                "ExportedProgram.run_decompositions": self._decompose,
                "ExportedProgram.module": self._make_module,
            },
            "torch.export.pt2_archive._package": {
                "package_pt2": self._save,
                "load_pt2": self._load,
                "AOTICompiledModel.__call__": self._call_package,
                "AOTICompiledModel.load_constants": self._forget,
            },
            "torch._inductor.debug": {"aot_inductor_minifier_wrapper": self._package},
            "torch.onnx._internal.exporter._compat": {"export_compat": self._translate},
            "torch.onnx._internal.exporter._onnx_program": {
                "ONNXProgram.__call__": self._call_onnx,
                "ONNXProgram.save": self._save_onnx,
                "ONNXProgram.apply_weights": self._forget,
            },
            "onnxruntime.capi.onnxruntime_inference_collection": {
                "InferenceSession.__init__": self._open_session,
                "Session.run": self._run_session,
            },
        }
        self._attach_export = attach_export
        self._missing = {(module, path): each for module, paths in places.items() for path, each in paths.items()}
        self._imports = [ImportWatch(name, self.add_missing) for name in places]

    def close(self) -> None:
        for watch in self._imports:
            watch.close()
        self._missing.clear()
        while self._hooks:
            self._hooks.pop()
        self.forget_models()

    def forget_models(self) -> None:
        """A forked child's recording does not have the parent's exports."""
        self._models.clear()
        self._files = Files()

    def add_missing(self) -> None:
        """Hooks what has been defined by now. PyTorch imports these modules late, and some import Dynamo halfway."""
        for module, path in list(self._missing):
            owner, _, name = path.rpartition(".")
            holder = getattr(sys.modules.get(module), "__dict__", {}).get(owner) if owner else sys.modules.get(module)
            if name not in getattr(holder, "__dict__", ()):
                continue
            if module == "torch.export._trace":
                self._attach_export()  # first, so that an export's time is recorded without its check
            self._hooks.append(verify.Hook(holder, name, self._guarded(self._missing.pop((module, path)))))

    @staticmethod
    def _guarded(watcher: Callable[..., End | None]) -> Callable[[Any, Any], End | None]:
        @untraced
        def begin(args: Any, kwargs: Any) -> End | None:
            with keeping_own_trouble():
                if (end := watcher(*args, **kwargs)) is not None:
                    return functools.partial(finish, end)
            return None

        @untraced
        def finish(end: End, result: Any) -> None:
            with keeping_own_trouble():
                end(result)

        return begin

    # What makes a model.

    def _making_one(self, end: End) -> End | None:
        """`end` is called if the call is the program's own, and succeeds."""
        making = self._making
        if not making.depth and (torch._guards.TracingContext.try_get() is not None or torch.compiler.is_compiling()):
            return None
        if not making.depth:
            making.inner = []
            self.add_missing()
        making.depth += 1

        def finish(result: Any) -> None:
            making.depth -= 1
            try:
                if not making.depth and result is not None:
                    end(result)
            finally:
                making.inner = making.inner if making.depth else []

        return finish

    def _check(self, name: str, kind: Kind, compile_id: int, make: Callable[[], Form]) -> OwnCalls | None:
        books = self._books()
        books.ledger.counts.update(["calls", "exports"])
        subject = Subject(name, kind, compile_id, books.recording.store_caller(), books.ledger.counts["exports"])
        model = None
        try:
            form = aside(make)
            model = aside(lambda: OwnCalls(form, subject))
            report = aside(lambda: sweep(form, self._time_limit))
        except (Exception, Hindered) as error:
            report = Report([Trial({}, "example", notes=[left_out("", hindrance_of(error))])])
        store(books, subject, report)
        return model

    def _check_from(self, program: Any, kind: Kind, make: Callable[[Form], Form]) -> OwnCalls | None:
        """For what is made from an exported program."""
        if (source := self._models.get(program)) is not None:
            return self._check(source.subject.function, kind, source.subject.compile, lambda: make(source.form))
        return self._check("a loaded program", kind, 0, lambda: make(ProgramForm.of_unknown(program)))

    def _remember(self, key: Any, model: OwnCalls | None) -> None:
        if model is not None:
            self._models[key] = model

    def _export(self, mod: Any, args: Any, kwargs: Any = None, dynamic_shapes: Any = None, **_: Any) -> End | None:
        def check(program: ExportedProgram) -> None:
            def make() -> Form:
                held = copy.copy(program)
                return ProgramForm(Original(mod, args, kwargs or {}, dynamic_shapes, held), held)

            self._remember(program, self._check(Original.name_of(mod), "program", compile_id, make))

        if (finish := self._making_one(check)) is None:
            return None
        compile_id = self._books().recording.next_compile()

        def end(program: ExportedProgram | None) -> None:
            self._making.inner.append(((mod, args, kwargs or {}, dynamic_shapes, program), compile_id))
            finish(program)

        return end

    def _decompose(self, source: Any, *_: Any, **__: Any) -> End | None:
        def check(program: ExportedProgram) -> None:
            made = self._check_from(source, "decomposed", lambda form: ProgramForm.decomposed(form, copy.copy(program)))
            self._remember(program, made)

        return self._making_one(check)

    def _translate(self, model: Any, args: Any, f: Any = None, **options: Any) -> End | None:
        is_whole_file = isinstance(f, (str, os.PathLike)) and options.get("export_params", True)

        def check(exported: Any) -> None:
            def make(source: Form) -> Form:
                return OnnxForm(source, exported, os.path.abspath(f) if is_whole_file else None)

            if isinstance(model, ExportedProgram):
                made = self._check_from(model, "onnx", make)
            else:
                # After a refusal, the exporter tries again with narrower sizes, and says nothing.
                declared = options.get("dynamic_shapes") or self._making.inner[0][0][3]
                (module, given, keywords, _, program), compile_id = self._making.inner[-1]

                def make_with_source() -> Form:
                    return make(ProgramForm(Original(module, given, keywords, declared, program), program))

                made = self._check(Original.name_of(module), "onnx", compile_id, make_with_source)
            self._remember(exported, made)
            if made is not None and is_whole_file:
                self._files.add(f, made)

        return self._making_one(check)

    def _package(self, _: Any, program: Any, *, inductor_configs: Any = None, **__: Any) -> End | None:
        options = dict(inductor_configs or {})

        def check(package: Any) -> None:
            def make(source: Form) -> Form:
                require_real(source)
                return PackageForm(source, _loaded_package(package), options)

            if (made := self._check_from(program, "package", make)) is not None:
                made.form = PackageForm(made.form, None, options)  # ours is unloaded
                self._files.add(package, made)

        return self._making_one(check)

    # What passes a model on.

    def _make_module(self, program: Any, *_: Any, **__: Any) -> End | None:
        if self._making.depth or (model := self._models.get(program)) is None:
            return None

        def end(module: Any) -> None:
            self._models[module], self._parts[module] = model, _parts_of(module)
            if not self._watches_modules:
                self._watches_modules = True
                self._missing["torch.fx.graph_module", "_WrappedCall.__call__"] = self._call_module
                self.add_missing()

        return end

    def _save(self, f: Any, *, exported_programs: Any = None, **_: Any) -> End | None:
        programs = list(exported_programs.values()) if isinstance(exported_programs, dict) else [exported_programs]
        if len(programs) != 1 or programs[0] is None or (model := self._models.get(programs[0])) is None:
            return None
        weights = model.form.original.state.marks()

        def end(result: Any) -> None:
            saved = copy.copy(model)
            saved.weights = weights
            self._files.add(f, saved)

        return end

    def _load(self, f: Any, **_: Any) -> End | None:
        if self._making.depth or (model := self._files.find(f)) is None:
            return None

        def end(contents: Any) -> None:
            for runner in contents.aoti_runners.values() if model.form.kind == "package" else ():
                self._models[runner] = model.afresh()
            for program in contents.exported_programs.values() if model.form.kind != "package" else ():

                def make(program: ExportedProgram = program) -> Form:
                    model.require_same_weights()
                    return ProgramForm.loaded(model.form, copy.copy(program))

                self._remember(program, self._check(model.subject.function, "loaded", model.subject.compile, make))

        return end

    def _save_onnx(self, exported: Any, destination: Any, *, include_initializers: bool = True, **_: Any) -> End | None:
        model = self._models.get(exported) if include_initializers else None
        return None if model is None else lambda _: self._files.add(destination, model)

    def _open_session(self, session: Any, path_or_bytes: Any, *_: Any, **__: Any) -> End | None:
        model = None if isinstance(path_or_bytes, bytes) else self._files.find(path_or_bytes)
        if model is not None:
            self._models[session] = model.afresh()
        return None

    def _forget(self, holder: Any, *_: Any, **__: Any) -> None:
        """It is given weights that the module does not have."""
        self._models.pop(holder, None)

    # The program's own calls.

    def _own_call(
        self, model: OwnCalls, form: Form, leaves: list[Any] | None, flatten: Callable[[Any], list[Any]], **more: Any
    ) -> End | None:
        if leaves is None or self._making.depth:
            return None
        ending = model.begin(self._books(), form, leaves, self._time_limit, **more)
        return ending and (lambda result: ending(None if result is None else flatten(result)))

    def _call_module(self, _: Any, module: Any, /, *args: Any, **kwargs: Any) -> End | None:
        if (model := self._models.get(module)) is None:
            return None
        leaves = model.form.original.leaves_of(args, kwargs)

        def is_intact() -> bool:
            return self._parts[module] == _parts_of(module)

        return self._own_call(model, model.form, leaves, pytree.tree_leaves, is_intact=is_intact)

    def _call_package(self, runner: Any, /, *args: Any, **kwargs: Any) -> End | None:
        if (model := self._models.get(runner)) is None or not isinstance(model.form, PackageForm):
            return None
        form = PackageForm(model.form, runner, model.form.options)
        return self._own_call(model, form, form.original.leaves_of(args, kwargs), pytree.tree_leaves)

    def _call_onnx(self, exported: Any, /, *args: Any, **kwargs: Any) -> End | None:
        if (model := self._models.get(exported)) is None or not isinstance(form := model.form, OnnxForm):
            return None
        leaves = form.original.leaves_of(args, kwargs)
        if leaves is None and not kwargs:
            leaves = form.leaves_fed(dict(zip(form.places, pytree.tree_leaves(args), strict=False)))
        return self._own_call(model, form, leaves, form.results_from)

    def _run_session(self, session: Any, output_names: Any, input_feed: Any, *_: Any, **__: Any) -> End | None:
        if (model := self._models.get(session)) is None or not isinstance(form := model.form, OnnxForm):
            return None
        return self._own_call(
            model, form, form.leaves_fed(input_feed), lambda got: form.results_from(got, output_names)
        )
