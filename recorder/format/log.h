// unspool's own diagnostics. Silent unless UNSPOOL_LOG names a level, such as "debug".
#pragma once

#include <string_view>

namespace unspool {

void logDebug(std::string_view message);

/// One line on standard error that the user must see whatever the level.
void tellUser(std::string_view message);

}  // namespace unspool
