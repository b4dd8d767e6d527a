#include "recorder/replay/comparisons.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "recorder/format/text.h"
#include "recorder/replay/bundles.h"
#include "recorder/replay/checked_exports.h"
#include "recorder/replay/graphs.h"
#include "recorder/replay/provenance.h"

namespace unspool {
namespace {

constexpr std::string_view mark = "comparison ";
constexpr std::size_t most_comparisons = 10'000;

std::int64_t numberIn(std::string_view text) {
    constexpr std::int64_t largest = std::int64_t{1} << 48;
    std::int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return std::clamp<std::int64_t>(number, 0, largest);
}

struct StoredComparisons {
    explicit StoredComparisons(const Recording& recording) {
        if (recording.meta("verify").empty()) return;
        const auto& database = recording.database();
        for (const auto compile :
             database.all<CompileId>("SELECT DISTINCT compile FROM bundle WHERE kind = ?", BundleKind::comparisons)) {
            std::ranges::move(bundled<Comparison>(database, compile, BundleKind::comparisons), back_inserter(all));
            if (all.size() > most_comparisons) throw Damaged("its comparisons are past the limit");
        }
        std::ranges::sort(all, {}, &Comparison::number);
    }
    std::vector<Comparison> all;
};

struct RanInEager {
    EagerLine kind{};
    SourceLine at;
    int before = 0;
};

std::vector<RanInEager> allLinesOf(const Comparison& comparison) {
    std::vector<RanInEager> lines;
    for (auto text : split(comparison.eager_lines, '\n')) {
        const auto field = [&text] {
            const auto taken = text.substr(0, text.find(' '));
            text.remove_prefix(std::min(text.size(), taken.size() + 1));
            return taken;
        };
        const auto kind = fromWord<EagerLine>(field()).value_or(EagerLine::unknown);
        const auto line = static_cast<int>(numberIn(field()) % INT32_MAX);
        const auto before = static_cast<int>(numberIn(field()) % INT32_MAX);
        if (!text.empty()) lines.push_back({kind, {{}, std::string(text), line}, before});
    }
    return lines;
}

std::vector<RanInEager> eagerLinesOf(const Recording& recording, const Comparison& comparison) {
    auto lines = allLinesOf(comparison);
    std::erase_if(lines,
                  [](const auto& each) { return each.kind == EagerLine::asks || each.kind == EagerLine::blamed; });
    for (auto& each : lines) each.at = inRecording(recording, each.at);
    return lines;
}

/// The first step on each line that any compile traced.
struct TracedLines {
    explicit TracedLines(const Recording& recording) {
        const auto add = [&](const StepRow& step) {
            const auto& instruction = recording.instruction(step.instruction);
            steps.try_emplace({recording.code(instruction.code).file, instruction.line}, step.id);
            return true;
        };
        recording.database().each<StepRow>(
            "SELECT * FROM step WHERE id IN (SELECT min(id) FROM step GROUP BY instruction) ORDER BY id", add);
    }

    StepId stepOn(FileId file, int line) const {
        const auto found = steps.find({file, line});
        return found == steps.end() ? StepId{} : found->second;
    }

