// What can be read from the class and the text of an exception of Dynamo's.
#pragma once

#include <functional>
#include <string>

#include "recorder/format/vocabulary.h"

namespace unspool {

/// None if the class alone does not tell. `is_a` says whether the exception is of the class that has this name.
std::optional<Cause> causeOfClass(const std::function<bool(std::string_view)>& is_a);
/// By a message's first line.
Cause causeOfWords(std::string_view message);
/// Without the user's stack and the advice on logs, which Dynamo appends as an exception leaves.
std::string withoutAppendix(std::string_view message);
/// A break's "explanation", "context", "hints" or "link", by the labels in its message.
std::string messagePart(std::string_view message, std::string_view wanted);

}  // namespace unspool
