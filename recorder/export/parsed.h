// A recording's JSON, read with its limits checked. Private to the exporters.
#pragma once

#include <nlohmann/json.hpp>

#include "recorder/format/error.h"
#include "recorder/format/limits.h"

namespace unspool {

using Json = nlohmann::json;

/// Null for empty text.
inline Json parsed(const std::string& text) {
    const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
        if (depth > 6 * limits::argument_depth) throw Damaged("a graph node's arguments are nested past the limit");
        return true;
    };
    return text.empty() ? Json() : Json::parse(text, limit_depth);
}

/// Runs an exporter, turning JSON of the wrong shape into the error that it is.
template <class Export>
auto readingJson(const Export& work) {
    try {
        return work();
    } catch (const Json::exception& error) {
        throw Damaged(std::string("a graph node cannot be read: ") + error.what());
    }
}

}  // namespace unspool
