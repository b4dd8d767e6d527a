// Writes text and recorded values as Python. Nothing from a recording reaches the output except through these.
#pragma once

#include <functional>
#include <set>

#include "recorder/export/parsed.h"
#include "recorder/format/ids.h"

namespace unspool {

/// The graph holds something that no Python file could name.
class NotExportable : public Error {
public:
    using Error::Error;
};

std::string pythonString(std::string_view text);
/// `object.name`, or a getattr call if the name is not one that Python would read as written.
std::string pythonAttribute(const std::string& object, std::string_view name);
bool isPlainIdentifier(std::string_view name);

/// Hands out identifiers that resemble the names asked for, each once.
class Identifiers {
public:
    std::string take(std::string_view wanted);
    void reserve(std::string_view name) { taken_.emplace(name); }

private:
    std::set<std::string> taken_;
};

class Expressions {
public:
    /// With `lenient`, what cannot be named becomes a stand-in to read, and not an error.
    explicit Expressions(bool lenient) : lenient_(lenient) {}

    std::function<std::string(NodeId)> node;
    std::set<std::string> imports{"torch"};
    /// Whether something that the recording left out has been given a stand-in.
    bool made_up = false;

    std::string value(const Json& json);
    /// "a, b, key=c"
    std::string arguments(const Json& arguments, std::size_t skip = 0);
    /// What stands between square brackets.
    std::string index(const Json& json);
    std::string refuse(const std::string& what, const std::string& why) const;

private:
    std::string named(const Json& json);
    std::string list(const Json& items);

    bool lenient_;
};

}  // namespace unspool
