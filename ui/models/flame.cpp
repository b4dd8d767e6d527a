#include "ui/models/flame.h"

namespace unspool::ui {

std::vector<FlameBar> flameOf(const Recording& recording, StepId first, StepId last, int samples) {
    constexpr std::size_t most_bars = 50'000;
    std::map<RunId, FlameBar> bars;
    const auto stride = std::max<std::int64_t>((raw(last) - raw(first)) / std::max(samples, 1), 1);
    for (auto step = first; step <= last && bars.size() < most_bars; step = step + stride) {
        for (auto id = recording.step(step).run; given(id) && !bars.contains(id) && bars.size() < most_bars;) {
            const auto run = recording.run(id);
            const auto& code = recording.original(recording.get<FrameRow>(run.frame).code);
            bars[id] = {run, code.name, recording.isUsers(code.file)};
            id = run.parent;
        }
    }
    std::vector<FlameBar> ordered;
    ordered.reserve(bars.size());
    for (auto& [id, bar] : bars) ordered.push_back(std::move(bar));
    return ordered;
}

}  // namespace unspool::ui
