// Ranks findings, names them, and keeps them with their explanations.

#include "recorder/diagnosis/finding.h"

#include <algorithm>

#include <set>
#include "recorder/diagnosis/backend_findings.h"
#include "recorder/diagnosis/causes/baseline_findings.h"
#include "recorder/diagnosis/causes/grouping.h"
#include "recorder/diagnosis/export_findings.h"
#include "recorder/diagnosis/facts/exports.h"
#include "recorder/diagnosis/facts/messages.h"
#include "recorder/diagnosis/facts/obstacle.h"
#include "recorder/diagnosis/finding_teller.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/verify_findings.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

bool isExpected(const Recording& recording, const Finding& finding) {
    const auto& facts = recording.facts();
    const bool is_users = ownerOf(recording, finding.at) == Owner::user;
    if (finding.kind == ProblemKind::error) return onnxRecovered(recording, finding.lead());
    switch (finding.topic) {
        case Topic::optimizer:
        case Topic::data_parallel:
        case Topic::disabled: return finding.cost.uncompiled.empty() && !facts.forecast;
        case Topic::cached: return !is_users;
        case Topic::mutation: {
            // A recurrent layer lists its own weights afresh whenever they are swapped, as an export does.
            const auto path = pathOf(recording, finding.lead());
            return torchsLineIn(path) != nullptr && contains(path.front().at.path, "/torch/nn/modules/rnn.py");
        }
        case Topic::frozen: return !is_users && finding.lead().title == "getenv";
        case Topic::never_called: return !facts.died_of.empty();
        case Topic::skipped_frame:
            return finding.cause == Cause::precompiled || (isHarmless(finding.lead()) && facts.graphs > 0);
        default: return finding.expected;
    }
}

std::string digestOf(std::string_view text) {
    return formatted("{:012x}", stableHash(text) >> 16U);
}

/// Without paths, line numbers, values, spacing or comments.
std::string identityOf(const Recording& recording, const Finding& finding) {
    auto subject = finding.cause == Cause::guard_failed ? lastNameIn(changesOf(finding.lead()).front().source)
                                                        : statementAt(recording, finding.at);
    std::erase(subject, ' ');
    return formatted("{} {} {}", word(finding.topic), finding.function, withoutAccidents(subject));
}

/// For the exceptions that end a program outside compiled code, and are still the compiler's concern.
std::optional<Finding> findingOfDeath(const Recording& recording, const std::vector<Finding>& others) {
    const auto& facts = recording.facts();
    const auto path = callerPath(recording, facts.died_at);
    const auto* origin = originIn(path);
    if (origin == nullptr || !recording.meta("died_in_compiled").empty()) return std::nullopt;
    const bool is_refused = path.front().owner == Owner::torch && says(facts.died_of, Sign::refused_input);
    if (!is_refused && !exportRunningOn(recording, path).empty()) return std::nullopt;
    const bool is_export =
        is_refused || (isInExport(path) && std::ranges::count(others, ProblemKind::error, &Finding::kind) == 0);
    // A compiled module's weights are saved under `_orig_mod.`, and the plain module then refuses to load them.
    const bool is_backends = says(facts.died_of, Sign::overwritten_output) || isLateDeviceAssert(recording, others);
    if (!is_export && !is_backends && !says(facts.died_of, Sign::wrapper_prefix)) return std::nullopt;
    Finding finding{{},
                    ProblemKind::error,
                    is_export ? Cause::unknown : Cause::user_exception,
                    is_refused    ? Topic::refused_input
                    : is_export   ? Topic::export_failed
                    : is_backends ? Topic::exception
                                  : Topic::wrapper_prefix,
                    origin->at,
                    {},
                    origin->function};
    finding.showing.emplace_back().caller = facts.died_at;
    finding.showing.back().message.text = facts.died_of;
    return finding;
}

void absorb(Finding& whole, const Finding& part) {
    constexpr std::size_t most_showing = 48;
    if (whole.cause != Cause::guard_failed && part.cause != Cause::guard_failed)
        whole.kind = std::min(whole.kind, part.kind);
    for (const auto& each : part.showing) {
        if (whole.showing.size() < most_showing || each.cause == Cause::recompile_limit) whole.showing.push_back(each);
    }
    std::ranges::copy(part.problems, back_inserter(whole.problems));
    for (const auto& each : part.cost.uncompiled) addOnce(whole.cost.uncompiled, each);
    whole.cost.graphs += part.cost.graphs;
    whole.cost.recompiles += part.cost.recompiles;
    whole.cost.seconds += part.cost.seconds;
    whole.reached_limit |= part.reached_limit;
    whole.weight += part.weight;
}

