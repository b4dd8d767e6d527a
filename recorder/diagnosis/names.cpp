#include "recorder/diagnosis/names.h"

#include <algorithm>
#include <regex>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

std::vector<Variable> variablesOf(const Recording& recording, FrameId frame, StepId at) {
    auto all = variablesAt(recording, owner(frame), SlotKind::local, at);
    for (auto& each : variablesAt(recording, owner(frame), SlotKind::cell, at))
        all.push_back(cellAt(recording, std::move(each.name), each.value.id, at).contents);
    return all;
}

Value selfAt(const Recording& recording, StepId step) {
    const auto all = variablesOf(recording, positionAt(recording, step).frame.id, step);
    const auto self = std::ranges::find(all, "self", &Variable::name);
    return self == all.end() ? Value{} : self->value;
}

/// "decorate.wrapper", but not "Block.forward": a class is told from a function by its capital.
bool isNested(const Site& site) {
    const auto parts = split(site.function, '.');
    if (parts.size() < 2) return false;
    const auto outer = parts[parts.size() - 2];
    return outer == lowered(outer);
}

/// Whether the instruction at a step finds this object on its stack, as when the object itself is called.
bool hasOnStack(const Recording& recording, StepId step, const Value& object) {
    return std::ranges::any_of(stackOf(recording, recording.step(step)),
                               [&](ValueId each) { return valueAt(recording, each, step).id == object.id; });
}

/// "layers.0.mlp" for `layers[0].mlp`, as `named_modules` has it.
std::string dotted(const std::string& name) {
    static const std::regex index(R"(\[(\d+)\])");
    return std::regex_replace(name, index, ".$1");
}

}  // namespace

std::string nameOfCompiled(const Recording& recording, CompileId compile) {
    if (!given(compile)) return {};
    const auto& row = compileOf(recording, compile);
    if (!row.function.empty()) return row.function;
    // Strict export traces a wrapper of its own around the model.
    const auto file = recording.line(recording.code(row.code).file, 0);
    if (ownerOf(recording, file) == Owner::torch &&
        contains(file.path.substr(file.path.rfind("/torch/") + 1), "export"))
        return "the model";
    // A log does not say which module or function PyTorch has wrapped.
    if (recording.facts().fromLog() && file.path.ends_with("/_dynamo/external_utils.py")) return "the compiled code";
    return withoutLocals(recording.original(row.code).qualname);
}

// A decorator's functions are nested ones that are handed the method's `self`. The call above them names the method.
std::string nameOfFunction(const Recording& recording, const CallPath& path, const Site& site) {
    if (!given(site.step) || !isNested(site)) return site.function;
    const auto self = selfAt(recording, site.step);
    const auto* end = path.data() + path.size();
    const auto* outer = &site + 1;
    for (; outer != end && given(outer->step); ++outer) {
        if (!outer->isModels()) continue;
        if (!given(self.id) || selfAt(recording, outer->step).id != self.id) break;
        if (!isNested(*outer)) return site.function;
    }
    if (outer != end && given(outer->step)) {
        const bool is_forward = contains(self.tracker, "Module") && hasOnStack(recording, outer->step, self);
        return is_forward ? self.type + ".forward" : site.function;
    }
    const auto& wrapped = compileOf(recording, attemptAt(recording, site.step).compile).function;
    return wrapped.empty() ? site.function : wrapped;
}

std::string moduleOf(const Recording& recording, const CallPath& path, const Site& site) {
    for (const auto* each = &site; each != path.data() + path.size(); ++each) {
        if (!given(each->step)) return each->module;
        const auto self = selfAt(recording, each->step);
        if (!contains(self.tracker, "Module") || self.source.empty()) continue;
        auto name = dotted(plainName(self.source));
        if (name.starts_with("args.0")) name.replace(0, name.find('0') + 1, "self");
        // Export holds the model under this name.
        constexpr std::string_view holder = "._export_root";
        if (const auto at = name.find(holder); at != std::string::npos) name = "self" + name.substr(at + holder.size());
        if (name != "self" && !name.starts_with("self.")) return contains(name, "__") ? "" : name;
        const auto& root = compileOf(recording, attemptAt(recording, each->step).compile).module;
        name.replace(0, name.find('.'), root);
        return name.starts_with('.') ? name.substr(1) : name;
    }
    return {};
}

std::string fullNameOf(const Recording& recording, const CallPath& path, const Site& site) {
    const auto name = site.function == "<module>" ? "The script" : nameOfFunction(recording, path, site);
    const auto module = moduleOf(recording, path, site);
    return module.empty() ? name : formatted("{} ({})", name, module);
}

std::string nameOfValue(const Recording& recording, const std::string& source, StepId step) {
    const auto is_placed = [](std::string_view name) {
        return name.starts_with("___stack") || name.starts_with("args[") || name.starts_with("flat_args[");
    };
    auto name = plainName(source);
    if (!is_placed(name)) return name;
    const auto frames =
        given(step) && step <= recording.lastStep() ? framesAt(recording, step) : std::vector<FramePosition>();
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        // A value is often first looked at by the very instruction that stores it.
        for (const auto& each : variablesOf(recording, frame->frame.id, step + 1)) {
            const auto held = plainName(each.value.source);
            const bool holds = is_placed(held) && name.starts_with(held) &&
                               (name.size() == held.size() || contains(".[", name.substr(held.size(), 1)));
            if (holds && !is_placed(each.name)) return each.name + name.substr(held.size());
        }
    }
    if (!name.starts_with("___stack")) return name;
    const auto rest = name.substr(std::min(name.find_first_of(".["), name.size()));
    const auto result =
        frames.empty() ? "the value at the break" : formatted("the result of line {}", frames.back().code.line);
    return rest.empty() ? result : formatted("({}){}", result, rest);
}

std::string lastNameIn(std::string_view name) {
    const auto is_letter = [](char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; };
    const auto in_name = [&](char letter) {
        return is_letter(letter) || letter == '_' || (letter >= '0' && letter <= '9');
    };
    const auto last = std::find_if(name.rbegin(), name.rend(), is_letter);
    const auto* first = std::find_if_not(last, name.rend(), in_name).base();
    return {first, std::find_if_not(first, name.end(), in_name)};
}

}  // namespace unspool
