#include "recorder/logs/recompiles.h"

#include <set>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/guard_failure.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::logs {
namespace {

constexpr std::size_t most_compared = 32;

std::string_view rootOf(std::string_view source) {
    return source.substr(0, source.find_first_of(".["));
}

/// Without its type, an object that is another may be no more than True in place of False.
Change namedChange(std::string_view reason) {
    auto named = readGuardFailure(reason);
    if (named.aspect != Aspect::identity || !named.check.starts_with("___")) return named;
    const auto type = between(named.check, "type=<class '", "'");
    named.type = type.substr(type.rfind('.') + 1);
    if (named.source.ends_with(".__code__")) {
        named.source.resize(named.source.rfind('.'));
        named.type = "function";
    } else if (named.source.ends_with(".training")) {
        named.aspect = Aspect::value;
    } else if (type.empty()) {
        named.aspect = Aspect::condition;
    }
    return named;
}

}  // namespace

std::vector<std::string> reasonsIn(std::string_view payload) {
    const auto list = parsedJson(payload);
    std::vector<std::string> reasons;
    for (const auto& each : itemsOf(list)) {
        if (reasons.size() < most_compared) reasons.push_back(cut(textOf(each), limits::message, limits::cut_mark));
    }
    if (!list.is_array() && !payload.starts_with('['))
        reasons.push_back(cut(payload, limits::message, limits::cut_mark));
    return reasons;
}

void Recompiles::compiled(const CompileRow& row, const Trace& trace, Inputs inputs) {
    constexpr std::size_t most_kept = 2000, most_looks_kept = 200'000;
    looks_ += inputs.looks.size();
    earlier_.push_front({row.id, row.label, trace, std::move(inputs)});
    for (; earlier_.size() > most_kept || looks_ > most_looks_kept; earlier_.pop_back())
        looks_ -= earlier_.back().inputs.looks.size();
}

void Recompiles::describe(Change& change, const Earlier& earlier, const Inputs& now, std::string_view reason) const {
    const auto* look =
        now.lookOf(change.source) != nullptr ? now.lookOf(change.source) : earlier.inputs.lookOf(change.source);
    if (change.type.empty() && look != nullptr && change.aspect != Aspect::type) change.type = look->type;
    if (change.aspect == Aspect::length && change.type == "dict") change.type = counted_keys;
    const auto& code = places_.code(earlier.trace.code);
    const auto root = rootOf(change.source);
    const auto* passed_on = earlier.inputs.lookOf("args");
    const bool is_wrapper =
        containsName(code.parameters, "args") || (passed_on != nullptr && passed_on->type == "tuple");
    if (change.aspect == Aspect::identity && change.type == "function" && root == change.source && is_wrapper &&
        !containsName(code.parameters, root))
        change.type = wrapped_function;
    if (earlier.inputs.isInModule(change.source) || contains(reason, "attributes of the nn.Module")) {
        change.holder = Holder::module;
    } else if (root == "G") {
        change.holder = Holder::global;
    } else if (given(code.original) || containsName(code.parameters, root)) {
        change.holder = Holder::argument;
    } else if (!code.parameters.empty() && !root.empty()) {
        change.holder = Holder::cell;
    }
}

std::optional<Placed> Recompiles::placeOfGuard(Earlier& earlier, const std::string& source, std::string_view reason) {
    auto frames = framesPrintedIn(between(reason, "User stack trace:", "\n\n"));
    const auto* look = earlier.inputs.lookOf(source);
    if (frames.empty() && source.starts_with("___stack")) return places_.place(earlier.trace, {});
    // A container's own guards may have no line, where those of its items do.
    if (const auto item = earlier.inputs.looks.lower_bound(source + "["); look != nullptr && look->comment.empty() &&
                                                                          item != earlier.inputs.looks.end() &&
                                                                          item->first.starts_with(source + "["))
        look = &item->second;
    if (frames.empty() && look != nullptr) {
        const auto place = between(look->comment, "", " in ");
        const auto colon = std::min(place.rfind(':'), place.size() - 1);
        const auto path = place.empty() ? "" : places_.pathEnding(place.substr(0, colon));
        if (!path.empty() && !isInPyTorch(path))
            frames.push_back(
                {path, std::string(between(look->comment, " in ", " ")), lineNumberIn(place.substr(colon + 1))});
    }
    if (!frames.empty()) return places_.place(earlier.trace, framesUnder(earlier.trace.function, frames));
    return look != nullptr && given(look->first_use) ? std::optional(Placed{look->first_use}) : std::nullopt;
}

std::optional<ProblemRow> Recompiles::explain(const CompileRow& row, const std::vector<std::string>& reasons,
                                              const Inputs& now) {
    if (reasons.empty() && (row.label.ends_with("/0") || !contains(row.label, "/"))) return std::nullopt;
    Earlier* nearest = nullptr;
    std::string_view reason = reasons.empty() ? std::string_view() : reasons.front();
    std::vector changes{reasons.empty() ? Change{} : namedChange(reason)};
    const bool labelled = contains(between(reason, "", ": "), "/");
    std::set<std::string_view> compared;
    for (auto& each : earlier_) {
        if (each.trace.code != row.code || compared.size() == most_compared || !compared.insert(each.label).second)
            continue;
        const auto own = std::ranges::find_if(
            reasons, [&](const std::string& one) { return !labelled || one.starts_with(each.label + ":"); });
        if (!reasons.empty() && (own == reasons.end() || (!labelled && nearest != nullptr))) continue;
        auto found = changesFrom(differencesBetween(each.inputs, now), reasons.empty() ? Change{} : namedChange(*own));
        if (reasons.empty() && found.size() > 1) found.erase(found.begin());
        // Past the limit nothing is traced, so nothing more is known of the call.
        if (nearest != nullptr && now.looks.empty()) break;
        if (nearest != nullptr && distanceOf(found) >= distanceOf(changes)) continue;
        nearest = &each;
        changes = std::move(found);
        if (!reasons.empty()) reason = *own;
    }
    if (reasons.empty() && nearest == nullptr) return std::nullopt;

    const auto& code = places_.code(row.code);
    ProblemRow made{{}, ProblemKind::recompile, Cause::guard_failed, {}, row.code, row.id, {}, code.file, code.line};
    if (nearest != nullptr) {
        made.earlier = nearest->compile;
        for (auto& each : changes) describe(each, *nearest, now, &each == changes.data() ? reason : "");
        auto& named = changes.front();
        if (const auto placed = placeOfGuard(*nearest, named.source, reason)) {
            made.step = named.guarded = placed->step;
            std::tie(made.file, made.line) = std::tie(placed->file, placed->line);
        }
        // A dict of keywords is made afresh for each call, whatever the last call did to it.
        const bool may_be_keywords = named.type == counted_keys && rootOf(named.source) == named.source;
        if (const auto* stack = may_be_keywords ? nullptr : nearest->inputs.writeTo(named.source))
            named.written = places_.place(nearest->trace, framesUnder(nearest->trace.function, *stack)).step;
    }
    std::vector<std::string> first_lines;
    first_lines.reserve(reasons.size());
    for (const auto& each : reasons) first_lines.emplace_back(trimmed(firstLine(each)));
    storeChanges(made, changes, first_lines);
    return made;
}

}  // namespace unspool::logs
