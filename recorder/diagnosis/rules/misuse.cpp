// The program does something with compiled code that only uncompiled code allows.

#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

void tellDoubleBackward(FindingTeller& teller) {
    teller.told.headline =
        "The program takes a gradient of a gradient through compiled code, and PyTorch cannot run a compiled backward "
        "twice over: " +
        exceptionOf(teller.lead);
    teller.citeOrigin("runs the second backward");
    const auto keeps = [](const Code& each) {
        return each.to(each->argument("create_graph"))->is(Syntax::constant, "True");
    };
    teller.citeEach(usersCalls(teller.recording, teller.usersFile(), keeps),
                    "asks for a gradient that can be differentiated");
    teller.suggest(manual("Call the uncompiled function where its gradient is taken with create_graph=True."));
    teller.suggest(withBackend(teller, "eager", "which gains no speed"));
}

void tellDonatedBuffer(FindingTeller& teller) {
    teller.told.headline =
        "A compiled backward was run with retain_graph or create_graph, but it was built to reuse its saved tensors' "
        "memory: " +
        exceptionOf(teller.lead);
    teller.citeOrigin("runs the backward");
    const std::string statement = "torch._functorch.config.donated_buffer = False";
    teller.suggest(runningFirst(
        teller,
        safe(SuggestionKind::setting, "donated_buffer", formatted("Set {} before the first compiled call.", statement)),
        statement, "torch._functorch.config"));
}

void tellWrapperPrefix(FindingTeller& teller) {
    constexpr std::size_t longest = 300;
    teller.told.headline = formatted(
        "The program died of a name that begins with _orig_mod., which torch.compile's wrapper puts before each name "
        "in a module's state_dict: {}",
        sentence(cut(teller.lead.message.text, longest, "…")));
    teller.citeOrigin("raises it");
    teller.citeEach(usersCalls(teller.recording, teller.usersFile(), {"state_dict"}), "takes a state_dict");
    const auto wraps = [](const Code& each) { return each.resolved() == "torch.compile"; };
    teller.citeEach(usersCalls(teller.recording, teller.usersFile(), wraps, 1), "makes a wrapper");
    teller.suggest(manual("Compile the module in place with model.compile(), which keeps its names."));
    teller.suggest(manual("Save and load through model._orig_mod."));
}

}  // namespace

void tellMisuse(FindingTeller& teller) {
    switch (teller.finding.topic) {
        case Topic::double_backward: return tellDoubleBackward(teller);
        case Topic::donated_buffer: return tellDonatedBuffer(teller);
        default: return tellWrapperPrefix(teller);
    }
}

std::optional<Topic> matchMisuse(const Recording& /*recording*/, const Obstacle& obstacle) {
    if (obstacle.blamesCallee()) return std::nullopt;
    if (obstacle.says(Sign::double_backward)) return Topic::double_backward;
    return obstacle.says(Sign::donated_buffer) ? std::optional(Topic::donated_buffer) : std::nullopt;
}

}  // namespace unspool
