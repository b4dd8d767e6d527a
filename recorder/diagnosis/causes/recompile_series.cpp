#include "recorder/diagnosis/causes/recompile_series.h"

#include <algorithm>

#include "recorder/diagnosis/facts/settings.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

bool guardsValueOf(const Recording& recording, CompileId compile, const Change& change) {
    const auto last_name = lastNameIn(change.source);
    const auto name = plainName(change.source);
    return std::ranges::any_of(recording.guards(compile), [&](const GuardEntry& each) {
        return (each.kind == "EQUALS_MATCH" || each.kind == "CONSTANT_MATCH") && contains(each.source, last_name) &&
               plainName(each.source) == name;
    });
}

bool isUsedAsKey(const Recording& recording, StepId step) {
    if (!given(step) || step > recording.lastStep()) return false;
    const auto opname = positionAt(recording, step).opname;
    return opname.ends_with("_SUBSCR") || opname == "CONTAINS_OP";
}

}  // namespace

std::optional<Provenance> fixingOf(const Recording& recording, CompileId compile, const Change& change) {
    const auto name =
        plainName(change.source) + (change.aspect == Aspect::size ? formatted(".size({})", change.dimension) : "");
    for (auto& each : specialisationsOf(recording, compile)) {
        if (plainName(each.subject) == name) return std::move(each);
    }
    return std::nullopt;
}

void RecompileSeries::add(const ProblemRow& problem, const Change& change, const std::string& wrapped) {
    ++by_function_[problem.code];
    const auto subject = change.source.empty() ? change.check : change.source;
    repeats_ |= !changed_.emplace(problem.code, wrapped, subject, change.dimension).second;
    if (problem.kind != ProblemKind::recompile) return;
    last_ = problem.compile;
    last_change_ = change;
}

void RecompileSeries::judge(const Recording& recording, Finding& finding) const {
    for (const auto& [function, count] : by_function_)
        finding.most_recompiles = std::max(finding.most_recompiles, count);
    const Settings settings(recording, last_);
    const auto fixing = fixingOf(recording, last_, last_change_);
    const bool by_dynamo = given(last_) && !recording.facts().byNative();
    const bool becomes_dynamic = by_dynamo && !repeats_ && !fixing && !settings.areSizesFixed();
    bool ends = false;
    switch (finding.topic) {
        case Topic::parameter_size:
            if (!settings.isOff("force_parameter_static_shapes")) break;
            [[fallthrough]];
        case Topic::size:
            ends = becomes_dynamic;
            finding.topic = ends || !given(last_) ? Topic::size : Topic::fixed_size;
            break;
        case Topic::size_one: ends = !settings.isOff("assume_static_by_default"); break;
        case Topic::number:
        case Topic::attribute:
        case Topic::optimizer_setting:
            ends = becomes_dynamic && !guardsValueOf(recording, last_, last_change_);
            if (finding.topic == Topic::number && fixing && isUsedAsKey(recording, fixing->fixed))
                finding.topic = Topic::key;
            break;
        case Topic::keys:
            ends = !repeats_ && last_change_.holder == Holder::argument &&
                   !libraryThatCalls(recording, finding.lead()).empty();
            break;
        case Topic::mode: ends = !repeats_; break;
        case Topic::training:
        case Topic::flag: ends = true; break;
        default: break;
    }
    finding.expected = ends && !finding.reached_limit && finding.kind == ProblemKind::recompile;
}

}  // namespace unspool
