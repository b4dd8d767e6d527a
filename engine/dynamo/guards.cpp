#include "engine/dynamo/guards.h"

#include "engine/capture/bundle.h"
#include "engine/dynamo/sources.h"
#include "recorder/format/guard_failure.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

std::size_t keyOf(std::string_view source) {
    return std::hash<std::string_view>()(source);
}

/// `a.b` for `a.b[0]`, and nothing for `a`.
std::string_view parentOf(std::string_view name) {
    const auto last = name.find_last_of(".[");
    return name.substr(0, last == std::string_view::npos ? 0 : last);
}

}  // namespace

void Guards::written(Handle source, Handle attribute, StepId step) {
    if (!present(source)) return;
    const auto local = text(peek(source, "local_name"_py));  // a cell's source has no other name
    writes_[keyOf((local.empty() ? withoutScope(sourceName(source)) : local) +
                  (attribute ? "." + text(attribute) : ""))] = step;
}

void Guards::store(capture::RowWriter& writer, CompileId compile, Handle output) {
    const auto inner = peek(attribute(output, "guards"_py), "inner"_py);
    values_ = {};
    const auto all = inner ? attempt(PySequence_List(inner.ptr())) : Object();
    constexpr auto address = &std::pair<PyObject*, GuardOrigin>::first;
    std::ranges::stable_sort(added_, {}, address);
    std::vector<GuardEntry> entries;
    entries.reserve(items(all).size());
    for (PyObject* guard : items(all)) {
        auto maker = peek(guard, "create_fn"_py);
        if (const auto partial = peek(maker, "func"_py)) maker = partial;
        const auto after = std::ranges::upper_bound(added_, guard, {}, address);
        const auto origin = after != added_.begin() && after[-1].first == guard ? after[-1].second : GuardOrigin{};
        const auto source = peek(guard, "originating_source"_py);
        GuardEntry made{sourceName(source), text(peek(maker, "__name__"_py)), {}, origin.step};
        const auto checks = peek(guard, "code_list"_py);
        for (PyObject* check : items(checks)) made.check.append(made.check.empty() ? "" : "\n").append(text(check));
        if (made.check.size() > limits::message) made.check = cut(made.check, limits::message, limits::cut_mark);
        auto name = withoutScope(made.source);
        auto& first = by_source_[keyOf(name)];
        values_.watch(source, std::move(name), made.kind, origin.step);
        if (!given(first.step) || (given(origin.step) && origin.step < first.step)) first = origin;
        entries.push_back(std::move(made));
    }
    values_.remember(output);
    added_.clear();
    added_.shrink_to_fit();
    std::ranges::sort(entries, {}, [](const GuardEntry& each) { return std::tie(each.step, each.source, each.kind); });
    storeBundle(writer, compile, BundleKind::guards, entries);
}

GuardOrigin Guards::originOf(const std::string& source) const {
    for (std::string_view name = source; !name.empty(); name = parentOf(name)) {
        if (const auto found = by_source_.find(keyOf(name)); found != by_source_.end()) return found->second;
    }
    return {};
}

std::vector<Difference> Guards::differencesAt(Handle frame, const Modes& modes) const {
    std::vector<Difference> all;
    for (const auto& [name, was] : modes_) {
        if (const auto& now = modes.at(name); now != was) all.push_back({{Aspect::mode, name, 0, was, now}, true});
    }
    for (auto& each : values_.differencesAt(frame)) {
        const std::string_view name = each.change.source;
        auto write = writes_.find(keyOf(name));
        if (write == writes_.end() && name.ends_with(']')) write = writes_.find(keyOf(parentOf(name)));
        if (write != writes_.end()) each.change.written = write->second;
        all.push_back(std::move(each));
    }
    return all;
}

}  // namespace unspool::dynamo