struct RankedFindings {
    explicit RankedFindings(const Recording& recording) {
        auto grouped = groupUnderCauses(recording);
        all = std::move(grouped.findings);
        if (auto death = findingOfDeath(recording, all)) all.push_back(*std::move(death));
        for (auto& each : all) placeInBackend(recording, each);
        std::ranges::move(verifyFindings(recording), back_inserter(all));
        std::ranges::move(exportFindings(recording, all), back_inserter(all));
        for (const auto find : {costFindings, slowCallFindings, cudaGraphFindings})
            std::ranges::move(find(recording), back_inserter(all));
        std::unordered_map<std::string, int> seen;
        int order = 0;
        int passed = 0;
        for (auto& each : all) {
            each.expected = isExpected(recording, each);
            // A program may catch one error and go on. The last is the one that it ended on.
            // A forecast goes on past each, so there the first is.
            if (each.kind == ProblemKind::error)
                each.weight = recording.facts().forecast &&
                                      compileOf(recording, each.lead().compile).engine == EngineKind::export_
                                  ? --passed
                                  : ++order;
            const auto identity = identityOf(recording, each);
            each.id = digestOf(formatted("{} {}", identity, ++seen[identity]));
        }
        for (std::size_t index = 0; index < all.size() && !(grouped.wholes.empty() && grouped.parents.empty());
             ++index) {
            const bool is_later_break = grouped.parents.contains(index) && all[index].cause != Cause::guard_failed &&
                                        all[index].kind != ProblemKind::error;
            if (!is_later_break) for_baseline.push_back(all[index]);
        }
        makeTree(grouped);
        std::ranges::stable_sort(all, {}, [](const Finding& each) { return severityOf(each); });
        for (const auto& each : all) {
            for (const auto problem : each.problems) by_problem[problem] = &each;
        }
    }

    /// Puts each part into its whole. A cause then weighs at least as much as what it led to, and it began first.
    void makeTree(const Grouped& grouped) {
        const auto is_open = [&](std::size_t index) {
            return !all[index].expected && all[index].kind != ProblemKind::error;
        };
        std::map<std::size_t, std::size_t> merged;
        const auto root_of = [&](std::size_t index) { return merged.contains(index) ? merged.at(index) : index; };
        for (const auto& [part, whole] : grouped.wholes) {
            if (!is_open(part) || !is_open(root_of(whole))) continue;
            absorb(all[merged[part] = root_of(whole)], all[part]);
        }
        for (auto each = grouped.parents.rbegin(); each != grouped.parents.rend(); ++each) {
            auto &child = all[each->first], &parent = all[root_of(each->second)];
            if (merged.contains(each->first) || child.kind == ProblemKind::error || parent.expected) continue;
            child.parent = parent.id;
            if (!child.expected) parent.weight = std::max(parent.weight, child.weight);
        }
        std::vector<Finding> left;
        for (std::size_t index = 0; index < all.size(); ++index) {
            if (!merged.contains(index)) left.push_back(std::move(all[index]));
        }
        all = std::move(left);
    }

    std::vector<Finding> all;
    std::vector<Finding> for_baseline;  // empty if it would be the same as `all`
    std::unordered_map<ProblemId, const Finding*> by_problem;
    mutable std::unordered_map<const Finding*, Explanation> explanations;
};

}  // namespace

std::pair<int, int> severityOf(const Finding& finding) {
    const bool gives_wrong_results = finding.kind == ProblemKind::wrong || finding.topic == Topic::late_hook ||
                                     finding.topic == Topic::collective_order ||
                                     (finding.topic == Topic::frozen && finding.lead().title != "getenv");
    const bool compiles_nothing = finding.topic == Topic::bypassed || finding.topic == Topic::switched_off;
    const int rank = finding.expected                          ? 4
                     : finding.kind == ProblemKind::error      ? 0
                     : gives_wrong_results || compiles_nothing ? 1
                     : finding.kind != ProblemKind::hazard     ? 2
                                                               : 3;
    return {rank, -finding.weight};
}

const std::vector<Finding>& findingsOf(const Recording& recording) {
    return recording.derived<RankedFindings>().all;
}

std::vector<const Finding*> findingsForBaseline(const Recording& recording) {
    const auto& ranked = recording.derived<RankedFindings>();
    std::vector<const Finding*> found;
    for (const auto& each : ranked.for_baseline.empty() ? ranked.all : ranked.for_baseline) found.push_back(&each);
    return found;
}

const Finding* findingWith(const Recording& recording, ProblemId problem) {
    const auto& by_problem = recording.derived<RankedFindings>().by_problem;
    const auto found = by_problem.find(problem);
    return found == by_problem.end() ? nullptr : found->second;
}

std::vector<const Finding*> findingsOnlyIn(const Recording& recording, const Recording& other) {
    std::set<std::string_view> others;
    for (const auto& each : findingsOf(other)) others.insert(each.id);
    std::vector<const Finding*> only;
    for (const auto& each : findingsOf(recording)) {
        if (!others.contains(each.id)) only.push_back(&each);
    }
    return only;
}

Explanation explainAlone(const Recording& recording, const Problem& problem) {
    const auto* whole = findingWith(recording, problem.first.id);
    // Only its finding knows what the backend raised, or what `verify` compared.
    const bool needs_whole =
        whole != nullptr &&
        (whole->kind == ProblemKind::wrong || (whole->lead().id == problem.first.id &&
                                               whole->kind == ProblemKind::error && problem.first.kind == whole->kind));
    if (needs_whole) return explain(recording, *whole);
    auto finding = findingOfOne(recording, problem);
    placeInBackend(recording, finding);
    return FindingTeller(recording, finding).tell();
}

Explanation explain(const Recording& recording, const Problem& problem) {
    auto told = explainAlone(recording, problem);
    const auto* finding = findingWith(recording, problem.first.id);
    if (finding != nullptr && !told.advice.empty() && !(finding->expected && finding->topic == Topic::disabled)) {
        told.advice = explain(recording, *finding).advice;
        told.suggestions = explain(recording, *finding).suggestions;
    }
    return told;
}

const Explanation& explain(const Recording& recording, const Finding& finding) {
    auto& known = recording.derived<RankedFindings>().explanations;
    if (const auto found = known.find(&finding); found != known.end()) return found->second;
    return known.emplace(&finding, FindingTeller(recording, finding).tell()).first->second;
}

}  // namespace unspool
