// Reads from recordings what a baseline holds.
#include "recorder/report/baseline.h"

#include <map>
#include <utility>

#include "recorder/diagnosis/causes/baseline_findings.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/calls.h"
#include "recorder/replay/job.h"
#include "recorder/replay/read_lock.h"
#include "recorder/report/progress.h"

namespace unspool {
namespace {

constexpr std::size_t most_known_tests = 5;

/// The engine stores the running test as an outermost frame with no function.
std::string testOf(const Recording& recording, CallerId caller) {
    while (given(callerOf(recording, caller).outer)) caller = callerOf(recording, caller).outer;
    const auto& outermost = callerOf(recording, caller);
    return outermost.function.empty() ? outermost.module : "";
}

std::string testOf(const Recording& recording, CompileId compile) {
    return testOf(recording, compileOf(recording, compile).caller);
}

// A test that recompiles another's graph carries on that test's count: run alone, it might have made them all itself.
void addTestsAndRecompiles(const Recording& recording, RunFinding& seen) {
    std::map<std::string, int> carried;
    std::map<std::string, int> own;
    auto problems = seen.finding.problems;
    std::ranges::sort(problems);
    for (const auto id : problems) {
        const auto row = recording.get<ProblemRow>(id);
        const auto test = given(row.caller) ? testOf(recording, row.caller) : testOf(recording, row.compile);
        if (!test.empty()) seen.known.tests.insert(test);
        if (row.kind != ProblemKind::recompile) continue;
        const auto earlier = given(row.earlier) ? testOf(recording, row.earlier) : test;
        const auto count = static_cast<int>(std::clamp<std::int64_t>(row.count, 1, 1'000'000));
        const auto before = std::max(carried[test], carried[earlier]);
        seen.known.recompiles = std::max(seen.known.recompiles, carried[test] = before + count);
        if (earlier == test) seen.own_recompiles = std::max(seen.own_recompiles, own[test] += count);
    }
}

RunFinding runFindingOf(const Recording& recording, const Finding& finding) {
    const auto code = finding.cause == Cause::guard_failed ? lastNameIn(changesOf(finding.lead()).front().source)
                                                           : statementAt(recording, finding.at);
    RunFinding seen{{.file = std::string(baseName(finding.at.path)),
                     .function = finding.function,
                     .topic = std::string(word(finding.topic)),
                     .code = withoutAccidents(code),
                     .kind = finding.kind,
                     .reached_limit = finding.reached_limit,
                     .uncompiled = {finding.cost.uncompiled.begin(), finding.cost.uncompiled.end()}},
                    finding,
                    explain(recording, finding),
                    recording.name()};
    seen.finding.step = recording.shown(finding.step);
    for (auto& each : seen.told.evidence) each.step = recording.shown(each.step);
    addTestsAndRecompiles(recording, seen);
    return seen;
}

void merge(RunFinding& into, RunFinding other) {
    into.known.kind = std::min(into.known.kind, other.known.kind);
    into.known.recompiles = std::max(into.known.recompiles, other.known.recompiles);
    into.known.reached_limit |= other.known.reached_limit;
    into.known.tests.merge(other.known.tests);
    if (other.known.uncompiled.size() > into.known.uncompiled.size()) into.known.uncompiled = other.known.uncompiled;
    into.own_recompiles = std::max(into.own_recompiles, other.own_recompiles);
}

/// By path and name.
using Functions = std::map<std::pair<std::string, std::string>, KnownFunction>;

/// The lines of the functions that have been compiled so far.
class CompiledLines {
public:
    void add(const CodeRow& code) {
        auto first = code.line;
        auto last = code.last_line;
        auto next = last_by_first_.upper_bound({code.file, last});
        while (next != last_by_first_.begin()) {
            const auto [start, end] = *std::prev(next);
            if (start.first != code.file || end < first) break;
            first = std::min(first, start.second);
            last = std::max(last, end);
            last_by_first_.erase(start);
        }
        if (first <= last) last_by_first_[{code.file, first}] = last;
    }

