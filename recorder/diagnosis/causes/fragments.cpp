#include "recorder/diagnosis/causes/fragments.h"

namespace unspool {

void Fragments::cutAt(const SourceLine& line, Parent parent) {
    cuts_[{line.file, line.line}] = parent;
}

void Fragments::lost(const CodeRow& function, int line, Parent parent) {
    lost_[{function.file, function.line}] = {function.last_line, line, parent};
}

std::optional<Fragments::Parent> Fragments::parentAt(FileId file, int line) const {
    if (const auto cut = cuts_.find({file, line}); cut != cuts_.end()) return cut->second;
    const auto after = lost_.upper_bound({file, line});
    if (after == lost_.begin()) return std::nullopt;
    const auto& [start, function] = *std::prev(after);
    if (start.first != file || line > function.last_line) return std::nullopt;
    return Parent{function.parent.finding, function.parent.entry, line < function.traced_to};
}

std::optional<Fragments::Parent> Fragments::parentOf(CallerId caller) const {
    if (cuts_.empty() && lost_.empty()) return std::nullopt;
    for (; given(caller); caller = callerOf(recording_, caller).outer) {
        const auto& call = callerOf(recording_, caller);
        if (const auto parent = parentAt(call.file, call.line)) return parent;
    }
    return std::nullopt;
}

std::optional<Fragments::Parent> Fragments::parentOf(const CodeRow& code) const {
    const auto cut = given(code.original) ? cuts_.find({code.file, code.line}) : cuts_.end();
    return cut == cuts_.end() ? std::nullopt : std::optional(cut->second);
}

}  // namespace unspool
