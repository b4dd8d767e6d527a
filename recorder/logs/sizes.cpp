#include "recorder/logs/sizes.h"

#include "recorder/format/guard_failure.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::logs {

LoggedSize readSize(const Record& record, const Paths& paths) {
    const auto& fields = record.fields();
    const auto field = [&](const char* name) {
        return cut(textOf(fields, name), limits::message / 16, limits::cut_mark);
    };
    LoggedSize size{{SizeChange::guard, field("symbol"), field("expr")},
                    framesInJson(memberOf(fields, "user_stack"), paths),
                    record.attempt};
    auto& event = size.event;
    if (record.kind.starts_with("create_")) {
        event.what = record.kind == "create_symbol" ? SizeChange::made : SizeChange::read;
        event.expression = field("vr");
        event.source = field("source");
        event.example = field("val");
    } else if (record.kind == "symbolic_shape_specialization") {
        event.what = SizeChange::replaced;
        event.expression = field("value");
        if (const auto& sources = itemsOf(memberOf(fields, "sources")); !sources.empty())
            event.source = cut(textOf(sources.front()), limits::message / 16, "");
    } else if (record.kind == "propagate_real_tensors_provenance") {
        event.what = SizeChange::assumed;
        event.example = field("result");
    } else if (field("prefix").starts_with("runtime_assert")) {
        event.what = SizeChange::assertion;
    }
    // A non-strict export really runs the model, so its lines are on Python's own stack, under those of export.
    if (size.frames.empty()) {
        const auto stack = framesInJson(memberOf(fields, "stack"), paths);
        const auto is_exports = [](const Frame& each) { return contains(each.path, "/torch/export/"); };
        const auto is_models = [](const Frame& each) {
            return !isInPyTorch(each.path) && !contains(each.path, "/contextlib.py");
        };
        const auto is_dynamos = [](const Frame& each) {
            return each.path.ends_with("/torch/_dynamo/convert_frame.py");
        };
        if (std::ranges::none_of(stack, is_dynamos))
            std::copy_if(std::ranges::find_if(stack, is_exports), stack.end(), back_inserter(size.frames), is_models);
    }
    constexpr std::ptrdiff_t most_kept = 16;
    if (std::ssize(size.frames) > most_kept)
        size.frames.erase(size.frames.begin() + 1, size.frames.end() - most_kept + 1);
    return size;
}

std::vector<ProblemRow> storeSizes(Rows& rows, Places& places, Trace& trace, CompileId compile,
                                   const std::vector<LoggedSize>& sizes, Inputs& inputs) {
    std::vector<SizeEvent> events;
    std::vector<ProblemRow> hazards;
    std::map<std::string, StepId> made;
    for (const auto& each : sizes) {
        auto& event = events.emplace_back(each.event);
        const auto placed = each.frames.empty() ? Placed{} : places.place(trace, each.frames);
        event.step = placed.step;
        if (event.what == SizeChange::made) {
            made[event.symbol] = event.step;
            if (const auto look = inputs.looks.find(withoutScope(event.source));
                look != inputs.looks.end() && look->second.value.empty()) {
                look->second.value = event.example;
                look->second.is_dynamic = true;
            }
        } else if (event.what == SizeChange::replaced && given(event.step)) {
            rows.append(
                SymbolRow{trace.attempt, event.symbol, made[event.symbol], event.source, event.step, event.expression});
        } else if (event.what == SizeChange::assumed && given(event.step)) {
            auto& hazard = hazards.emplace_back(ProblemRow{{},
                                                           ProblemKind::hazard,
                                                           Cause::data_dependent,
                                                           {},
                                                           placed.code,
                                                           compile,
                                                           placed.step,
                                                           placed.file,
                                                           placed.line});
            hazard.title = hazard.guard = event.expression;
            hazard.now = event.example;
        }
    }
    rows.append(compile, BundleKind::sizes, events);
    return hazards;
}

}  // namespace unspool::logs
