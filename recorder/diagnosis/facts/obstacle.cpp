#include "recorder/diagnosis/facts/obstacle.h"

#include <algorithm>

#include "recorder/diagnosis/topics.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// The frames of PyTorch's and Python's own under the line that is blamed.
std::span<const Site> underOrigin(const CallPath& path) {
    return {path.begin(), std::ranges::find_if(path, &Site::isModels)};
}

std::string calleeOf(const Recording& recording, const ProblemRow& problem, const CallPath& path) {
    if (const auto under = underOrigin(path);
        !under.empty() && under.back().owner == Owner::python && given(under.back().step)) {
        const std::filesystem::path file = under.back().at.path;
        const auto module = file.stem() == "__init__" ? file.parent_path().filename() : file.stem();
        return contains(under.back().function, ".") ? under.back().function
                                                    : module.string() + "." + under.back().function;
    }
    // The verdict is on the code that would have run, which may be a decorator's.
    const auto named = nameIn(problem, Named::callee);
    const auto qualname =
        given(problem.verdict) ? recording.code(recording.get<VerdictRow>(problem.verdict).code).qualname : "";
    return withoutLocals(!named.empty() && (qualname.empty() || (contains(qualname, ".") && !qualname.ends_with(named)))
                             ? named
                             : qualname);
}

}  // namespace

Cause stoppingCause(const ProblemRow& problem) {
    return problem.trigger == Cause::unknown ? problem.cause : problem.trigger;
}

Obstacle::Obstacle(const Recording& recording, const ProblemRow& problem)
    : row(problem),
      cause(stoppingCause(problem)),
      path(pathOf(recording, problem)),
      origin(originIn(path)),
      code(origin == nullptr ? Code() : codeAt(recording, *origin)),
      callee(calleeOf(recording, problem, path)) {}

bool runsIn(const Recording& recording, const Obstacle& obstacle, std::string_view part) {
    if (given(obstacle.row.verdict)) {
        const auto file = recording.code(recording.get<VerdictRow>(obstacle.row.verdict).code).file;
        if (contains(recording.line(file, 0).path, part)) return true;
    }
    return std::ranges::any_of(underOrigin(obstacle.path),
                               [&](const Site& each) { return contains(each.at.path, part); });
}

std::span<const Site> framesUnder(const Recording& recording, const CallPath& path, CompileId entry) {
    const auto first = underOrigin(path).size();
    const auto above = callerPath(recording, compileOf(recording, entry).caller).size();
    return std::span(path).subspan(first, path.size() - std::min(path.size(), first + above));
}

const Site* sideCallOn(const Recording& recording, const CallPath& path, CompileId entry) {
    const auto frames = framesUnder(recording, path, entry);
    for (auto index = frames.size(); index-- > 1;) {
        if (frames[index].owner != Owner::user || frames[index - 1].owner != Owner::user) continue;
        const auto statement = codeAt(recording, frames[index]).statement();
        if (statement->is(Syntax::evaluation) && statement.part(0)->is(Syntax::call) &&
            ("." + frames[index - 1].function).ends_with("." + std::string(statement.part(0)->lastName())))
            return &frames[index];
    }
    return nullptr;
}

std::optional<VerdictRow> callBehindSplit(const Recording& recording, const ProblemRow& problem) {
    if (!says(problem, Sign::failed_resume)) return std::nullopt;
    return recording.database().first<VerdictRow>(
        "SELECT * FROM verdict WHERE compile = ? AND step < ? AND outcome IN (?, ?) ORDER BY step DESC LIMIT 1",
        problem.compile, problem.step, Outcome::skipped, Outcome::failed);
}

const Site* torchsLineIn(const CallPath& path) {
    const auto under = underOrigin(path);
    if (under.empty() || under.size() == path.size()) return nullptr;
    // The tracer's stand-ins for builtins do only what the caller's line asks for.
    const auto& line = under.front();
    return line.owner == Owner::torch && given(line.step) && !contains(line.at.path, "/_dynamo/") ? &line : nullptr;
}

}  // namespace unspool
