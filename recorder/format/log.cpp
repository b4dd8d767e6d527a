#include "recorder/format/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdio>
#include <cstdlib>

#include "recorder/format/text.h"

namespace unspool {

void logDebug(std::string_view message) {
    // Not in spdlog's registry, which the recorded program may use too. Never destroyed: threads log during exit.
    static auto* const logger = [] {
        auto* made = new spdlog::logger("unspool", std::make_shared<spdlog::sinks::stderr_sink_mt>());
        const char* level = std::getenv("UNSPOOL_LOG");
        made->set_level(level == nullptr ? spdlog::level::off : spdlog::level::from_str(lowered(level)));
        return made;
    }();
    if (logger->should_log(spdlog::level::debug)) logger->debug(oneLine(message));
}

void tellUser(std::string_view message) {
    std::fputs(("unspool: " + oneLine(message) + "\n").c_str(), stderr);
}

}  // namespace unspool
