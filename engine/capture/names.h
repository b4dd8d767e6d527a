// The ids of the names of variables and attributes.
#pragma once

#include "engine/capture/row_writer.h"
#include "engine/python/identity_map.h"

namespace unspool::capture {

/// Python interns names, so they are looked up by address. Each is kept alive as long as this is.
class Names {
public:
    explicit Names(RowWriter& writer) : writer_(writer) {}

    TextId idOf(python::Handle name) {
        const auto* known = ids_.find(name);
        return known != nullptr ? *known : ids_.add(name, writer_.name(python::text(name)));
    }

private:
    RowWriter& writer_;
    python::IdentityMap<TextId> ids_;
};

}  // namespace unspool::capture
