#include "recorder/logs/guards.h"

#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/guard_failure.h"
#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool::logs {
namespace {

constexpr std::size_t most_looks = 50'000;
constexpr std::size_t longest_source = 1000;

void readCheck(Look& look, std::string_view source, std::string_view kind, std::string_view check) {
    const auto after = [&](const std::string& start) {
        return check.starts_with(start) ? cut(check.substr(start.size()), limits::value_text, "…") : "";
    };
    if (kind == "TENSOR_MATCH") {
        if (contains(check, ", Parameter, ")) look.type = "Parameter";
        for (const auto size : split(between(check, " size=[", "]"), ','))
            look.dynamic_sizes.push_back(trimmed(size) == "None");
    } else if (isOneOf(kind, {"EQUALS_MATCH", "TRUE_MATCH", "FALSE_MATCH", "NONE_MATCH"})) {
        look.value = after(formatted("{} {} ", source, kind == "NONE_MATCH" ? "is" : "=="));
        look.is_dynamic = false;
    } else if (contains(kind, "LENGTH")) {
        look.length = check.starts_with("not ") ? "0" : after(formatted("len({}) == ", source));
    }
}

void readModes(std::map<std::string, std::string>& modes, std::string_view check) {
    const auto state = parsedJson(between(check, " against ", "\n"));
    if (!state.is_object()) return;
    modes["grad"] = textOf(state, "grad_mode");
    modes["deterministic_algorithms"] = textOf(state, "deterministic_algorithms");
    modes["num_threads"] = textOf(state, "num_threads");
    const auto& devices = itemsOf(memberOf(memberOf(state, "autocast_state"), "enabled"));
    if (!devices.empty()) modes["autocast"] = std::ranges::count(devices, Json(true)) > 0 ? "on" : "off";
}

std::string shapeText(const std::vector<std::string>& sizes) {
    return formatted("({})", fmt::join(sizes, ", "));
}

std::string shownLook(const Look& look) {
    return !look.value.empty() ? look.value : look.sizes ? "a tensor" : look.type;
}

void compareLooks(const std::string& source, const Look& was, const Look& now, std::vector<Difference>& found) {
    const auto compare = [&](Aspect aspect, const std::string& before, const std::string& after) {
        const bool differ = !before.empty() && !after.empty() && before != after;
        if (differ) found.push_back({{aspect, source, 0, before, after, now.type}, true});
        return differ;
    };
    const bool types_differ = !was.type.empty() && !now.type.empty() && was.type != now.type;
    if (types_differ && compare(Aspect::type, shownLook(was), shownLook(now))) return;
    if (compare(Aspect::value, was.value, now.value)) {
        found.back().change.was_dynamic = was.is_dynamic;
        found.back().guarded = !was.is_dynamic;
    }
    compare(Aspect::length, was.length, now.length);
    compare(Aspect::dtype, was.dtype, now.dtype);
    compare(Aspect::device, was.device, now.device);
    compare(Aspect::requires_grad, was.requires_grad, now.requires_grad);
    if (!was.sizes || !now.sizes) return;
    if (was.sizes->size() != now.sizes->size()) {
        compare(Aspect::rank, shapeText(*was.sizes), shapeText(*now.sizes));
        return;
    }
    for (std::size_t index = 0; index < was.sizes->size(); ++index) {
        const auto& size = (*now.sizes)[index];
        if (!compare(Aspect::size, (*was.sizes)[index], size)) continue;
        auto& [change, guarded] = found.back();
        change.dimension = static_cast<int>(index);
        change.was_dynamic = index < was.dynamic_sizes.size() && was.dynamic_sizes[index];
        guarded = !change.was_dynamic || size == "0" || size == "1";
    }
}

}  // namespace

void Inputs::addTensor(const std::string& source, const Json& description) {
    if (looks.size() >= most_looks || source.size() > longest_source) return;
    auto& look = looks[withoutScope(source)];
    const auto dtype = textOf(description, "dtype");
    const auto device = textOf(description, "device");
    const auto index = between(device, "index=", ")");
    look.dtype = cut(dtype.substr(dtype.rfind('.') + 1), limits::value_text, "");
    look.device =
        cut(formatted("{}{}{}", between(device, "'", "'"), index.empty() ? "" : ":", index), limits::value_text, "");
    look.requires_grad = memberOf(description, "requires_grad") == true ? "True" : "False";
    look.sizes.emplace();
    for (const auto& each : itemsOf(memberOf(description, "size"))) {
        if (look.sizes->size() < limits::value_children) look.sizes->push_back(each.is_number() ? textOf(each) : "");
    }
}

