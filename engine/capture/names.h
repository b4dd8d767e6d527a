// The ids of the names of variables and attributes.
#pragma once

#include "engine/capture/row_writer.h"
#include "engine/python/object.h"

namespace unspool::capture {

/// Python interns names, so they are looked up by address. Each is kept alive as long as this is.
class Names {
public:
    explicit Names(RowWriter& writer) : writer_(writer) {}

    TextId idOf(python::Handle name) {
        if (const auto* known = ids_.find(name.ptr())) return known->second;
        const auto id = writer_.name(python::text(name));
        ids_[name.ptr()] = {python::hold(name), id};
        return id;
    }

private:
    RowWriter& writer_;
    FlatMap<PyObject*, std::pair<python::Object, TextId>> ids_;
};

}  // namespace unspool::capture