    bool has(const SourceLine& at) const {
        const auto next = last_by_first_.upper_bound({at.file, at.line});
        return next != last_by_first_.begin() && std::prev(next)->first.first == at.file &&
               at.line <= std::prev(next)->second;
    }

private:
    std::map<std::pair<FileId, int>, int> last_by_first_;  // no two overlap
};

// A callee that is compiled only because its caller broke is left out: it comes and goes with harmless edits.
// Gives the compiles that are not left out.
std::set<CompileId> addCompiled(const Recording& recording, Functions& functions) {
    CompiledLines bodies;
    const auto is_in_compiled = [&](const Site& site) { return bodies.has(site.at); };
    std::set<CompileId> called;
    CompileId previous{};
    for (const auto& each : attemptsOf(recording)) {
        const auto& compile = each.compile;
        if (std::exchange(previous, compile.id) == compile.id) continue;
        const auto& code = recording.original(compile.code);
        const bool is_piece = given(recording.code(compile.code).original) ||
                              std::ranges::any_of(callerPath(recording, compile.caller), is_in_compiled);
        if (!is_piece) called.insert(compile.id);
        if (compile.state != CompileState::compiled) continue;
        bodies.add(code);
        if (is_piece) continue;
        const auto path = compile.function.empty() ? recording.line(code.file, 0).path : "";
        const auto name = nameOfCompiled(recording, compile.id);
        auto& known =
            functions.try_emplace({path, name}, KnownFunction{std::string(baseName(path)), name}).first->second;
        if (auto test = testOf(recording, compile.caller); !test.empty()) known.tests.insert(std::move(test));
    }
    return called;
}

/// Gathers the places where each function's graph is cut. They come from the problems themselves, since a finding
/// stands for all the callers of a line, and for all that break on it.
class BreakPlaces {
public:
    void add(const Recording& recording, const std::set<CompileId>& called) {
        eachProblem(recording, [&](const Problem& problem) {
            const auto& row = problem.first;
            if (!isBlocker(row) || !given(row.compile)) return;
            const auto path = tracedPath(recording, row.step);
            const bool is_all_pytorchs = std::ranges::none_of(path, &Site::isModels);
            // PyTorch's own frames change with its version. They count only if the program compiled one itself.
            for (const auto& site : path) {
                if (site.isModels() || (is_all_pytorchs && &site == &path.back() && called.contains(row.compile)))
                    add(recording, row, site);
            }
        });
    }

    std::vector<RunBrokenFunction> functions() && {
        std::vector<RunBrokenFunction> all;
        for (auto& [name, seen] : functions_) {
            auto& function = all.emplace_back(RunBrokenFunction{{std::string(baseName(name.first)), name.second}});
            function.known.tests = std::move(seen.tests);
            for (auto& [span, place] : seen.places) {
                function.known.breaks.push_back(std::move(place.first));
                function.places.push_back(std::move(place.second));
            }
        }
        return all;
    }

private:
    struct Seen {
        std::map<std::array<int, 4>, std::pair<std::string, RunBrokenFunction::Place>> places;  // by span
        Tests tests;
    };

    void add(const Recording& recording, const ProblemRow& row, const Site& site) {
        const auto& instruction = recording.instruction(recording.step(site.step).instruction);
        const auto& code = recording.code(instruction.code);
        // Without columns, a second break on a line is told by being in the rest of the function after the first.
        const bool is_second = instruction.end_column == 0 && given(code.original) && code.line == instruction.line;
        auto& seen = functions_[{site.at.path, site.function}];
        if (auto test = testOf(recording, row.compile); !test.empty()) seen.tests.insert(std::move(test));
        const auto [place, is_new] = seen.places.try_emplace(
            {instruction.line, instruction.column, instruction.more_lines, is_second ? -1 : instruction.end_column});
        if (!is_new) return;
        const auto* finding = findingWith(recording, row.id);
        place->second = {withoutAccidents(statementAt(recording, site.at)),
                         {site.at, finding == nullptr ? "" : finding->id,
                          finding == nullptr ? row.title : explain(recording, *finding).headline, recording.name(),
                          recording.shown(site.step)}};
    }

