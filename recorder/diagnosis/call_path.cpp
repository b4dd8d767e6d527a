#include "recorder/diagnosis/call_path.h"

#include <algorithm>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

/// Its cache folder can have any name. A file in it is named by a hash, in a folder of two of that hash's letters.
bool isInductorsFile(std::string_view path) {
    constexpr std::size_t hash_length = 52;
    const auto name = baseName(path);
    return contains(path, "/torchinductor_") ||
           (name.starts_with('c') && name.find('.') == hash_length &&
            path.substr(0, path.size() - name.size()).ends_with("/" + std::string(name.substr(1, 2)) + "/"));
}

template <class Row>
class RowCache {
public:
    explicit RowCache(const Recording& /*recording*/) {}

    const Row& get(const Recording& recording, decltype(Row::id) id) const {
        static const Row none;
        if (!given(id)) return none;
        const auto found = rows_.find(id);
        return found != rows_.end() ? found->second : rows_.emplace(id, recording.get<Row>(id)).first->second;
    }

private:
    mutable std::unordered_map<decltype(Row::id), Row> rows_;
};

/// A comprehension is part of the function that it is written in.
std::string functionOf(const CodeRow& code) {
    auto name = withoutLocals(code.qualname);
    const bool is_comprehension = name.ends_with("comp>") || name.ends_with("<genexpr>");
    return is_comprehension && contains(name, ".") ? name.substr(0, name.rfind('.')) : name;
}

const Site* firstIn(const CallPath& path, bool (*fits)(const Site&)) {
    const auto found = std::ranges::find_if(path, fits);
    return found == path.end() ? nullptr : &*found;
}

}  // namespace

const CompileRow& compileOf(const Recording& recording, CompileId id) {
    return recording.derived<RowCache<CompileRow>>().get(recording, id);
}

const CallerRow& callerOf(const Recording& recording, CallerId id) {
    const auto& row = recording.derived<RowCache<CallerRow>>().get(recording, id);
    if (given(id) && row.outer >= id) throw Damaged("a frame is its own caller");
    return row;
}

std::string packageOf(std::string_view path) {
    constexpr std::string_view folder = "-packages/";
    const auto at = path.rfind(folder);
    if (at == std::string_view::npos) return {};
    path.remove_prefix(at + folder.size());
    return std::string(path.substr(0, path.find_first_of("/.")));
}

Owner ownerOf(const Recording& recording, const SourceLine& line) {
    if (line.path.empty() || line.path.starts_with("<eval_with_key>") || line.path.starts_with("<frozen"))
        return Owner::python;
    if (recording.isUsers(line.file)) return isInductorsFile(line.path) ? Owner::torch : Owner::user;
    const auto package = packageOf(line.path);
    if (package == "torch" || package == "unspool" || (package.empty() && contains(line.path, "/torch/")))
        return Owner::torch;
    return package.empty() ? Owner::python : Owner::library;
}

CallPath tracedPath(const Recording& recording, StepId step) {
    CallPath path;
    while (given(step) && step <= recording.lastStep()) {
        const auto& row = recording.derived<RowCache<StepRow>>().get(recording, step);
        const auto& instruction = recording.instruction(row.instruction);
        const auto& code = recording.original(instruction.code);
        auto at = recording.line(code.file, instruction.line);
        const auto owner = ownerOf(recording, at);
        path.push_back({std::move(at), owner, functionOf(code), {}, step});
        const auto call = recording.derived<RowCache<RunRow>>().get(recording, row.run).call_step;
        if (call >= step || path.size() >= limits::frame_depth) throw Damaged("a frame is its own caller");
        step = call;
    }
    return path;
}

CallPath callerPath(const Recording& recording, CallerId caller) {
    CallPath path;
    for (; given(caller) && path.size() < limits::frame_depth; caller = callerOf(recording, caller).outer) {
        const auto& row = callerOf(recording, caller);
        if (row.function.empty()) continue;  // it names a pytest test
        auto at = recording.line(row.file, row.line);
        const auto owner = ownerOf(recording, at);
        path.push_back({std::move(at), owner, row.function, row.module});
    }
    return path;
}

CallPath wholePath(const Recording& recording, StepId step) {
    auto path = tracedPath(recording, step);
    if (!path.empty()) {
        const auto caller = compileOf(recording, attemptAt(recording, step).compile).caller;
        std::ranges::move(callerPath(recording, caller), back_inserter(path));
    }
    return path;
}

CallPath pathOf(const Recording& recording, const ProblemRow& problem) {
    if (given(problem.caller)) return callerPath(recording, problem.caller);
    auto path = tracedPath(recording, problem.step);
    std::ranges::move(callerPath(recording, compileOf(recording, problem.compile).caller), back_inserter(path));
    return path;
}

const Site* originIn(const CallPath& path) {
    return firstIn(path, [](const Site& each) { return each.isModels(); });
}

bool isInExport(const CallPath& path) {
    return firstIn(path, [](const Site& each) {
               return each.owner == Owner::torch &&
                      (contains(each.at.path, "/torch/export/") || contains(each.at.path, "/torch/onnx/"));
           }) != nullptr;
}

const Site* usersIn(const CallPath& path) {
    return firstIn(path, [](const Site& each) { return each.owner == Owner::user; });
}

}  // namespace unspool