std::vector<GuardEntry> Inputs::addGuards(std::string_view tree) {
    struct Manager {
        std::size_t depth;
        std::string_view source;
        Look* look;
    };
    std::vector<GuardEntry> guards;
    std::vector<Manager> around;
    for (const auto line : split(tree, '\n')) {
        const auto depth = line.find_first_not_of("| ");
        if (depth == std::string_view::npos || !line.substr(depth).starts_with("+- ")) continue;
        while (!around.empty() && around.back().depth >= depth) around.pop_back();
        const auto words = line.substr(depth + 3);
        const auto kind = words.substr(0, words.find(": "));
        if (contains(kind, "Manager")) {
            const auto source = between(words, "source=", ", accessed_by=");
            const bool is_kept = !source.empty() && !source.starts_with("G['__") && source.size() <= longest_source &&
                                 looks.size() < most_looks;
            auto* look = is_kept ? &looks[withoutScope(std::string(source))] : nullptr;
            if (const auto type = between(words, ", type=<class '", "'"); is_kept && !type.empty())
                look->type = cut(type.substr(type.rfind('.') + 1), limits::value_text, "");
            around.push_back({depth, source, look});
            continue;
        }
        const auto comment = std::min(words.find("  # "), words.size());
        const auto check = trimmed(between(words.substr(0, comment), ": ", "\n"));
        const auto [ignored, source, look] = around.empty() ? Manager{} : around.back();
        if (kind == "GLOBAL_STATE") readModes(modes, check);
        if (look != nullptr) readCheck(*look, source, kind, check);
        if (look != nullptr && look->comment.empty() && comment < words.size())
            look->comment = cut(words.substr(words.rfind("  # ") + 4), longest_source, "");
        // A tensor has several of these, which say only that it was not marked.
        if (!contains(check, "'_dynamo_") && !check.empty())
            guards.push_back({cut(source, longest_source, ""), cut(kind, limits::value_text, ""),
                              cut(check, limits::message, limits::cut_mark)});
    }
    return guards;
}

void Inputs::addMutations(std::string_view text) {
    constexpr std::size_t most_stacks = 100;
    std::size_t stacks = 0;
    bool begins_stack = false;
    for (const auto line : split(text, '\n')) {
        if (line.starts_with("Mutating object"))
            mutations.push_back({withoutScope(cut(between(line, "(source name: ", "\n"), longest_source, "")), {}});
        if (line.starts_with("Mutating object") && mutations.back().source.ends_with(')'))
            mutations.back().source.pop_back();
        if (!trimmed(line).starts_with("File \"")) {
            begins_stack |= !line.starts_with(' ') || trimmed(line).starts_with("****");
        } else if (std::exchange(begins_stack, false) && !mutations.empty()) {
            mutations.back().stacks.push_back(
                framesPrintedIn(text.substr(static_cast<std::size_t>(line.data() - text.data()))));
            ++stacks;
        }
        if (stacks + mutations.size() > most_stacks) break;
    }
}

const Look* Inputs::lookOf(std::string_view source) const {
    const auto found = looks.find(source);
    return found == looks.end() ? nullptr : &found->second;
}

bool Inputs::isInModule(std::string_view source) const {
    const auto owner = std::string(source.substr(0, source.rfind('.')));
    const auto has = [&](const char* part) { return contains(source, part) || looks.contains(owner + part); };
    return has("._modules") || has("._parameters") || has("._buffers");
}

// The log names the object that was changed, and not its attribute.
const Frames* Inputs::writeTo(std::string_view source) const {
    const auto owner = source.substr(0, source.find_last_of(".["));
    const auto name = lastNameIn(source);
    const auto assigns = [&](const Frame& frame) {
        const auto target = std::string_view(frame.text).substr(0, frame.text.find("= "));
        const auto last = trimmed(target.substr(0, target.find_last_not_of("+-*/|& ") + 1));
        return target.size() < frame.text.size() &&
               (last.ends_with("." + name) || last.ends_with("'" + name + "']") || last.ends_with('"' + name + "\"]"));
    };
    for (const auto& [changed, stacks] : mutations) {
        for (const auto& stack : stacks) {
            if (!stack.empty() && (changed == source || (changed == owner && std::ranges::any_of(stack, assigns))))
                return &stack;
        }
    }
    return nullptr;
}

std::vector<Difference> differencesBetween(const Inputs& earlier, const Inputs& later) {
    constexpr std::size_t most = 200;
    std::vector<Difference> found;
    for (const auto& [name, was] : earlier.modes) {
        const auto now = later.modes.find(name);
        if (now != later.modes.end() && now->second != was)
            found.push_back({{Aspect::mode, name, 0, was, now->second}, true});
    }
    for (const auto& [source, was] : earlier.looks) {
        if (const auto* now = later.lookOf(source); now != nullptr && found.size() < most)
            compareLooks(source, was, *now, found);
    }
    return found;
}

}  // namespace unspool::logs
