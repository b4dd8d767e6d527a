#include <cstdlib>

#include "recorder/diagnosis/facts/settings.h"

#include "recorder/diagnosis/call_path.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {

Settings::Settings(const Recording& recording, CompileId compile) {
    const auto lines = recording.text(compileOf(recording, compile).settings);
    for (const auto line : split(lines, '\n')) {
        if (const auto equals = line.find('='); equals != std::string_view::npos)
            values_.emplace(line.substr(0, equals), line.substr(equals + 1));
    }
}

std::string Settings::value(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? "" : found->second;
}

std::string Settings::firstOf(std::initializer_list<std::string_view> names) const {
    for (const auto name : names) {
        if (has(name)) return std::string(name);
    }
    return {};
}

std::string Settings::toSet(std::string_view name, bool on) const {
    if (!(on ? isOff(name) : isOn(name))) return {};
    return formatted("torch._dynamo.config.{} = {}", name, on ? "True" : "False");
}

bool torchIsAtLeast(const Recording& recording, int major, int minor) {
    const auto& version = recording.facts().torch;
    return std::pair(std::atoi(version.c_str()), std::atoi(version.c_str() + (version.find('.') + 1))) >=
           std::pair(major, minor);
}

}  // namespace unspool
