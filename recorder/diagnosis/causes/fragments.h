// Which compiles happened only because of a break: the rest of a broken function, and the callees of one.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "recorder/diagnosis/call_path.h"

namespace unspool {

/// It must hear of breaks and be asked about calls in the order that they happened.
class Fragments {
public:
    struct Parent {
        std::size_t finding = 0;
        CompileId entry{};
        bool was_inlined = false;  // the trace had gone through this call unharmed before it broke
    };

    explicit Fragments(const Recording& recording) : recording_(recording) {}

    /// A compiled function makes the call on this line as plain Python.
    void cutAt(const SourceLine& line, Parent parent);
    /// A function runs as plain Python. It had been traced up to `line`.
    void lost(const CodeRow& function, int line, Parent parent);
    std::optional<Parent> parentOf(CallerId caller) const;
    /// For code on a line that runs as plain Python.
    std::optional<Parent> parentAt(FileId file, int line) const;
    /// The same for a recording that has no callers, where only the rest of a function can be told.
    std::optional<Parent> parentOf(const CodeRow& code) const;

private:
    struct Lost {
        int last_line = 0, traced_to = 0;
        Parent parent;
    };

    const Recording& recording_;
    std::map<std::pair<FileId, int>, Parent> cuts_;
    std::map<std::pair<FileId, int>, Lost> lost_;
};

}  // namespace unspool