    std::map<std::pair<std::string, std::string>, Seen> functions_;  // by path and name
};

void shorten(Tests& tests) {
    while (tests.size() > most_known_tests) tests.erase(std::prev(tests.end()));
}

}  // namespace

RunFindings findingsOfRun(const std::vector<std::filesystem::path>& files, const Selection& selection) {
    RunFindings run{files};
    Functions functions;
    BreakPlaces breaks;
    std::map<std::string, std::size_t> places;
    for (const auto& file : files) {
        Progress::reach("Reading recordings", run.facts.size(), files.size());
        const Recording recording(file);
        const ReadLock lock(recording);
        run.facts.push_back(recording.facts());
        breaks.add(recording, addCompiled(recording, functions));
        for (const auto* each : findingsForBaseline(recording)) {
            const auto& finding = *each;
            if (finding.expected || finding.kind == ProblemKind::cost) continue;
            // The test that calls it may have been left out, or have run in another process.
            if (finding.topic == Topic::never_called && selection.passed && (!selection.whole || files.size() > 1))
                continue;
            auto seen = runFindingOf(recording, finding);
            const auto key = formatted("{} {} {} {} {}", seen.known.topic, finding.function, seen.known.code,
                                       finding.at.path, finding.cause == Cause::guard_failed ? 0 : finding.at.line);
            if (const auto [place, is_new] = places.try_emplace(key, run.findings.size()); is_new) {
                run.findings.push_back(std::move(seen));
            } else {
                merge(run.findings[place->second], std::move(seen));
            }
        }
    }
    std::ranges::stable_sort(run.findings, {}, [](const RunFinding& each) { return severityOf(each.finding); });
    for (auto& [key, function] : functions) run.compiled.push_back(std::move(function));
    run.broken = std::move(breaks).functions();
    return run;
}

RunFindings findingsOfRun(const std::filesystem::path& source) {
    const auto files = recordingsOfRun(source);
    auto run = findingsOfRun(files);
    run.has_files_beside = files.size() > 1 && files.front() == source;
    return run;
}

void requireWhole(const std::filesystem::path& path, const Facts& facts) {
    if (facts.complete) return;
    const auto why = facts.live            ? "is still being recorded"
                     : facts.fault.empty() ? "was cut off"
                                           : "stopped early (" + facts.fault + ")";
    throw Error(formatted("{} {}, so it cannot vouch for the whole run",
                          facts.stands_for.empty() ? path.string() : facts.log, why));
}

void requireWholeIfUsed(const std::filesystem::path& path, const Facts& facts) {
    if (!facts.live || facts.compiles > 0) requireWhole(path, facts);
}

void requireWhole(const RunFindings& run) {
    for (std::size_t index = 0; index < run.files.size(); ++index) {
        if (index == 0 || !run.has_files_beside) requireWhole(run.files[index], run.facts[index]);
        requireWholeIfUsed(run.files[index], run.facts[index]);
    }
}

Baseline baselineOf(const RunFindings& run) {
    Baseline baseline{.compiled = run.compiled};
    for (const auto& facts : run.facts) {
        if (facts.torch.empty() || !baseline.torch.empty()) continue;
        baseline.engine = facts.byNative() ? "native" : "dynamo";
        baseline.torch = facts.torch.substr(0, facts.torch.find('.', facts.torch.find('.') + 1));
    }
    for (const auto& each : run.findings) baseline.findings.push_back(each.known);
    for (const auto& each : run.broken) baseline.broken.push_back(each.known);
    for (auto& each : baseline.broken) shorten(each.tests);
    for (auto& each : baseline.findings) shorten(each.tests);
    for (auto& each : baseline.compiled) shorten(each.tests);
    std::ranges::stable_sort(baseline.findings, {}, [](const KnownFinding& each) {
        return std::tie(each.file, each.function, each.topic, each.code);
    });
    std::ranges::stable_sort(baseline.compiled, {},
                             [](const KnownFunction& each) { return std::tie(each.file, each.function); });
    std::ranges::stable_sort(baseline.broken, {},
                             [](const BrokenFunction& each) { return std::tie(each.file, each.function); });
    return baseline;
}

}  // namespace unspool
