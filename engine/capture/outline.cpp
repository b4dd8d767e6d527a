#include "engine/capture/outline.h"

#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

int lineOf(Handle node, Handle which = "lineno"_py) {
    return smallInteger(peek(node, which));
}

/// `no_grad` for `torch.no_grad()`.
std::string lastNameOf(Handle expression) {
    if (typeName(expression).ends_with("Call")) return lastNameOf(peek(expression, "func"_py));
    const auto name = text(peek(expression, typeName(expression).ends_with("Attribute") ? "attr"_py : "id"_py));
    return name.empty() ? "?" : name;
}

std::string keywordOf(Handle node) {
    auto kind = typeName(node);
    kind.remove_prefix(kind.rfind('.') + 1);
    if (kind.starts_with("Async")) kind.remove_prefix(std::string_view("Async").size());
    if (kind == "FunctionDef" || kind == "ClassDef") return kind == "ClassDef" ? "class" : "def";
    if (kind.starts_with("Try")) return "try";
    return kind == "For" || kind == "While" || kind == "With" || kind == "If" ? lowered(kind) : "";
}

/// The last line of what stands between a statement's keyword and its colon.
int headerEndOf(Handle node) {
    int end = lineOf(node);
    for (const Handle part : {"iter"_py, "test"_py}) end = std::max(end, lineOf(peek(node, part), "end_lineno"_py));
    const auto managers = peek(node, "items"_py);
    for (PyObject* each : items(managers)) end = std::max(end, lineOf(peek(each, "context_expr"_py), "end_lineno"_py));
    return end;
}

void collect(Handle node, std::string scope, std::vector<SourceStatement>& all) {
    if (auto keyword = keywordOf(node); !keyword.empty()) {
        SourceStatement made{std::move(keyword), {}, lineOf(node), headerEndOf(node), lineOf(node, "end_lineno"_py)};
        const auto decorators = peek(node, "decorator_list"_py);
        if (!items(decorators).empty()) made.line = lineOf(items(decorators)[0]);
        if (made.keyword == "def" || made.keyword == "class") {
            made.name = scope + text(peek(node, "name"_py));
            scope = made.name + ".";
        }
        const auto managers = peek(node, "items"_py);
        for (PyObject* each : items(managers))
            made.name += (made.name.empty() ? "" : ",") + lastNameOf(peek(each, "context_expr"_py));
        all.push_back(std::move(made));
    }
    for (const Handle part : {"body"_py, "cases"_py, "handlers"_py, "orelse"_py, "finalbody"_py}) {
        const auto children = peek(node, part);
        for (PyObject* each : items(children)) collect(each, scope, all);
    }
}

}  // namespace

// `catch_warnings` would make the program's own warnings show again, so a filter is put in by hand.
Object parse(const std::string& source, Handle path, bool to_code) {
    const auto filters = peek(imported("warnings"_py), "filters"_py);
    const auto ignore_all = own(Py_BuildValue("(sOOOi)", "ignore", Py_None, PyExc_Warning, Py_None, 0));
    const bool filtered =
        filters && PyList_Check(filters.ptr()) && PyList_Insert(filters.ptr(), 0, ignore_all.ptr()) == 0;
    PyCompilerFlags flags{PyCF_IGNORE_COOKIE | (to_code ? 0 : PyCF_ONLY_AST), PY_MINOR_VERSION};
    PyObject* result = Py_CompileStringObject(source.c_str(), path.ptr(), Py_file_input, &flags, -1);
    if (filtered && !items(filters).empty() && items(filters)[0] == ignore_all.ptr())
        PyList_SetSlice(filters.ptr(), 0, 1, nullptr);
    return attempt(result);
}

std::vector<SourceStatement> statementsOf(const std::string& source, Handle path) {
    std::vector<SourceStatement> all;
    collect(parse(source, path, false), {}, all);
    return all;
}

}  // namespace unspool::capture
