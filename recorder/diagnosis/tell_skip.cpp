// The explanation of a function that was never compiled, though nothing broke, and of a hazard.

#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/finding_teller.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

void tellSwitchedOff(FindingTeller& teller) {
    const auto& how = teller.lead.context;
    const auto names = listed(teller.finding.cost.uncompiled);
    auto& told = teller.told;
    const auto [reason, advice, sign] =
        how == "TORCHDYNAMO_DISABLE" ? std::tuple<std::string, std::string, std::string>(
                                           "TORCHDYNAMO_DISABLE is set", "Unset TORCHDYNAMO_DISABLE.", how)
        : how == "disable=True" ? std::tuple<std::string, std::string, std::string>(
                                      "torch.compile was given disable=True", "Remove disable=True.", "disable=")
        : how.empty() ? std::tuple<std::string, std::string, std::string>(
                            "Dynamo is switched off", adviceFor(Cause::dynamo_disabled, teller.recording.facts()),
                            "config.disable")
                      : std::tuple<std::string, std::string, std::string>(
                            "the stance is " + how, "Call it outside that torch.compiler.set_stance.", "set_stance(");
    told.headline = formatted("{} ran uncompiled, because {}.", names, reason);
    teller.citeOrigin("is not compiled");
    teller.citeAll(usersLinesWhere(teller.recording, teller.usersFile(),
                                   [&, &sign = sign](std::string_view code) { return contains(code, sign); }),
                   "switches compiling off");
    told.advice = advice;
}

}  // namespace

void tellSkip(FindingTeller& teller) {
    const auto& row = teller.lead;
    auto& told = teller.told;
    switch (teller.finding.topic) {
        case Topic::switched_off: return tellSwitchedOff(teller);
        case Topic::never_called:
            told.headline =
                formatted("{} was given to torch.compile, but what that returned was never called.", row.title);
            teller.citeOrigin("compiles it");
            told.advice = teller.finding.expected
                              ? ""
                              : "Call the object that torch.compile returns: the original stays uncompiled.";
            return;
        case Topic::bypassed:
            told.headline = formatted(
                "{} runs uncompiled under {}(): that method belongs to the original module, and torch.compile wraps "
                "only a call of the module that it returns.",
                row.title, row.context);
            teller.citeOrigin("runs the original module");
            teller.citeAll(usersLinesWhere(
                               teller.recording, teller.usersFile(),
                               [](std::string_view code) { return contains(code, "compile("); }, 1),
                           "compiles the module");
            told.advice = formatted(
                "Compile what {0}() calls, with model.forward = torch.compile(model.forward), or the method itself, "
                "with torch.compile(model.{0}).",
                row.context);
            return;
        default: break;
    }
    if (row.cause == Cause::precompiled) {
        told.headline = formatted("{} was served by a precompile cache, so there was no trace to record.", row.title);
        return teller.citeOrigin("loads it");
    }
    told = explainAlone(teller.recording, problemOf(teller.recording, row));
    if (const auto* call = usersIn(teller.path)) teller.citeAll({call->at}, "your call");
}

void tellHazard(FindingTeller& teller) {
    const auto& row = teller.lead;
    auto& told = teller.told;
    if (teller.finding.topic == Topic::late_hook) {
        told.headline = formatted(
            "A forward hook was registered on a {} after {} was compiled. PyTorch does not notice that, so the "
            "compiled code does not call the hook.",
            row.context, teller.entry());
        teller.citeAll(usersLinesWhere(teller.recording, teller.usersFile(),
                                       [](std::string_view code) { return contains(code, "register_forward_"); }),
                       "registers a hook");
        teller.citeOrigin("calls the module, which had no hook then");
        told.advice =
            "Register the hooks before the first call, or set torch._dynamo.config.skip_nnmodule_hook_guards = False.";
        return;
    }
    if (teller.finding.topic == Topic::frozen) {
        const bool draws = !containsAny(row.title, {"getenv", "time"});
        told.headline = formatted(
            "{} calls {}, which ran once, while tracing. Its result is frozen into the graph as a constant, so every "
            "later call gets the same {}.",
            teller.subject(), row.title, draws ? "draw" : "value");
        teller.citeOrigin("runs only once");
    } else if (teller.finding.topic == Topic::cached) {
        told.headline = formatted(
            "{} calls {}, whose lru_cache the tracer ignores. It runs the function again, so results can differ from "
            "Python's.",
            teller.subject(), row.title);
        teller.citeOrigin("runs the function again");
    } else {
        told.headline =
            formatted("A generator escapes {} as a plain iterator: it is run to its end, and has no send or throw.",
                      teller.subject());
        teller.citeOrigin("lets the generator out");
    }
    if (teller.finding.expected) return;
    told.advice = teller.isInLibrary() ? "Leave the function that does this uncompiled, with torch.compiler.disable."
                                       : adviceFor(row.cause, teller.recording.facts());
}

}  // namespace unspool
