#include "engine/dynamo/late_hooks.h"

#include <algorithm>

namespace unspool::dynamo {

using namespace python;

namespace {

bool hasForwardHooks(Handle module) {
    return std::ranges::any_of(std::array{"_forward_hooks"_py, "_forward_pre_hooks"_py}, [&](Handle name) {
        const auto hooks = peek(module, name);
        return hooks && PyDict_Check(hooks.ptr()) && PyDict_Size(hooks.ptr()) > 0;
    });
}

}  // namespace

void LateHooks::called(Handle callee, const ProblemRow& site) {
    if (!inherits(callee, "Module")) return;
    if (hasForwardHooks(callee)) {
        unhooked_.erase(callee.ptr());
    } else {
        unhooked_[callee.ptr()] = {WeakIdentity(callee), site.code, site.compile, site.step, site.file, site.line};
    }
}

void LateHooks::store(capture::RowWriter& writer) {
    const auto all = std::exchange(unhooked_, {});
    if (!isTrue(attribute(imported("torch._dynamo.config"_py), "skip_nnmodule_hook_guards"_py))) return;
    const Traced* first = nullptr;
    std::int64_t count = 0;
    for (const auto& [address, each] : all) {
        if (!hasForwardHooks(each.module.object())) continue;
        ++count;
        if (first == nullptr || each.step < first->step) first = &each;
    }
    if (first == nullptr) return;
    ProblemRow problem;
    problem.kind = ProblemKind::hazard;
    problem.cause = Cause::frozen_value;
    problem.code = first->code;
    problem.compile = first->compile;
    problem.step = first->step;
    problem.file = first->file;
    problem.line = first->line;
    problem.count = count;
    problem.title = "forward hooks";
    problem.context = typeName(first->module.object());
    writer.count(std::move(problem));
}

}  // namespace unspool::dynamo
