#include "recorder/replay/why.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include "recorder/format/statements.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

/// The verdicts, and the ways to find one, since the tables have no index for these.
struct Decisions {
    explicit Decisions(const Recording& recording)
        : verdicts(recording.database().all<VerdictRow>("SELECT * FROM verdict WHERE count > 0 ORDER BY id")) {
        for (std::size_t position = 0; position < verdicts.size(); ++position) {
            by_code.emplace(verdicts[position].code, position);
            by_problem.emplace(verdicts[position].problem, position);
        }
        struct Place {
            CompileId compile{};
            StepId step{};
            ProblemId id{};
            auto fields() { return std::tie(compile, step, id); }
        };
        for (const auto& each : recording.database().all<Place>(
                 "SELECT compile, step, id FROM problem WHERE kind != 'hazard' ORDER BY id"))
            problem_at.emplace(std::pair(each.compile, each.step), each.id);
        for (const auto& each : recording.database().all<CompileRow>("SELECT * FROM compile ORDER BY id"))
            first_compile.emplace(each.code, each.id);
    }

    std::vector<VerdictRow> verdicts;
    std::multimap<CodeId, std::size_t> by_code;
    std::map<ProblemId, std::size_t> by_problem;
    std::map<std::pair<CompileId, StepId>, ProblemId> problem_at;
    std::map<CodeId, CompileId> first_compile;
};

/// A function that ran, or that the recorded source defines, or both.
struct Candidate {
    std::string name, qualname;
    SourceLine defined;
    int last_line = 0;
    std::vector<CodeId> codes;
};

std::vector<Candidate> candidatesOf(const Recording& recording) {
    std::vector<Candidate> all;
    std::map<std::tuple<FileId, int, std::string>, std::size_t> places;
    for (const auto& code : recording.database().all<CodeRow>("SELECT * FROM code ORDER BY id")) {
        const auto& original = recording.original(code.id);
        const auto key =
            std::tuple(original.file, original.line, given(original.file) ? original.name : original.qualname);
        const auto [place, is_new] = places.try_emplace(key, all.size());
        if (is_new)
            all.push_back({original.name,
                           original.qualname,
                           recording.line(original.file, original.line),
                           original.last_line,
                           {}});
        all[place->second].codes.push_back(code.id);
    }
    for (const auto file : recording.database().all<FileId>("SELECT file FROM source")) {
        for (const auto& each : recording.outline(file).statements()) {
            if (each.keyword != "def") continue;
            const auto name = each.name.substr(each.name.rfind('.') + 1);
            const auto place = places.find({file, each.line, name});
            if (place != places.end()) {
                all[place->second].qualname = each.name;
            } else if (recording.isUsers(file)) {
                all.push_back({name, each.name, recording.line(file, each.line), each.last_line, {}});
            }
        }
    }
    return all;
}

bool endsInPart(std::string_view whole, std::string_view tail, char separator) {
    return whole.ends_with(tail) && (whole.size() == tail.size() || whole[whole.size() - tail.size() - 1] == separator);
}

bool answersTo(const Candidate& candidate, const std::string& name) {
    auto module = candidate.defined.path.substr(0, candidate.defined.path.rfind(".py"));
    if (module.ends_with("/__init__")) module.resize(module.rfind('/'));
    std::ranges::replace(module, '/', '.');
    return candidate.name == name || endsInPart(module + "." + candidate.qualname, name, '.');
}

std::size_t editDistance(std::string_view left, std::string_view right) {
    std::vector<std::size_t> costs(right.size() + 1);
    std::iota(costs.begin(), costs.end(), 0);
    for (const char letter : left) {
        auto diagonal = costs[0]++;
        for (std::size_t at = 1; at <= right.size(); ++at) {
            diagonal = std::exchange(
                costs[at], std::min({costs[at] + 1, costs[at - 1] + 1, diagonal + (letter == right[at - 1] ? 0 : 1)}));
        }
    }
    return costs.back();
}