    std::map<std::pair<FileId, int>, StepId> steps;
};

std::optional<Fork> forkByEager(const Recording& recording, const std::vector<RanInEager>& lines) {
    const auto& traced = recording.derived<TracedLines>();
    std::optional<Fork> call;
    for (const auto& [kind, at, before] : lines) {
        if (kind == EagerLine::shared || given(traced.stepOn(at.file, at.line))) continue;
        const auto step = traced.stepOn(at.file, before);
        if (before == 0 && !call) call = Fork{{}, {}, at, true};
        if (before != 0 && given(step)) return Fork{recording.line(at.file, before), step, at, true};
    }
    return call;
}

std::optional<Fork> forkByTrace(const Recording& recording, const std::vector<RanInEager>& lines,
                                const CompileRow& compile) {
    std::set<std::pair<FileId, int>> ran;
    for (const auto& each : lines) ran.emplace(each.at.file, each.at.line);
    std::map<RunId, StepId> shared;  // the last step of each run, if eager ran its line too
    std::optional<Fork> fork;
    const auto follow = [&](const StepRow& step) {
        const auto& instruction = recording.instruction(step.instruction);
        const auto& code = recording.code(instruction.code);
        if (!recording.isUsers(code.file) || instruction.line <= code.line) return true;
        if (ran.contains({code.file, instruction.line})) {
            shared[step.run] = step.id;
        } else if (const auto last = shared.find(step.run); last != shared.end()) {
            fork = Fork{recording.lineOf(last->second), last->second, recording.lineOf(step.id), false};
        }
        return !fork;
    };
    recording.database().each<StepRow>("SELECT * FROM step WHERE id BETWEEN ? AND ? ORDER BY id", follow,
                                       compile.first_step, compile.last_step);
    return fork;
}

}  // namespace

std::optional<ComparedCalls> comparedCalls(const Recording& recording) {
    if (recording.meta("verify").empty()) return std::nullopt;
    const auto count = [&](const std::string& name) { return numberIn(recording.meta("verify_" + name)); };
    return ComparedCalls{count("calls"), count("agreed"),       count("explained"),        count("partly_compared"),
                         count("wrong"), count("not_compared"), count("unchecked_graphs"), count("exports")};
}

const std::vector<Comparison>& comparisonsOf(const Recording& recording) {
    return recording.derived<StoredComparisons>().all;
}

const Comparison* comparisonOf(const Recording& recording, const ProblemRow& problem) {
    if (!problem.context.starts_with(mark)) return nullptr;
    const auto& all = comparisonsOf(recording);
    const auto found = std::ranges::find(all, numberIn(problem.context.substr(mark.size())), &Comparison::number);
    return found == all.end() ? nullptr : &*found;
}

std::string markOf(const Comparison& comparison) {
    return std::string(mark) + std::to_string(comparison.number);
}

std::vector<WrongOperation> operationsOf(const Recording& recording, const Comparison& comparison) {
    if (comparison.nodes.empty() || !recording.find<GraphRow>(comparison.graph)) return {};
    std::map<std::string_view, std::string_view> operators;
    for (const auto each : split(comparison.nodes, ','))
        operators[each.substr(0, each.find(':'))] = each.substr(each.find(':') + 1);
    std::vector<WrongOperation> operations;
    for (const auto& node : finishedGraph(recording, comparison.graph).nodes) {
        if (operators.contains(node.name) && given(node.step) && node.step <= recording.lastStep())
            operations.push_back({node.id, std::string(operators.at(node.name)), node.step});
    }
    return operations;
}

std::vector<SourceLine> linesOf(const Comparison& comparison, EagerLine kind) {
    std::vector<SourceLine> lines;
    for (auto& each : allLinesOf(comparison)) {
        if (each.kind == kind) lines.push_back(std::move(each.at));
    }
    return lines;
}

SourceLine inRecording(const Recording& recording, SourceLine line) {
    line.file = recording.database().first<FileId>("SELECT id FROM file WHERE path = ?", line.path).value_or(FileId{});
    return line;
}

std::optional<Fork> forkOf(const Recording& recording, const Comparison& comparison) {
    const auto compile = recording.find<CompileRow>(comparison.compile);
    const auto lines = eagerLinesOf(recording, comparison);
    if (lines.empty() || !compile) return std::nullopt;
    auto fork = forkByEager(recording, lines);
    if (!fork || !given(fork->step)) {
        if (auto branch = forkByTrace(recording, lines, *compile)) fork = std::move(branch);
    }
    const auto operations = operationsOf(recording, comparison);
    if (fork && !operations.empty() && operations.front().step < fork->step) return std::nullopt;
    return fork;
}

std::optional<SourceLine> lostLineOf(const Recording& recording, const Comparison& comparison) {
    if (!comparison.nodes.empty() || forkOf(recording, comparison)) return std::nullopt;
    const auto lines = eagerLinesOf(recording, comparison);
    const auto lost = std::ranges::find(lines, EagerLine::lost, &RanInEager::kind);
    return lost == lines.end() ? std::nullopt : std::optional(lost->at);
}

void placeWrongResult(const Recording& recording, ProblemRow& problem) {
    const auto* comparison = comparisonOf(recording, problem);
    if (comparison == nullptr) return;
    if (exportComparisonOf(recording, *comparison) != nullptr) return placeWrongExport(recording, *comparison, problem);
    const auto compile = recording.find<CompileRow>(comparison->compile);
    if (!compile) return;
    const auto operations = operationsOf(recording, *comparison);
    auto step = operations.empty() ? compile->first_step : operations.front().step;
    if (const auto fork = forkOf(recording, *comparison); fork && given(fork->step)) step = fork->step;
    if (const auto lost = lostLineOf(recording, *comparison)) {
        const auto traced = recording.derived<TracedLines>().stepOn(lost->file, lost->line);
        if (given(traced)) step = traced;
    }
    for (const auto& each : linesOf(*comparison, EagerLine::asks)) {
        const auto traced = recording.derived<TracedLines>().stepOn(inRecording(recording, each).file, each.line);
        if (!given(traced)) continue;
        step = traced;
        break;
    }
    problem.code = compile->code;
    if (!given(step) || step > recording.lastStep()) return;
    const auto at = usersLineAt(recording, step);
    problem.step = step;
    problem.file = at.file;
    problem.line = at.line;
}

std::optional<ValueRow> sourceOfConstant(const Recording& recording, const Comparison& comparison) {
    const auto operations = operationsOf(recording, comparison);
    if (comparison.constant.empty() || operations.empty()) return std::nullopt;
    // Only an operand of the instruction itself is sure to be that number, and not another that equals it.
    constexpr int most_operands = 8;
    const auto step = recording.step(operations.front().step);
    LinkRow link{{}, step.top, step.rest};
    for (int depth = 0; depth < most_operands; ++depth) {
        auto value = recording.find<ValueRow>(link.value);
        const auto realised = recording.database().first<ValueId>(
            "SELECT value FROM slot WHERE owner = ? AND kind = ? ORDER BY step DESC LIMIT 1", owner(link.value),
            static_cast<int>(SlotKind::version));
        const auto newer = realised ? recording.find<ValueRow>(*realised) : std::nullopt;
        if (value && given(value->source) && (newer ? newer : value)->text == comparison.constant) return value;
        if (!given(link.rest)) break;
        link = recording.get<LinkRow>(link.rest);
    }
    return std::nullopt;
}

std::string keptDataOf(const Recording& recording, const Comparison& comparison) {
    std::string bytes;
    const auto gather = [&](const Packed& part) {
        for (const auto& each : takeEntries<KeptData>(part.text)) {
            if (each.comparison == comparison.number) bytes += each.bytes;
        }
        return true;
    };
    recording.database().each<Packed>("SELECT entries FROM bundle WHERE compile = ? AND kind = ? ORDER BY part", gather,
                                      comparison.compile, BundleKind::tensors);
    return bytes;
}

}  // namespace unspool
