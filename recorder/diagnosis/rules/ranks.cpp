// The ranks of a job compile different graphs, or order their collectives differently.

#include <algorithm>

#include "recorder/diagnosis/cost_lines.h"
#include "recorder/diagnosis/explanation_builder.h"
#include "recorder/diagnosis/facts/code.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rank_findings.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

/// Tells a parting from the side of one rank, which has something at that place.
class PartingTeller {
public:
    PartingTeller(const RankComparison::Group& own, const RankComparison::Group& other, RankParting parting,
                  Audience audience)
        : own_(own),
          other_(other),
          parting_(std::move(parting)),
          recording_(own.path, audience),
          others_(other.path, audience),
          builder_(recording_) {}

    RankFinding tell() {
        const auto& compile = compileOf(recording_, parting_.graphs[0]->compile);
        const auto* operation = parting_.operations[0];
        const auto step = operation != nullptr && given(operation->step) ? operation->step : StepId{};
        const auto& code = recording_.original(compile.code);
        const auto topic = parting_.stage.empty() ? Topic::ranks_differ : Topic::collective_order;
        Finding finding{std::string(word(topic)),
                        ProblemKind::hazard,
                        Cause::ranks_differ,
                        topic,
                        given(step) ? lineBehind(recording_, step) : recording_.line(code.file, code.line),
                        given(step) ? step : compile.first_step,
                        nameOfCompiled(recording_, compile.id)};
        finding.entry = compile.id;
        finding.showing.emplace_back().step = finding.step;
        if (topic == Topic::collective_order) {
            tellCollectives(finding);
        } else if (operation != nullptr) {
            tellOperations(finding);
        } else {
            tellFurtherGraph(finding);
        }
        const auto callers = callerPath(recording_, compile.caller);
        if (const auto* call = usersIn(callers); call != nullptr && call->at != finding.at)
            builder_.cite(call->at, "your call");
        auto& told = builder_.told;
        told.step = finding.step;
        for (auto& each : told.evidence) each.code = statementAt(recording_, each.at);
        for (auto& each : told.suggestions) each.at = statementOn(recording_, finding.at).span();
        told.advice = adviceFrom(told.suggestions);
        return {std::move(finding), std::move(told), own_.members};
    }

private:
    static std::string describe(const RankOperation& operation) {
        return operation.name + (operation.tensor.empty() ? "" : " of " + operation.tensor);
    }
    /// "all_gather (model.py:14)"
    std::string othersOperation(std::string_view otherwise) const {
        const auto* operation = parting_.operations[1];
        if (operation == nullptr) return std::string(otherwise);
        return describe(*operation) +
               (given(operation->step) ? formatted(" ({})", lineBehind(others_, operation->step).brief()) : "");
    }

    void tellCollectives(const Finding& finding) {
        auto& told = builder_.told;
        const auto& stage = parting_.stage;
        told.headline = formatted(
            "The ranks do not make the same collectives in {}{}. Where rank {} makes {}, rank {} makes {}. That can "
            "hang the job, or mix up its tensors.",
            stage.starts_with("backward") ? "the backward of " : "", finding.function, own_.rank,
            describe(*parting_.operations[0]), other_.rank, othersOperation("no more"));
        builder_.cite(finding.at, formatted("rank {} parts here", own_.rank), finding.step);
        told.notes.emplace_back("It is harmless if the two belong to different process groups.");
        if (stage == "dynamo") {
            told.suggestions.push_back(
                manual("Make every rank reach the same collectives in the same order, with no branch on the rank or on "
                       "its data around them."));
            return;
        }
        told.notes.push_back(formatted("The traced graphs agree on them, and {} made the difference.",
                                       stage.ends_with("code") ? "Inductor" : "AOTAutograd"));
        told.suggestions.push_back(
            manual("Give every rank inputs of the same sizes and the same settings, so that each compiles alike."));
    }

