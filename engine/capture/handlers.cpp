#include "engine/capture/handlers.h"

#include <map>
#include <vector>

#include "engine/capture/outline.h"
#include "engine/capture/source_files.h"
#include "engine/python/frame.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

/// An `except` clause, or a `contextlib.suppress`.
struct Handler {
    std::vector<std::string> classes;  // as they are spelled: "torch.linalg.LinAlgError"
    bool raises = false, reports = false;
};

bool isNode(Handle node, std::string_view kind) {
    return node && typeName(node).substr(typeName(node).rfind('.') + 1) == kind;
}

std::string dottedName(Handle node) {
    if (isNode(node, "Attribute")) return dottedName(peek(node, "value"_py)) + "." + text(peek(node, "attr"_py));
    return text(peek(node, "id"_py));
}

std::string calledName(Handle node) {
    const auto name = isNode(node, "Call") ? dottedName(peek(node, "func"_py)) : "";
    return name.substr(name.rfind('.') + 1);
}

void addClasses(Handle node, Handler& handler) {
    const auto parts = isNode(node, "Tuple") ? peek(node, "elts"_py) : Object();
    for (PyObject* each : items(parts)) addClasses(each, handler);
    if (!parts) handler.classes.push_back(present(node) ? dottedName(node) : "BaseException");
}

void readBody(Handle node, Handler& handler) {
    static const auto reporting =
        split("exit _exit quit abort fail exception print_exc print_exception format_exc", ' ');
    handler.raises |= isNode(node, "Raise");
    handler.reports |= std::ranges::count(reporting, calledName(node)) > 0;
    const auto fields = items(node).empty() ? peek(node, "_fields"_py) : Object();
    for (PyObject* each : items(fields)) readBody(peek(node, each), handler);
    for (PyObject* each : items(node)) readBody(each, handler);
}

bool spans(Handle node, int line) {
    return smallInteger(peek(node, "lineno"_py)) <= line && line <= smallInteger(peek(node, "end_lineno"_py));
}

/// The handlers around a line, innermost first.
void findHandlers(Handle node, int line, std::vector<Handler>& found) {
    for (const Handle part : {"body"_py, "cases"_py, "handlers"_py, "orelse"_py, "finalbody"_py}) {
        const auto children = peek(node, part);
        for (PyObject* child : items(children)) {
            if (isNode(child, "match_case")) findHandlers(child, line, found);
            if (!spans(child, line)) continue;
            if (isNode(node, "FunctionDef") || isNode(node, "AsyncFunctionDef")) found.clear();
            std::vector<Handler> own_handlers;
            const auto clauses = part.is("body"_py) ? peek(node, "handlers"_py) : Object();
            for (PyObject* clause : items(clauses)) {
                addClasses(peek(clause, "type"_py), own_handlers.emplace_back());
                readBody(peek(clause, "body"_py), own_handlers.back());
            }
            const auto managers = peek(node, "items"_py);
            for (PyObject* manager : items(managers)) {
                const auto made = peek(manager, "context_expr"_py);
                const auto classes = calledName(made) == "suppress" ? peek(made, "args"_py) : Object();
                for (PyObject* each : items(classes)) addClasses(each, own_handlers.emplace_back());
            }
            found.insert(found.begin(), own_handlers.begin(), own_handlers.end());
            return findHandlers(child, line, found);
        }
    }
}

// Parsing a file is slow, and the same exception may pass the same lines at every step of training.
std::vector<Handler> handlersOf(Handle frame) {
    struct Known {
        WeakIdentity code;
        std::vector<Handler> handlers;
    };
    static auto& all = *new std::map<std::pair<PyObject*, int>, Known>;
    const auto code = codeOf(frame);
    const auto table = attribute(code, "co_exceptiontable"_py);
    if (table && PyBytes_GET_SIZE(table.ptr()) == 0) return {};
    const std::pair place(code.ptr(), python::lineOf(frame));
    if (const auto known = all.find(place); known != all.end() && known->second.code.saw(code))
        return known->second.handlers;
    const auto path = peek(code, "co_filename"_py);
    std::vector<Handler> found;
    findHandlers(parse(textOfFile(path, peek(frame, "f_globals"_py)), path, false), place.second, found);
    all[place] = {WeakIdentity(code), found};
    return found;
}

Object classNamed(const std::string& spelling, Handle frame) {
    Object found;
    for (const auto piece : split(spelling, '.')) {
        const auto name = attempt(PyUnicode_InternFromString(std::string(piece).c_str()));
        if (piece.data() != spelling.data()) {
            found = peek(found, name);
            continue;
        }
        found = hold(variableNamed(frame, name));
        for (const Handle scope : {"f_globals"_py, "f_builtins"_py}) {
            if (!found) found = hold(entry(attribute(frame, scope), name));
        }
    }
    return found;
}

}  // namespace

bool isExpected(Handle exception) {
    for (auto frame = currentFrame(); frame; frame = callerOf(frame)) {
        for (const auto& handler : handlersOf(frame)) {
            for (const auto& spelling : handler.classes) {
                const auto caught = classNamed(spelling, frame);
                if (!caught || handler.raises || PyErr_GivenExceptionMatches(exception.ptr(), caught.ptr()) == 0)
                    continue;
                return !handler.reports && PyErr_GivenExceptionMatches(PyExc_Exception, caught.ptr()) == 0;
            }
        }
    }
    return false;
}

}  // namespace unspool::capture
