// The settings that were in force at a compile.
#pragma once

#include <map>
#include <string>

#include "recorder/replay/recording.h"

namespace unspool {

/// For what PyTorch has from some version on, and no setting shows.
bool torchIsAtLeast(const Recording& recording, int major, int minor);

/// Knows nothing for the native engine, or a recording of format 1.
class Settings {
public:
    Settings(const Recording& recording, CompileId compile);

    bool has(std::string_view name) const { return values_.contains(name); }
    /// Empty if this PyTorch has no such setting.
    std::string value(std::string_view name) const;
    bool isOn(std::string_view name) const { return value(name) == "True"; }
    bool isOff(std::string_view name) const { return value(name) == "False"; }
    /// As under dynamic=False.
    bool areSizesFixed() const { return isOff("automatic_dynamic_shapes") && isOn("assume_static_by_default"); }
    /// The first of these that exists, or else nothing.
    std::string firstOf(std::initializer_list<std::string_view> names) const;
    /// The statement that gives it this value. Empty if it has that already, or does not exist.
    std::string toSet(std::string_view name, bool on) const;

private:
    std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace unspool
