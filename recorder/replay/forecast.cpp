#include "recorder/replay/forecast.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "recorder/format/statements.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

constexpr std::size_t most_frames = 3;

/// The context managers that Dynamo enters again after a break.
constexpr std::array resumable{"no_grad",     "enable_grad",      "set_grad_enabled", "inference_mode",
                               "autocast",    "record_function",  "sdpa_kernel",      "patch_dynamo_config",
                               "nullcontext", "dont_skip_tracing"};

/// `line` is inside the statement. Dynamo can resume after a break in a header.
bool stopsDynamo(const Recording& recording, const Compound& statement, const SourceLine& line) {
    if (statement.keyword == "try") return true;
    if (line.line <= statement.last_line) return false;
    if (statement.keyword != "with") return statement.keyword == "for" || statement.keyword == "while";
    const auto header = recording.sourceAt(recording.line(line.file, statement.line));
    return std::ranges::none_of(resumable, [&](const char* name) { return contains(header, name); });
}

}  // namespace

std::vector<LostFrame> framesLostTo(const Recording& recording, const ProblemRow& problem) {
    std::vector<LostFrame> lost;
    if (!given(problem.step)) return lost;
    const auto frames = framesAt(recording, problem.step);
    for (const auto& frame : frames) {
        if (!frame.user || lost.size() == most_frames) continue;
        const auto source = fmt::format("{}", fmt::join(recording.source(frame.line.file), "\n"));
        const auto statements = enclosingStatements(source, frame.line.line);
        const auto found = std::ranges::find_if(statements, [&](const Compound& each) {
            return each.line >= frame.code.line && stopsDynamo(recording, each, frame.line);
        });
        // The engine knows of loops that indentation does not show, such as one written on a single line.
        const bool noted = &frame == frames.data() && (problem.block == "for" || problem.block == "try");
        if (found == statements.end() && !noted) continue;
        const LostFrame each =
            found != statements.end()
                ? LostFrame{frame.function, found->keyword, recording.line(frame.line.file, found->line)}
                : LostFrame{frame.function, problem.block, recording.line(problem.block_file, problem.block_line)};
        if (std::ranges::count(lost, each.block, &LostFrame::block) == 0) lost.push_back(each);
    }
    return lost;
}

}  // namespace unspool
