// The messages of AOTAutograd, Inductor and their compilers that have a known meaning.
#pragma once

#include "recorder/diagnosis/finding.h"
#include "recorder/replay/backend_failures.h"

namespace unspool {

struct BackendSign {
    std::string_view words;  // in lower case. Any of those that "|" splits is enough
    Topic topic;
    std::string_view meaning = {};  // a sentence, or nothing if the message says it all
    std::string_view advice = {};   // empty for the topic's usual advice
    bool at_run = false;            // it means the same when generated code raises it
    std::string_view outside = {};  // its stage, if it can also be raised where no backend is on the stack
    bool blames_write = false;      // it is about the operations that write into the graph's inputs
    std::string_view changes = {};  // what following the advice would make the program do differently
};

/// The first that the exception's name or message has, or null.
const BackendSign* signIn(std::string_view exception, std::string_view message);

/// For generated code that raised with no known sign: whether the program, a fake kernel or the backend is at fault.
Topic topicWhileRunning(const BackendFailure& failure);
/// Whether a C++ compiler's message names a line of the kernel.
bool pointsAtKernel(const FailureEntry& entry);

}  // namespace unspool
