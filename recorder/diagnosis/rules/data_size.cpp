// An operation makes a tensor whose size depends on data.

#include <algorithm>

#include "recorder/diagnosis/facts/uses.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/format/formatted.h"

namespace unspool {

std::string readDataSize(FindingTeller& teller, const Obstacle& obstacle, Topic /*topic*/) {
    const auto frames = framesUnder(teller.recording, obstacle.path, teller.finding.entry);
    const auto uses = usesOf(teller.recording, obstacle.code, frames);
    const auto loop = std::ranges::find(uses, Use::Kind::loop_length, &Use::kind);
    if (loop != uses.end()) {
        teller.citeAll({loop->code.line()}, "loops over it, which needs its size in Python");
    } else if (!obstacle.says(Sign::no_meta_kernel)) {
        teller.suggest(
            bySetting(teller, "capture_dynamic_output_shape_ops", true, "which traces such sizes as symbols"));
    }
    teller.suggestEdit(
        unsafe(SuggestionKind::rewrite, "mask", "Keep the size fixed: mask with torch.where rather than select.",
               "The result keeps every item, so what uses it, such as a mean, must leave the masked ones out."));
    const auto operation = nameIn(obstacle.row, Named::operation);
    return formatted("makes a tensor whose size depends on data{}", operation.empty() ? "" : " (" + operation + ")");
}

std::optional<Topic> matchDataSize(const Recording& recording, const Obstacle& obstacle) {
    const bool fits =
        obstacle.cause == Cause::data_dependent && obstacle.says(Sign::data_sized) && !obstacle.jumps(recording);
    return fits ? std::optional(Topic::data_sized) : std::nullopt;
}

}  // namespace unspool
