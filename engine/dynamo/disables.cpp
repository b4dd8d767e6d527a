#include "engine/dynamo/disables.h"

#include <frameobject.h>

#include "engine/capture/codes.h"

namespace unspool::dynamo {

using namespace python;

namespace {

std::string keyOf(Handle function) {
    if (function && PyMethod_Check(function.ptr())) function = PyMethod_GET_FUNCTION(function.ptr());
    if (function && PyFunction_Check(function.ptr())) function = PyFunction_GET_CODE(function.ptr());
    if (!function || !PyCode_Check(function.ptr())) return {};
    const auto* code = reinterpret_cast<PyCodeObject*>(function.ptr());
    return text(code->co_filename) + ":" + std::to_string(code->co_firstlineno) + ":" + text(code->co_name);
}

}  // namespace

void Disables::applied(Handle function, bool recursive) {
    const auto key = keyOf(function);
    const auto torch = capture::folderOf("torch");
    for (auto frame = hold(reinterpret_cast<PyObject*>(PyEval_GetFrame())); present(frame) && !key.empty();
         frame = peek(frame, "f_back"_py)) {
        const auto code = peek(frame, "f_code"_py);
        const auto path = peek(code, "co_filename"_py);
        if (!text(path).starts_with(torch)) {
            applications_[key] = {path, smallInteger(peek(frame, "f_lineno"_py)), recursive};
            return;
        }
        if (const auto name = text(peek(code, "co_name"_py)); name != "disable" && name != "wrap") return;
    }
}

const Disables::Application* Disables::find(Handle function) const {
    const auto found = applications_.find(keyOf(function));
    return found == applications_.end() ? nullptr : &found->second;
}

}  // namespace unspool::dynamo
