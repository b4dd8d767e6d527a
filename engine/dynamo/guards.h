// Stores a compile's guards, and keeps what is needed to explain their failure later.
#pragma once

#include <unordered_map>

#include "engine/dynamo/frames.h"
#include "engine/dynamo/guarded_values.h"
#include "engine/dynamo/settings.h"

namespace unspool::dynamo {

struct GuardOrigin {
    StepId step{};
    capture::Line line;
};

class Guards {
public:
    /// The tracer added this guard. Only its address is kept, and a later guard there replaces it.
    void added(python::Handle guard, const Site& site) { added_.push_back({guard.ptr(), {site.step, site.line}}); }
    /// The trace changed an object from outside it, or that object's attribute.
    void written(python::Handle source, python::Handle attribute, StepId step);
    /// `output` is the finished OutputGraph.
    void store(capture::RowWriter& writer, CompileId compile, python::Handle output);

    /// Where the guard on a source, named as in a failure, was added.
    GuardOrigin originOf(const std::string& source) const;
    /// How a frame that is being offered differs from the one that was compiled, and its modes from those then.
    std::vector<Difference> differencesAt(python::Handle frame, const Modes& modes) const;

private:
    std::vector<std::pair<PyObject*, GuardOrigin>> added_;
    // By the name's hash: names are long, and many.
    std::unordered_map<std::size_t, GuardOrigin> by_source_;
    std::unordered_map<std::size_t, StepId> writes_;
    GuardedValues values_;
    Modes modes_ = readModes();
};

}  // namespace unspool::dynamo
