#include "engine/capture/codes.h"

#include "engine/capture/literal.h"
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

}  // namespace

Code& Codes::of(Handle code, Handle qualname) {
    if (!code || !PyCode_Check(code.ptr())) return named("<unknown>");
    if (const auto* known = by_address_.find(code.ptr()); known != nullptr && known->witness.saw(code))
        return *known->code;

    const auto* raw = reinterpret_cast<PyCodeObject*>(code.ptr());
    auto& home = files_.of(code);
    Code made;
    made.row.name = text(raw->co_name);
    made.row.qualname = text(peek(code, "co_qualname"_py));
    if (made.row.qualname.empty())
        made.row.qualname = text(qualname).ends_with(made.row.name) ? text(qualname) : made.row.name;
    made.row.qualname = withoutLocals(made.row.qualname);
    made.row.file = home.row.id;
    made.file = &home;
    made.row.line = raw->co_firstlineno;
    made.row.last_line = lastLineOf(code);
    made.row.parameters = parametersOf(code);
    if (const auto original = resumedCode(code); original && !original.is(code))
        made.row.original = of(original).row.id;
    made.path = text(raw->co_filename);
    made.user = home.row.user;
    made.in_torch = files_.isInTorch(made.path);
    made.generator = (raw->co_flags & CO_GENERATOR) != 0;
    made.row.id = writer_.next<CodeId>();
    writer_.append(made.row);
    auto& kept = codes_.emplace_back(std::move(made));
    by_address_[code.ptr()] = {WeakIdentity(code), &kept};
    return kept;
}

Code& Codes::ofCallable(Handle callable) {
    if (!callable || PyCode_Check(callable.ptr())) return of(callable);
    if (PyMethod_Check(callable.ptr())) return ofCallable(PyMethod_GET_FUNCTION(callable.ptr()));
    if (PyFunction_Check(callable.ptr()))
        return of(PyFunction_GET_CODE(callable.ptr()),
                  reinterpret_cast<PyFunctionObject*>(callable.ptr())->func_qualname);
    if (const auto* known = builtins_.find(callable.ptr())) return *known->second;
    auto name = callableName(callable);
    const auto module = PyCFunction_Check(callable.ptr()) ? moduleName(callable) : "";
    if (!module.empty() && module != "builtins" && !contains(name, ".")) name = module + "." + name;
    auto& code = named(name);
    // Naming one takes long. A bound method is not kept, since that would keep its object alive.
    PyObject* self = PyCFunction_Check(callable.ptr()) ? PyCFunction_GET_SELF(callable.ptr()) : Py_None;
    if (self == nullptr || PyModule_Check(self)) builtins_[callable.ptr()] = {hold(callable), &code};
    return code;
}

Code& Codes::named(const std::string& qualname) {
    auto& known = by_name_[qualname];
    if (known == nullptr) {
        known = &codes_.emplace_back();
        known->row.id = writer_.next<CodeId>();
        known->row.name = qualname.substr(qualname.find_last_of(".:") + 1);
        known->row.qualname = qualname;
        writer_.append(known->row);
    }
    return *known;
}

void Codes::keepSource(const Code& code, Handle globals) {
    if (code.file != nullptr) files_.keepText(*code.file, globals);
}

Line Codes::line(Handle path, int number) {
    auto& file = files_.at(path);
    files_.keepText(file);
    return {file.row.id, number};
}

}  // namespace unspool::capture
