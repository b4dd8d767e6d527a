// The timeline's flame chart, sampled so that its cost follows the pixels and not the steps.
#pragma once

#include "recorder/replay/recording.h"

namespace unspool::ui {

struct FlameBar {
    RunRow run;
    std::string function;
    bool user = false;
};

/// The runs that are live at any of `samples` evenly spaced steps from `first` to `last`. Callers come first.
std::vector<FlameBar> flameOf(const Recording& recording, StepId first, StepId last, int samples);

}  // namespace unspool::ui
