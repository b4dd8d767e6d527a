// Finds the functions that a name means, and their verdicts.
#pragma once

#include "recorder/replay/problems.h"

namespace unspool {

struct Verdict {
    VerdictRow row;
    CodeRow function;    // never a resume function
    int resumed_at = 0;  // the line, if the verdict is on the rest of the function after a break
    SourceLine at;
    std::vector<RuleRow> trail;
    /// The problem that the verdict is part of. For a callee that failed, it is the caller's.
    std::optional<Problem> problem;
    CodeRow caller;  // for a call: the function whose compile considered it

    /// The rule that decided, or null.
    const RuleRow* rule() const { return trail.empty() ? nullptr : &trail.back(); }
    /// Whether the answer would differ if the caller were, or were not, being inlined.
    bool dependsOnCaller() const;
};

Verdict verdictOf(const Recording& recording, const VerdictRow& row);

/// The verdict on the frame that a problem cost.
std::optional<VerdictRow> verdictOn(const Recording& recording, ProblemId problem);
/// What became of a callee that could not be inlined, when Python then called it.
std::optional<VerdictRow> laterVerdictAsFrame(const Recording& recording, const VerdictRow& call);
bool wasCompiledBefore(const Recording& recording, CodeId code, CompileId compile);

struct Match {
    std::string name, qualname;
    SourceLine defined;
    std::vector<Verdict> verdicts;  // in the order given; none if the tracer was never offered it
    /// If there are none: functions that mention it, and under which nothing is offered.
    std::vector<Verdict> shadowed_by;
};

struct WhyAnswer {
    std::string question;
    std::vector<Match> matches;
    std::vector<std::string> near;  // similar names, if nothing matched
};

/// `name` is a function's name, its qualified name with or without its module, or "file:line".
WhyAnswer why(const Recording& recording, std::string_view name);
/// For a function and its resume functions.
Match whyOf(const Recording& recording, CodeId code);

/// A function that ran, or that the recorded source of the user's defines.
struct DefinedFunction {
    std::string qualname, path;
    bool inlined = false;  // anywhere
};

std::vector<DefinedFunction> functionsDefinedIn(const Recording& recording);

}  // namespace unspool
