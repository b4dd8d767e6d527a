// The rule for each topic. A rule has a file of its own, sees only facts, and makes the finding's suggestions.
#pragma once

#include "recorder/diagnosis/facts/obstacle.h"
#include "recorder/diagnosis/finding_teller.h"
#include "recorder/format/changes.h"

namespace unspool {

/// Gives the whole explanation.
using Rule = void(FindingTeller& teller);
/// Gives what the line does, to follow its function's name: "branches on a tensor's value". `tellBreak` says the rest.
using BreakRule = std::string(FindingTeller& teller, const Obstacle& obstacle, Topic topic);

struct Recompile {
    const Change& change;
    std::string name;  // of what changed, as the user would say it
    StepId fixed{};    // where a trace that took the value as a symbol made it a constant, if one did
};
/// Gives why such a change needs a new graph. `tellRecompile` says the rest.
using RecompileRule = std::string(FindingTeller& teller, const Recompile& recompile);

/// A rule's match gives the topic, if the problem is one of the rule's. rules.cpp has the order in which they are
/// asked. A topic is a part of a finding's id, so a stored baseline depends on these answers.
using BlockerMatch = std::optional<Topic>(const Recording& recording, const Obstacle& obstacle);
/// The same for what a problem's row tells by itself.
using RowMatch = std::optional<Topic>(const Recording& recording, const ProblemRow& problem);

RowMatch matchDeclaredSize, matchExportData, matchExportClass, matchExportState, matchLowering, matchDataGuard,
    matchExportFailure, matchNotCompiled, matchHazard;
BlockerMatch matchStrictOutput, matchBackend, matchConstraint, matchMisuse, matchException, matchGivingUp,
    matchDataSize, matchBranch, matchScalar, matchOptimizer, matchOutput, matchRefusedCall, matchMark, matchTensorHook,
    matchByName, matchDataParallel, matchTracerFault, matchUntraceable;

void applyRule(FindingTeller& teller);
/// Null if the topic is no break's.
BreakRule* breakRuleFor(Topic topic);

void tellBreak(FindingTeller& teller, BreakRule* rule);
BreakRule readBranch, readCheck, readScalar, readDataSize, readOutput, readUntraceable, readTraining, readHigherOrder,
    readMark;

void tellRecompile(FindingTeller& teller, RecompileRule* rule);
RecompileRule readSizeChange, readTensorChange, readValueChange, readObjectChange;

Rule tellException, tellMisuse, tellTracerFault, tellBackend, tellSlowCompile, tellNotCompiled, tellHazard,
    tellWrongResult;
Rule tellExportFailure, tellDeclaredSize, tellAutomaticSize, tellDataGuard, tellExportData, tellExportClass,
    tellExportState, tellLowering, tellRefusedInput, tellLostRange, tellExportRaised;
/// For an exported program whose own guards raise a NameError. False if no input comes through `**keywords`.
bool tellKeywordGuards(FindingTeller& teller);

Rule tellSlowerThanEager, tellCudaGraphSkipped, tellCudaGraphRecordedAgain, tellOverwrittenOutput, tellOwnKernel,
    tellDeviceAssert, tellDataParallel;

/// The headline and evidence of a failure that only its cause can describe.
void describeFailure(FindingTeller& teller);
/// For an export that failed before it reached the model.
void suggestForArguments(FindingTeller& teller);
/// The ways round a fork on a tensor's value, which serve an export too.
void suggestForBranch(FindingTeller& teller, const Code& fork, StepId step);
void suggestForCheck(FindingTeller& teller, const Code& fork, StepId step);

}  // namespace unspool