std::vector<std::string> nearNames(const std::vector<Candidate>& candidates, std::string_view name) {
    constexpr std::size_t most = 5;
    constexpr std::size_t longest = 100;
    const auto wanted = lowered(name.substr(name.rfind('.') + 1, longest));
    std::set<std::pair<std::size_t, std::string>> ranked;
    for (const auto& each : candidates) {
        const auto own = lowered(each.name.substr(0, longest));
        const auto distance = editDistance(own, wanted);
        if (distance <= std::max<std::size_t>(2, wanted.size() / 3) || (wanted.size() >= 3 && contains(own, wanted)))
            ranked.emplace(distance, each.qualname);
    }
    std::vector<std::string> near;
    for (const auto& each : ranked) {
        if (near.size() < most) near.push_back(each.second);
    }
    return near;
}

std::vector<Verdict> verdictsWhere(const Recording& recording, const std::function<bool(const VerdictRow&)>& wanted) {
    std::vector<Verdict> verdicts;
    for (const auto& row : recording.derived<Decisions>().verdicts) {
        if (wanted(row)) verdicts.push_back(verdictOf(recording, row));
    }
    return verdicts;
}

/// Dynamo is told nothing of what runs under a recursive skip, so the source is the only evidence of such a call.
bool shadows(const Recording& recording, const Verdict& verdict, const std::string& name) {
    const bool recursive =
        verdict.row.note == "recursive" || (verdict.rule() != nullptr && verdict.rule()->entry == "recursive");
    const auto& source = recording.source(verdict.function.file);
    for (auto line = static_cast<std::size_t>(verdict.function.line) - 1;
         recursive && line < std::min<std::size_t>(verdict.function.last_line, source.size()); ++line) {
        if (contains(source[line], name + "(")) return true;
    }
    return false;
}

Match matchOf(const Recording& recording, const Candidate& candidate) {
    Match match{candidate.name, candidate.qualname, candidate.defined};
    const auto& decisions = recording.derived<Decisions>();
    std::vector<std::size_t> positions;
    for (const auto code : candidate.codes) {
        for (auto [each, end] = decisions.by_code.equal_range(code); each != end; ++each)
            positions.push_back(each->second);
    }
    std::ranges::sort(positions);
    for (const auto each : positions) match.verdicts.push_back(verdictOf(recording, decisions.verdicts[each]));
    if (!match.verdicts.empty()) return match;
    match.shadowed_by = verdictsWhere(recording, [](const VerdictRow& row) { return row.outcome == Outcome::skipped; });
    std::erase_if(match.shadowed_by, [&](const Verdict& each) { return !shadows(recording, each, candidate.name); });
    return match;
}

/// In each file of that name: the innermost function around the line, and the calls refused on it.
void matchLine(const Recording& recording, const std::vector<Candidate>& candidates, std::string_view path, int line,
               WhyAnswer& answer) {
    const auto tidy = std::filesystem::path(path).lexically_normal().string();
    std::map<FileId, const Candidate*> innermost;
    for (const auto& each : candidates) {
        if (!endsInPart(each.defined.path, tidy, '/') || line < each.defined.line ||
            line > std::max(each.last_line, each.defined.line))
            continue;
        auto& best = innermost[each.defined.file];
        if (best == nullptr || each.defined.line > best->defined.line) best = &each;
    }
    for (const auto& [file, around] : innermost) {
        answer.matches.push_back(matchOf(recording, *around));
        const auto refused_here = [&, here = file, own = around](const VerdictRow& row) {
            return row.file == here && row.line == line && row.place != Place::frame_entry &&
                   row.outcome == Outcome::skipped && std::ranges::count(own->codes, row.code) == 0;
        };
        for (auto& each : verdictsWhere(recording, refused_here)) {
            answer.matches.push_back({each.function.name,
                                      each.function.qualname,
                                      recording.line(each.function.file, each.function.line),
                                      {each},
                                      {}});
        }
    }
}

}  // namespace

bool Verdict::dependsOnCaller() const {
    const auto hinge = std::ranges::find_if(
        trail, [](const RuleRow& each) { return each.needs_inlined_caller && !each.entry.empty(); });
    return hinge != trail.end() && (hinge->result == RuleResult::matched || trail.back().effect == RuleEffect::skip);
}