    void tellOperations(const Finding& finding) {
        builder_.told.headline = formatted(
            "The ranks compile different graphs of {}. Where rank {} has {}, rank {} has {}.", finding.function,
            own_.rank, describe(*parting_.operations[0]), other_.rank, othersOperation("the graph's end"));
        builder_.cite(finding.at, formatted("rank {} parts here", own_.rank), finding.step);
        builder_.told.notes.emplace_back(
            "Different graphs may order their collectives, or finish their gradients, differently, and the job then "
            "hangs. It is harmless where the ranks have different work, as in a pipeline.");
        builder_.told.suggestions.push_back(
            manual("Keep the work that only some ranks do outside the compiled function."));
    }

    void tellFurtherGraph(const Finding& finding) {
        auto& told = builder_.told;
        const auto change = whatDiffers(recording_, parting_.graphs[0]->compile);
        const auto* theirs = parting_.graphs[1];
        told.headline = formatted("Rank {} compiles {}{}, where {}.", own_.rank, finding.function,
                                  change.empty() ? "" : " again, since " + change,
                                  theirs != nullptr ? formatted("rank {} goes on to {}", other_.rank,
                                                                nameOfCompiled(others_, theirs->compile))
                                  : other_.complete ? formatted("rank {} compiles no more", other_.rank)
                                                    : formatted("the recording of rank {} ends", other_.rank));
        builder_.cite(finding.at, "the ranks part here", finding.step);
        told.notes.emplace_back(
            "While one rank compiles, the others wait at their next collective, and may time out there. It is harmless "
            "where the ranks have different work, as in a pipeline.");
        told.suggestions.push_back(manual(change.empty()
                                              ? "Compile the same functions on every rank, and in the same order."
                                              : "Stop that recompile, or make every rank meet it in the same step, as "
                                                "by padding each rank's inputs alike."));
    }

    const RankComparison::Group &own_, &other_;
    const RankParting parting_;
    const Recording recording_, others_;
    ExplanationBuilder builder_;
};

bool compilesAgain(const RankCourse& course, const RankGraph* graph) {
    return graph != nullptr && std::find_if(course.data(), graph, [&](const RankGraph& each) {
                                   return each.function == graph->function;
                               }) != graph;
}

/// `parting` has the odd ranks first. It is told from their side, unless only the usual ones have something there.
RankFinding tellParting(const RankComparison::Group& odd, const RankComparison::Group& usual, RankParting parting,
                        Audience audience) {
    const auto& [first, second] = parting.graphs;
    const bool turns = first == nullptr || (parting.operations[0] == nullptr &&
                                            (parting.operations[1] != nullptr || (compilesAgain(usual.course, second) &&
                                                                                  !compilesAgain(odd.course, first))));
    if (!turns) return PartingTeller(odd, usual, std::move(parting), audience).tell();
    std::ranges::reverse(parting.graphs);
    std::ranges::reverse(parting.operations);
    return PartingTeller(usual, odd, std::move(parting), audience).tell();
}

}  // namespace

void RankComparison::add(const Recording& recording, std::size_t member) {
    const auto& facts = recording.facts();
    if (facts.rank.empty() || !facts.byDynamo() || ranks_.contains(facts.rank)) return;
    auto course = courseOf(recording);
    ranks_.insert(facts.rank);
    const auto [place, is_new] = by_hash_.try_emplace(hashOf(course), groups_.size());
    if (is_new) groups_.push_back({std::move(course), recording.path(), facts.rank, facts.complete});
    groups_[place->second].members.push_back(member);
}

std::vector<RankFinding> RankComparison::findings(Audience audience) const {
    std::vector<RankFinding> found;
    if (groups_.size() < 2) return found;
    const auto& usual = *std::ranges::max_element(groups_, {}, [](const Group& each) { return each.members.size(); });
    const RankGraph* told = nullptr;
    for (const auto compare : {partingInCollectives, partingInGraphs}) {
        for (const auto& each : groups_) {
            auto parting = &each == &usual ? std::nullopt : compare(each.course, usual.course);
            if (!parting) continue;
            if (told == nullptr || parting->graphs[0] != told)
                found.push_back(tellParting(each, usual, *parting, audience));
            told = parting->graphs[0];
            break;
        }
    }
    return found;
}

}  // namespace unspool
