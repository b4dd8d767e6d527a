#include "engine/dynamo/sources.h"

namespace unspool::dynamo {

using namespace python;

std::string sourceName(Handle source) {
    if (!present(source)) return {};
    const auto name = attribute(source, "name"_py);
    return text(name && PyCallable_Check(name.ptr()) != 0 ? call(name) : name);  // a method in older versions
}

const Sources::Named& Sources::named(Handle source) {
    if (const auto* known = known_.find(source)) return *known;
    auto name = sourceName(source);
    const auto base = peek(source, "base"_py);
    const Named* prefix = !name.empty() && inherits(base, "Source") ? &named(base) : nullptr;
    const auto id = prefix != nullptr && name.starts_with(prefix->name)
                        ? writer_.text(std::string_view(name).substr(prefix->name.size()), prefix->id)
                        : writer_.text(name);
    return known_.add(source, {std::move(name), id});
}

}  // namespace unspool::dynamo
