#include "engine/capture/codes.h"

#include "engine/capture/literal.h"
#include "recorder/format/limits.h"
#include "recorder/format/statements.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

std::string parametersOf(Handle code) {
    const auto names = peek(code, "co_varnames"_py);
    const auto name = [&](int index) { return text(items(names)[static_cast<std::size_t>(index)]); };
    const auto* raw = reinterpret_cast<PyCodeObject*>(code.ptr());
    const int named = raw->co_argcount + raw->co_kwonlyargcount;
    const bool has_rest = (raw->co_flags & CO_VARARGS) != 0;
    std::string out;
    const auto add = [&](const std::string& piece) { out += (out.empty() ? "" : ",") + piece; };
    for (int index = 0; index < raw->co_argcount; ++index) {
        add(name(index));
        if (index + 1 == raw->co_posonlyargcount) add("/");
    }
    if (has_rest || raw->co_kwonlyargcount > 0) add(has_rest ? "*" + name(named) : "*");
    for (int index = raw->co_argcount; index < named; ++index) add(name(index));
    if ((raw->co_flags & CO_VARKEYWORDS) != 0) add("**" + name(named + (has_rest ? 1 : 0)));
    return out;
}

int lastLineOf(Handle code) {
    const auto ranges = call(attribute(code, "co_lines"_py));
    const auto all = ranges ? attempt(PySequence_List(ranges.ptr())) : Object();
    int last = 0;
    for (PyObject* range : items(all)) last = std::max(last, smallInteger(items(range)[2]));
    return last;
}

/// The function that Dynamo made this resume function from, if it is one.
Object resumedCode(Handle code) {
    const auto cache = peek(imported("torch._dynamo.resume_execution"), "ContinueExecutionCache"_py);
    const auto by_address = peek(attribute(cache, "generated_code_metadata"_py), "values"_py);
    return peek(entry(by_address, own(PyLong_FromVoidPtr(code.ptr()))), "code"_py);
}

}  // namespace

std::string folderOf(const char* module) {
    const auto file = text(peek(imported(module), "__file__"_py));
    return file.substr(0, file.rfind('/') + 1);
}

Codes::Codes(Ledger& ledger) : ledger_(ledger), torch_folder_(folderOf("torch")), standard_library_(folderOf("os")) {}

bool Codes::isUsers(const std::string& path) const {
    if (path == "<string>") {  // also what dataclasses and named tuples are made from
        const auto arguments = items(PySys_GetObject("argv"));
        return !arguments.empty() && text(arguments[0]) == "-c";
    }
    if (path.starts_with("<frozen") || path.starts_with("<eval_with_key") || path.starts_with("<__array")) return false;
    const auto under = [&](const std::string& folder) { return !folder.empty() && path.starts_with(folder); };
    return !under(torch_folder_) && !under(standard_library_) && !contains(path, "/site-packages/") &&
           !contains(path, "/dist-packages/");
}

Codes::File& Codes::file(Handle path) {
    const auto name = text(path);
    auto& known = files_[name];
    if (!given(known.id)) {
        known = {ledger_.next<FileId>(), hold(path), isUsers(name), false};
        ledger_.append(FileRow{known.id, name, known.user});
    }
    return known;
}

Code& Codes::of(Handle code, Handle qualname) {
    if (!code || !PyCode_Check(code.ptr())) return named("<unknown>");
    if (const auto& known = by_address_[code.ptr()]; known.witness.saw(code)) return *known.code;

    const auto* raw = reinterpret_cast<PyCodeObject*>(code.ptr());
    auto& home = file(raw->co_filename);
    Code made;
    made.row.name = text(raw->co_name);
    made.row.qualname = text(peek(code, "co_qualname"_py));
    if (made.row.qualname.empty())
        made.row.qualname = text(qualname).ends_with(made.row.name) ? text(qualname) : made.row.name;
    made.row.qualname = withoutLocals(made.row.qualname);
    made.row.file = home.id;
    made.row.line = raw->co_firstlineno;
    made.row.last_line = lastLineOf(code);
    made.row.parameters = parametersOf(code);
    if (const auto original = resumedCode(code); original && !original.is(code))
        made.row.original = of(original).row.id;
    made.path = text(raw->co_filename);
    made.user = home.user;
    made.in_torch = made.path.starts_with(torch_folder_);
    made.generator = (raw->co_flags & CO_GENERATOR) != 0;
    made.row.id = ledger_.next<CodeId>();
    ledger_.append(made.row);
    auto& kept = codes_.emplace_back(std::move(made));
    by_address_[code.ptr()] = {Witness(code), &kept};
    if (home.user) keepSource(home, {});
    return kept;
}

Code& Codes::ofCallable(Handle callable) {
    if (!callable || PyCode_Check(callable.ptr())) return of(callable);
    if (PyMethod_Check(callable.ptr())) return ofCallable(PyMethod_GET_FUNCTION(callable.ptr()));
    if (PyFunction_Check(callable.ptr()))
        return of(PyFunction_GET_CODE(callable.ptr()), peek(callable, "__qualname__"_py));
    auto name = callableName(callable);
    const auto module = PyCFunction_Check(callable.ptr()) ? moduleName(callable) : "";
    if (!module.empty() && module != "builtins" && !contains(name, ".")) name = module + "." + name;
    return named(name);
}

Code& Codes::named(const std::string& qualname) {
    auto& known = by_name_[qualname];
    if (known == nullptr) {
        known = &codes_.emplace_back();
        known->row.id = ledger_.next<CodeId>();
        known->row.name = qualname.substr(qualname.find_last_of(".:") + 1);
        known->row.qualname = qualname;
        ledger_.append(known->row);
    }
    return *known;
}

std::string Codes::sourceOf(Handle path, Handle globals) {
    const auto lines = call(peek(imported("linecache"), "getlines"_py), path, globals ? globals : Handle(Py_None));
    return lines ? text(attempt(PyUnicode_Join((""_py).ptr(), lines.ptr()))) : "";
}

void Codes::keepSource(File& file, Handle globals) {
    if (file.has_source) return;
    const auto source = sourceOf(file.path, globals);
    file.has_source = !source.empty();
    if (file.has_source) ledger_.append(SourceRow{file.id, {cut(source, limits::source_file, limits::cut_mark)}});
}

void Codes::keepSource(const Code& code, Handle globals) {
    if (const auto found = files_.find(code.path); found != files_.end()) keepSource(found->second, globals);
}

Line Codes::line(Handle path, int number) {
    auto& known = file(path);
    keepSource(known, {});
    return {known.id, number};
}

}  // namespace unspool::capture