Verdict verdictOf(const Recording& recording, const VerdictRow& row) {
    const auto& database = recording.database();
    const auto& code = recording.code(row.code);
    Verdict verdict{row, recording.original(row.code), given(code.original) ? code.line : 0,
                    recording.line(row.file, row.line)};
    if (row.step > recording.lastStep()) verdict.row.step = {};
    verdict.trail = database.all<RuleRow>("SELECT * FROM rule WHERE trail = ? ORDER BY position LIMIT 100", row.trail);
    auto problem = recording.find<ProblemRow>(row.problem);
    if (row.place != Place::frame_entry && given(row.compile)) {
        verdict.caller = recording.original(recording.get<CompileRow>(row.compile).code);
        if (row.outcome == Outcome::failed || row.outcome == Outcome::skipped) {
            const auto& stops = recording.derived<Decisions>().problem_at;
            const auto found = stops.find({row.compile, row.step});
            problem = recording.find<ProblemRow>(found == stops.end() ? ProblemId{} : found->second);
        }
    }
    if (problem) verdict.problem = problemOf(recording, *std::move(problem));
    return verdict;
}

std::optional<VerdictRow> verdictOn(const Recording& recording, ProblemId problem) {
    const auto& decisions = recording.derived<Decisions>();
    const auto found = decisions.by_problem.find(problem);
    return found == decisions.by_problem.end() ? std::nullopt : std::optional(decisions.verdicts[found->second]);
}

std::optional<VerdictRow> laterVerdictAsFrame(const Recording& recording, const VerdictRow& call) {
    const auto& decisions = recording.derived<Decisions>();
    for (auto [each, end] = decisions.by_code.equal_range(call.code); each != end; ++each) {
        const auto& row = decisions.verdicts[each->second];
        if (row.place == Place::frame_entry && row.id > call.id) return row;
    }
    return std::nullopt;
}

bool wasCompiledBefore(const Recording& recording, CodeId code, CompileId compile) {
    const auto& first = recording.derived<Decisions>().first_compile;
    const auto found = first.find(code);
    return found != first.end() && found->second < compile;
}

WhyAnswer why(const Recording& recording, std::string_view name) {
    name = trimmed(name);
    if (name.ends_with("()")) name.remove_suffix(2);
    if (name.empty()) throw Error("why needs a function's name, or FILE:LINE");
    WhyAnswer answer{std::string(name)};
    const auto candidates = candidatesOf(recording);
    const auto colon = name.rfind(':');
    int line = 0;
    if (colon != std::string_view::npos &&
        std::from_chars(name.data() + colon + 1, name.data() + name.size(), line).ptr == name.data() + name.size()) {
        matchLine(recording, candidates, trimmed(name.substr(0, colon)), line, answer);
        return answer;
    }
    const auto wanted = withoutLocals(answer.question);
    for (const auto& each : candidates) {
        const auto is_resume = [&](CodeId code) { return recording.code(code).name == wanted; };
        if (answersTo(each, wanted) || std::ranges::any_of(each.codes, is_resume))
            answer.matches.push_back(matchOf(recording, each));
    }
    std::ranges::stable_sort(answer.matches, {}, [&](const Match& each) {
        return std::pair(!recording.isUsers(each.defined.file), each.verdicts.empty());
    });
    if (answer.matches.empty()) answer.near = nearNames(candidates, name);
    return answer;
}

std::vector<DefinedFunction> functionsDefinedIn(const Recording& recording) {
    std::set<CodeId> inlined;
    for (const auto& each : recording.derived<Decisions>().verdicts) {
        if (each.outcome == Outcome::inlined) inlined.insert(each.code);
    }
    std::vector<DefinedFunction> all;
    for (const auto& each : candidatesOf(recording))
        all.push_back({withoutLocals(each.qualname), each.defined.path,
                       std::ranges::any_of(each.codes, [&](CodeId code) { return inlined.contains(code); })});
    return all;
}

Match whyOf(const Recording& recording, CodeId code) {
    const auto& original = recording.original(code);
    return matchOf(
        recording,
        {original.name, original.qualname, recording.line(original.file, original.line), original.last_line,
         recording.database().all<CodeId>("SELECT id FROM code WHERE id = ?1 OR original = ?1", original.id)});
}

}  // namespace unspool
