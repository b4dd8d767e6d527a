// What kind of thing each of Dynamo's tracker classes stands for, and which callable a function tracker means.
#pragma once

#include <vector>

#include "engine/capture/codes.h"

namespace unspool::dynamo {

struct TrackerClass {
    std::string name;
    ValueKind kind{};
    FunctionKind function{};
    std::string_view type;              // the Python type, when the class alone decides it
    std::vector<python::Handle> parts;  // fields that hold other trackers
    bool deleted = false;               // marks a slot as empty
    enum class CellName : std::uint8_t { no, of_root, of_maker } cell_name{};  // up to 2.5, a cell may be only a name
};

const TrackerClass& classOf(python::Handle tracker);

/// The tracker behind a lazy one if it has been realised, else the tracker itself.
python::Object realised(python::Handle tracker);

struct Callee {
    capture::Code* code = nullptr;
    python::Object callable;  // null for a function made inside the trace
    bool disabled = false;
    bool cached = false;               // behind functools.lru_cache
    Cause treatment = Cause::unknown;  // if it is marked or listed for one of its own, such as `constant_result`
};

/// Sees through partials, methods and wrappers. `code` is null if the tracker names no callable.
Callee calleeOf(python::Handle tracker, capture::Codes& codes);

/// The Python type that a tracker stands for, or empty if that is unknown.
std::string_view pythonTypeOf(python::Handle tracker);

}  // namespace unspool::dynamo
