#include "app/cli/read.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "recorder/export/export.h"
#include "recorder/format/text.h"
#include "recorder/replay/job.h"
#include "recorder/report/json.h"
#include "recorder/report/terminal.h"

namespace unspool::cli {
namespace {

std::set<ProblemKind> kindsNamed(const std::vector<std::string>& names) {
    std::set<ProblemKind> kinds;
    for (const auto& name : names) {
        auto plain = lowered(trimmed(name));
        if (plain.ends_with('s')) plain.pop_back();
        if (plain != "any" && !fromWord<ProblemKind>(plain)) {
            throw Error(fmt::format(
                "there is no kind of problem '{}': use error, skip, break, recompile, hazard or any", name));
        }
        for (const auto each : words<ProblemKind>()) {
            if (plain == "any" || plain == each) kinds.insert(*fromWord<ProblemKind>(each));
        }
    }
    return kinds;
}

int graphNumbered(const std::string& name) {
    int number = 1;
    const char* end = name.data() + name.size();
    if (const auto read = std::from_chars(name.data(), end, number);
        !name.empty() && (read.ptr != end || read.ec != std::errc())) {
        throw Error(fmt::format("'{}' is not a graph: give a number from 1, or 'all'", name));
    }
    return number;
}

}  // namespace

void print(std::string_view text) {
    const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
    if (!written && errno != EPIPE) throw Error("cannot write the output: " + std::generic_category().message(errno));
}

int summary(const ReadOptions& options) {
    const auto forbidden = kindsNamed(options.fail_on);
    // A break that cost a whole frame is listed as a skip. It is a break all the same.
    const auto fails = [&](const Problem& each) {
        const auto& row = each.first;
        const bool broke =
            row.kind == ProblemKind::skip && row.trigger != Cause::unknown && row.cause != Cause::suppressed_error;
        return !row.folded && (forbidden.contains(row.kind) || (broke && forbidden.contains(ProblemKind::break_)));
    };
    const auto detail = options.all ? Detail::all : Detail::screen;
    if (std::error_code ignored; std::filesystem::is_directory(options.file, ignored)) {
        const auto job = readJob(recordingsIn(options.file));
        print(options.json ? summaryJson(job) : summaryText(job, options.file, detail));
        if (!job.unreadable.empty()) throw Error(job.unreadable.front());
        return std::ranges::any_of(job.problems, fails, &JobProblem::problem) ? 1 : 0;
    }
    const Recording recording(options.file);
    print(options.json ? summaryJson(recording) : summaryText(recording, detail));
    return !forbidden.empty() && std::ranges::any_of(problemsOf(recording), fails) ? 1 : 0;
}

int explainFunction(const ReadOptions& options) {
    const Recording recording(options.file);
    const auto answer = why(recording, options.subject);
    print(options.json ? whyJson(recording, answer) : whyText(recording, answer));
    return 0;
}

int show(const ReadOptions& options) {
    const Recording recording(options.file);
    const auto step = stepNamed(recording, options.subject);
    print(options.json ? showJson(recording, step) : showText(recording, step));
    return 0;
}

int exportGraph(const ReadOptions& options) {
    const auto format = options.format.empty() ? exportFormatFor(options.output) : exportFormatNamed(options.format);
    const Recording recording(options.file);
    if (lowered(options.graph) == "all") {
        if (options.output.empty()) throw Error("--graph all needs a folder: add -o DIR");
        for (const auto& path : exportAll(recording, format, options.output)) print(oneLine(path.string()) + "\n");
        return 0;
    }
    const auto graph = options.subject.empty() ? numberedGraph(recording, graphNumbered(options.graph))
                                               : partialGraph(recording, stepNamed(recording, options.subject));
    if (options.output.empty() || options.output == "-") {
        print(exportText(recording, graph, format));
    } else {
        exportFile(recording, graph, format, options.output);
    }
    return 0;
}

int compare(const ReadOptions& options) {
    const Recording before(options.file);
    const Recording after(options.subject);
    const auto found = diff(before, after);
    print(options.json ? diffJson(before, after, found) : diffText(before, after, found));
    return found.empty() ? 0 : 1;
}

}  // namespace unspool::cli
