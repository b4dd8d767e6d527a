#include "recorder/diagnosis/facts/whole_parts.h"

#include <algorithm>
#include <set>

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/facts/code.h"
#include "recorder/diagnosis/facts/settings.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/calls.h"

namespace unspool {
namespace {

bool isIndex(std::string_view name) {
    return !name.empty() && name.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string holderOf(const std::string& path) {
    return contains(path, ".") ? path.substr(0, path.rfind('.')) : "";
}

/// A module that waited on the stack during a break has lost its name. The function's call of it still spells that out.
std::string spelledAtCall(const Recording& recording, const RunRow& run) {
    const auto path = tracedPath(recording, run.first_step);
    const auto is_forward = [](const Site& each) { return each.function.ends_with(".forward"); };
    if (path.size() < 2 || std::ranges::count_if(path, is_forward) != 1) return {};
    const auto call = codeAt(recording, path.back());
    const bool is_direct = path[path.size() - 2].owner == Owner::torch || path.size() == 2;
    return is_direct && call->is(Syntax::call) && isStored(*call->part(0)) && call->lastName() != "forward"
               ? call.part(0).text()
               : "";
}

struct TracedModules {
    struct Module {
        std::string type;
        std::int64_t operations = 0;
        bool broke = false;
    };

    TracedModules(const Recording& recording, CompileId entry) {
        const auto& database = recording.database();
        const auto made = database.all<StepId>(
            "SELECT step FROM node WHERE step IS NOT NULL AND op LIKE 'call%' ORDER BY step LIMIT 1000000");
        const auto call = Settings(recording, entry).value("compile_call");
        const auto function = recording.original(compileOf(recording, entry).code).id;
        const auto first = database.first<RunRow>(
            "SELECT run.* FROM run JOIN attempt ON attempt.run = run.id WHERE attempt.compile = ?", entry);
        in_module = compileOf(recording, entry).function.ends_with(".forward") ||
                    (first && !moduleOfRun(recording, *first).type.empty());
        std::map<CompileId, bool> belongs;
        for (const auto& run : database.all<RunRow>(
                 "SELECT run.* FROM run JOIN frame ON frame.id = run.frame JOIN code ON code.id = frame.code "
                 "WHERE code.name = 'forward' LIMIT 20000")) {
            const auto compile = recording.get<AttemptRow>(recording.get<FrameRow>(run.frame).attempt).compile;
            const auto [known, is_new] = belongs.try_emplace(compile);
            // Outside its own frames, a function's modules go by other paths.
            if (is_new)
                known->second = Settings(recording, compile).value("compile_call") == call &&
                                (in_module || recording.original(compileOf(recording, compile).code).id == function);
            if (!known->second) continue;
            const auto [whole_path, type] = moduleOfRun(recording, run);
            const auto path = whole_path.empty() && !type.empty() && !in_module
                                  ? spelledAtCall(recording, run)
                                  : pathWithin(recording, entry, whole_path);
            if (path.empty()) continue;
            auto& module = all[path];
            module.type = type;
            module.broke |= run.ending != RunEnding::returned;
            module.operations =
                std::max<std::int64_t>(module.operations, std::ranges::upper_bound(made, run.last_step) -
                                                              std::ranges::lower_bound(made, run.first_step));
        }
    }

    bool in_module = false;
    std::map<std::string, Module> all;
};

struct ModulesByEntry {
    explicit ModulesByEntry(const Recording& /*recording*/) {}

    const TracedModules& of(const Recording& recording, CompileId entry) const {
        return known.try_emplace(entry, recording, entry).first->second;
    }

    mutable std::map<CompileId, TracedModules> known;
};

}  // namespace

std::string pathWithin(const Recording& recording, CompileId entry, const std::string& path) {
    const auto& own = compileOf(recording, entry).module;
    return own.empty() ? path : path.starts_with(own + ".") ? path.substr(own.size() + 1) : "";
}

WholeParts wholePartsOf(const Recording& recording, CompileId entry, const std::string& left_out) {
    if (!given(entry)) return {};
    const auto& modules = recording.derived<ModulesByEntry>().of(recording, entry);
    std::set<std::string> broken;
    const auto spread = [&](std::string path) {
        for (; !path.empty(); path = holderOf(path)) broken.insert(path);
    };
    spread(left_out);
    for (const auto& [path, module] : modules.all) {
        if (module.broke) spread(path);
    }
    // What stops one module of a class may stop the others, whose traces never got that far.
    std::set<std::string> broken_types;
    for (const auto& [path, module] : modules.all) {
        if (broken.contains(path)) broken_types.insert(module.type);
    }
    const auto is_whole = [&](const std::string& path) {
        return modules.all.contains(path) && !broken_types.contains(modules.all.at(path).type);
    };
    std::map<std::string, WholePart> by_type;
    std::map<std::string, std::size_t> items;
    for (const auto& [path, module] : modules.all) {
        ++items[holderOf(path)];
        auto outer = holderOf(path);
        while (!outer.empty() && !is_whole(outer)) outer = holderOf(outer);
        if (!is_whole(path) || !outer.empty() || module.operations == 0) continue;
        auto& part = by_type[module.type];
        part.type = module.type;
        part.paths.push_back(path);
        part.operations += module.operations;
    }
    WholeParts found{modules.in_module, {}};
    for (auto& [type, part] : by_type) {
        const auto holder = holderOf(part.paths.front());
        const auto is_item = [&](const std::string& each) {
            return holderOf(each) == holder && isIndex(each.substr(each.rfind('.') + 1));
        };
        if (!holder.empty() && part.paths.size() == items[holder] && std::ranges::all_of(part.paths, is_item))
            part.container = holder;
        // An item that reused an earlier one's graph was never traced, so there may be more of them.
        part.repeats = part.paths.size() > 1 || std::ranges::any_of(split(part.paths.front(), '.'), isIndex);
        found.parts.push_back(std::move(part));
    }
    std::ranges::stable_sort(found.parts, std::greater(), &WholePart::operations);
    return found;
}

bool hasSubmodules(const Recording& recording, CompileId entry, const std::string& path) {
    const auto& all = recording.derived<ModulesByEntry>().of(recording, entry).all;
    const auto next = all.lower_bound(path + ".");
    return next != all.end() && next->first.starts_with(path + ".");
}

std::string expressionOfModule(const std::string& root, std::string_view path) {
    auto expression = root;
    for (const auto name : split(path, '.'))
        expression += isIndex(name) ? formatted("[{}]", name) : formatted("{}{}", expression.empty() ? "" : ".", name);
    return expression;
}

}  // namespace unspool
