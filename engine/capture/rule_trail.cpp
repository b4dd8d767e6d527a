#include "engine/capture/rule_trail.h"

#include "engine/capture/literal.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

enum class Match : std::uint8_t { whole_path, torch_module, path_start, path_part };

struct FileRule {
    const char* list;
    Match match;
    RuleEffect effect;
    bool needs_inlined_caller;
    std::string_view reason;  // how newer versions word it
};

/// In the order of trace_rules.check_file. A list that the installed version lacks is left out of the trail.
constexpr std::array file_rules{
    FileRule{"FORCE_SKIP_FILES", Match::whole_path, RuleEffect::skip, false, "force-skipped"},
    FileRule{"LEGACY_MOD_INLINELIST", Match::torch_module, RuleEffect::inline_, false, "LEGACY_MOD_INLINELIST"},
    FileRule{"MOD_INLINELIST", Match::torch_module, RuleEffect::inline_, true, "MOD_INLINELIST"},
    FileRule{"BUILTIN_INLINE_WHEN_CALLED", Match::path_start, RuleEffect::inline_, true, "BUILTIN_INLINE_WHEN_CALLED"},
    FileRule{"SKIP_DIRS", Match::path_part, RuleEffect::skip, false, "skip directory"},
    FileRule{"MOD_SKIPLIST", Match::torch_module, RuleEffect::skip, false, "MOD_SKIPLIST"},
};

constexpr const char* by_function = "torch_name_rule_map";

Object traceRules(const char* name) {
    return peek(imported("torch._dynamo.trace_rules"_py), own(PyUnicode_FromString(name)));
}

bool isListed(const char* table, Handle callable) {
    const auto ids = peek(traceRules(table), "function_ids"_py);
    return callable && ids && PySet_Check(ids.ptr()) &&
           PySet_Contains(ids.ptr(), own(PyLong_FromVoidPtr(callable.ptr())).ptr()) == 1;
}

bool matches(Match match, const std::string& entry, const std::string& path, const std::string& torch_folder) {
    switch (match) {
        case Match::whole_path: return path == entry;
        case Match::path_start: return path.starts_with(entry);
        case Match::path_part: {
            const auto at = path.find(entry);
            return at != std::string::npos && path.find_first_of(" \t<") >= at;
        }
        case Match::torch_module: {
            auto tail = entry.substr(std::min(entry.size(), std::string_view("torch.").size()));
            std::ranges::replace(tail, '.', '/');
            return path.starts_with(torch_folder + tail);
        }
    }
    return false;
}

/// The most specific entry that matches. Sets have no order, so "the first" would vary from run to run.
std::string matchingEntry(const FileRule& rule, Handle list, const std::string& path) {
    const auto torch_folder = folderOf("torch");
    const auto entries = attempt(PySequence_List(list.ptr()));
    std::string best;
    for (PyObject* each : items(entries)) {
        auto entry = text(each);
        if (entry.size() > best.size() && matches(rule.match, entry, path, torch_folder)) best = std::move(entry);
    }
    return best;
}

RuleRow rule(std::string list, RuleEffect effect, RuleResult result, std::string entry = {}) {
    return {{}, 0, std::move(list), effect, result, std::move(entry), false};
}

/// Adds the file rules up to the one that decides. Gives PyTorch's wording for that one.
std::string_view walkFileRules(std::vector<RuleRow>& trail, const std::string& path, bool inlined) {
    for (const auto& each : file_rules) {
        const auto list = traceRules(each.list);
        if (!list) continue;
        const auto entry = matchingEntry(each, list, path);
        const bool applies = inlined || !each.needs_inlined_caller;
        const auto result = !applies        ? RuleResult::not_applicable
                            : entry.empty() ? RuleResult::no_match
                                            : RuleResult::matched;
        trail.push_back(rule(each.list, each.effect, result, entry));
        trail.back().needs_inlined_caller = each.needs_inlined_caller;
        if (result == RuleResult::matched) return each.reason;
    }
    trail.push_back(rule("default", RuleEffect::inline_, RuleResult::matched));
    return "by default";
}

bool inFunctionMap(Handle callable) {
    if (!callable || !(PyFunction_Check(callable.ptr()) || PyCFunction_Check(callable.ptr()))) return false;
    return static_cast<bool>(entry(call(traceRules("get_torch_obj_rule_map")), callable));
}

}  // namespace

bool RuleTrails::allowedInGraph(Handle callable) {
    return isListed("_allowed_callable_ids", callable);
}

TrailId RuleTrails::store(const std::string& key, const std::vector<RuleRow>& rules) {
    const auto id = known_[key] = writer_.next<TrailId>();
    int position = 0;
    for (auto each : rules) {
        each.trail = id;
        each.position = ++position;
        writer_.append(each);
        if (each.list == "dont_skip_tracing") overriding_.insert(id);
    }
    return id;
}

TrailId RuleTrails::ofMark(const std::string& list, RuleEffect effect, const std::string& entry) {
    const auto key = formatted("{}\n{}\n{}", list, word(effect), entry);
    const auto known = known_.find(key);
    return known != known_.end() ? known->second : store(key, {rule(list, effect, RuleResult::matched, entry)});
}

TrailId RuleTrails::ofRows(const std::vector<RuleRow>& rows) {
    std::string key;
    for (const auto& each : rows) key += formatted("{}\t{}\t{}\t", each.list, word(each.result), each.entry);
    const auto known = known_.find(key);
    return known != known_.end() ? known->second : store(key, rows);
}

TrailId RuleTrails::of(const Code& code, Handle callable, bool inlined, const RuleAnswer& answer) {
    const auto effect = answer.skipped ? RuleEffect::skip : RuleEffect::inline_;
    const bool wrapped = answer.reason.empty();
    const auto full_name = [&] {
        const auto module = code.path.empty() ? "" : moduleName(callable);
        return module.empty() ? code.row.qualname : module + "." + code.row.qualname;
    };
    if (wrapped && isListed("_disallowed_callable_ids", callable))
        return ofMark("disallow_in_graph", effect, full_name());
    if (wrapped ? inFunctionMap(callable) : contains(answer.reason, "get_torch_obj_rule_map")) {
        return ofMark(by_function, effect, full_name());
    }

    const auto key = formatted("{}\n{}\n{}\n{}", code.path, inlined, answer.skipped, answer.reason);
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    std::vector trail{rule(by_function, effect, RuleResult::no_match)};
    if (code.path.empty()) {
        trail.push_back(rule("no source file", RuleEffect::skip, RuleResult::matched));
        return store(key, trail);
    }
    const auto wording = walkFileRules(trail, code.path, inlined);
    const auto decider = trail.back();
    const auto config = imported("torch._dynamo.config"_py);
    if (decider.effect == RuleEffect::skip && !answer.skipped && isTrue(attribute(config, "dont_skip_tracing"_py))) {
        trail.push_back(rule("dont_skip_tracing", RuleEffect::inline_, RuleResult::matched));
    } else if (decider.effect != effect ||
               !(wrapped || contains(answer.reason, wording) || contains(answer.reason, decider.list))) {
        // One of the special cases in PyTorch's code decided, and only its own words say which.
        trail = {rule(wrapped ? "unknown" : "special case", effect, RuleResult::matched, answer.reason)};
    }
    return store(key, trail);
}

}  // namespace unspool::capture
