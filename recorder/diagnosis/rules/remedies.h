// The suggestions that many rules make, with their edits. Each has no title where it does not apply.
#pragma once

#include "recorder/diagnosis/finding_teller.h"

namespace unspool {

/// What a write in place can change.
inline constexpr const char* loses_earlier_value =
    "A backward that needs its earlier value fails, unless that was read through clone().";

/// `suggestion`, carried out by putting `text` in place of `code`. It imports torch if the text needs that.
Suggestion replacing(Suggestion suggestion, const Code& code, const std::string& text);
/// `suggestion`, carried out by running a statement before the call of torch.compile. `module` is imported for it.
Suggestion runningFirst(const FindingTeller& teller, Suggestion suggestion, const std::string& statement,
                        std::string_view module = {});
/// `suggestion`, carried out by running statements just before the one that holds `code`, or just after it.
Suggestion runningBefore(Suggestion suggestion, const Code& code, const std::string& statements);
Suggestion runningAfter(Suggestion suggestion, const Code& code, const std::string& statements);
/// `suggestion`, carried out by putting the statement that holds `code` under a `with`. `module` is imported for it.
Suggestion runningUnder(Suggestion suggestion, const Code& code, const std::string& manager, std::string_view module);
/// `suggestion`, carried out by giving a call a keyword. An empty value removes it.
Suggestion withKeyword(Suggestion suggestion, const Code& call, std::string_view keyword, const std::string& value);
/// The same for the call of torch.compile or export.
Suggestion withOption(const FindingTeller& teller, Suggestion suggestion, std::string_view keyword,
                      const std::string& value);

/// For a switch in torch._dynamo.config that exists, and is not yet as wanted. `effect` follows a comma.
Suggestion bySetting(const FindingTeller& teller, std::string_view name, bool on, std::string_view effect,
                     std::string changes = {});
Suggestion withBackend(const FindingTeller& teller, const std::string& backend, std::string_view effect);
Suggestion allowingDynamicSizes(const FindingTeller& teller);

Suggestion withoutFullgraph(const FindingTeller& teller);
/// Puts a statement, or the whole of an `if`, under a test of torch.compiler.is_compiling().
Suggestion skippedWhenCompiling(const Code& statement, std::string changes);
/// Puts torch.compiler.disable on the user's function that `code` is in.
Suggestion disablingFunctionOf(const Code& code, std::string_view reason);
/// `suggestion`, carried out by compiling the user's function in place of the one that calls it.
Suggestion compilingOnly(const FindingTeller& teller, Suggestion suggestion, const Code& function);
/// Compiles the modules that trace whole, in place of the model or function around them. `site` is to stay outside.
Suggestion compilingWholeParts(const FindingTeller& teller, const CallPath& path, const Site& site);
/// Leaves the library's module that a site runs in uncompiled, if it holds no other module.
Suggestion disablingModuleOf(const FindingTeller& teller, const CallPath& path, const Site& site);
/// Where a step is in a method that its module calls without arguments: calls that where the model is compiled.
Suggestion settingUpFirst(const FindingTeller& teller, StepId step);
/// For each value of the user's choice that leads to a library's line.
void suggestOtherChoices(FindingTeller& teller);

/// The variable that holds the compiled model, or else "model".
std::string nameOfModel(const FindingTeller& teller);

}  // namespace unspool
