// Tells what a problem is about.
#pragma once

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/finding.h"
#include "recorder/format/changes.h"

namespace unspool {

struct Obstacle;

/// What stopped the tracer, also where that led on to a skip.
Cause stoppingCause(const ProblemRow& problem);
/// For a break, an error, or a skip that a break led to.
Topic topicOfBlocker(const Recording& recording, const Obstacle& obstacle);
/// For any other skip, and for a hazard.
Topic topicOfSkip(const Recording& recording, const ProblemRow& problem);

/// What changed at a recompile, beginning with the change that tells it best. Never empty.
std::vector<Change> changesOf(const ProblemRow& problem);
/// As far as one change can tell.
Topic topicOfChange(const Change& change);
/// Whether the frame is a decorator's, and its nearest graph was made for another function under that decorator.
bool sharesWrapper(const Recording& recording, const ProblemRow& problem);
/// The package whose line made the call that was recompiled. Empty if the line is the user's.
std::string libraryThatCalls(const Recording& recording, const ProblemRow& problem);
/// Whether the guard that failed says only that two sizes are equal.
bool equatesSizes(const Change& change);

}  // namespace unspool
