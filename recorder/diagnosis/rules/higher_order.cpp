// The body of a checkpoint, of torch.cond or of the like cannot be traced whole.

#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/search.h"

namespace unspool {

std::string readHigherOrder(FindingTeller& teller, const Obstacle& obstacle, Topic /*topic*/) {
    const auto& recording = teller.recording;
    std::string name;
    for (const auto& site : obstacle.path) {
        if (!name.empty() || !site.isModels() || !given(site.step)) continue;
        const auto call = callIn(codeAt(recording, site), "checkpoint");
        if (contains(call->lastName(), "checkpoint")) name = "a checkpoint";
        if (isOneOf(call.resolved(), {"torch.cond", "torch.while_loop"})) name = call.resolved();
    }
    if (const auto attribute = nameIn(obstacle.row, Named::attribute); !attribute.empty()) {
        const auto& compile = compileOf(recording, obstacle.row.compile);
        if (const auto write = lastWriteOfAttribute(recording, attribute, compile.first_step, compile.last_step))
            teller.citeOriginOf(*write, formatted("changes {}", attribute));
    }
    constexpr std::string_view setting = "skip_fwd_side_effects_in_bwd_under_checkpoint";
    if (obstacle.says(Sign::side_effect) && !name.starts_with("torch.")) {
        teller.suggest(bySetting(teller, setting, true, "which lets a checkpoint's body have effects",
                                 "They then happen once, and not again when the backward recomputes the body."));
    }
    teller.suggestEdit(
        manual("Make the body a pure function: it must not change its inputs or anything outside it, nor return an "
               "input as it is."));
    if (name.empty()) name = "a higher-order operator";
    if (obstacle.says(Sign::side_effect))
        return formatted("changes an object from outside the body of {}, which must have no effects", name);
    return formatted("has a body for {} that cannot be traced whole: {}", name, reasonOf(obstacle.row));
}

}  // namespace unspool
