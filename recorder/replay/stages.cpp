#include "recorder/replay/stages.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "recorder/format/backend.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/format/wrapper_calls.h"
#include "recorder/replay/bundles.h"
#include "recorder/replay/cached_origins.h"

namespace unspool {

namespace {

std::string plainName(const StageView& view) {
    const std::string own(word(view.stage));
    return view.backward && view.stage != Stage::backward ? "backward-" + own : own;
}

std::string whyMissing(const Recording& recording, const std::vector<StageView>& stages, std::string_view name) {
    const auto has = [&](std::string_view each) { return std::ranges::count(stages, each, &StageView::name) > 0; };
    const auto compile = recording.get<CompileRow>(stages.front().compile);
    if (recording.facts().fromLog()) return "the log does not have it";
    if (compile.engine != EngineKind::dynamo && stages.size() == 1 && compile.state != CompileState::failed)
        return "later stages are recorded only for torch.compile, and under the graph that AOTInductor was given";
    if (compile.state == CompileState::failed) return "its compile failed before that";
    if (stages.size() == 1) return "its backend did not use AOTAutograd or Inductor";
    if (name.starts_with("backward") && !has("backward")) return "it was compiled without gradients";
    if (!has("code")) return "its backend is not Inductor";
    return name.starts_with("backward") ? "its backward was not compiled, which happens when it first runs"
                                        : "this PyTorch's cache did not keep it";
}

KernelKind kindOfOperator(std::string_view name) {
    constexpr std::array libraries{"extern_kernels.", ".mkldnn.",         ".mkl.",
                                   ".onednn.",        "_attention",       "convolution",
                                   "_scaled_mm",      "_c10d_functional", "mm_out"};
    const bool chosen = std::ranges::any_of(libraries, [&](const char* each) { return contains(name, each); });
    return chosen ? KernelKind::library : KernelKind::fallback;
}

/// The calls in Inductor's Python wrapper. `named` gives the tracer's nodes for the names in its comments.
std::vector<Kernel> callsIn(std::string_view code, const NodesByName& named, bool is_backward) {
    std::vector<Kernel> calls;
    for (const auto& each : callsInWrapper(code)) {
        const auto kind = each.is_operator ? kindOfOperator(each.name) : KernelKind::fused;
        calls.push_back({each.name, kind, each.first_line, each.last_line, each.line});
        // The comment on a library's call also names what made its inputs. The last name is its own.
        const auto skipped = is_backward && each.is_operator && !each.sources.empty() ? each.sources.size() - 1 : 0;
        std::set<NodeId> origins;
        for (const auto& name : std::span(each.sources).subspan(skipped)) {
            if (const auto found = named.find(name); found != named.end())
                origins.insert(found->second.begin(), found->second.end());
        }
        calls.back().origins.assign(origins.begin(), origins.end());
    }
    return calls;
}

/// Inductor also counts the operations that made a call's inputs among its origins.
void keepOwnNodes(const Recording& recording, const Kernel& kernel, std::vector<NodeId>& nodes) {
    if (kernel.kind == KernelKind::fused) return;
    const auto stem = stemOf(kernel.name);
    const auto is_other = [&](NodeId each) {
        return !contains(recording.text(recording.get<NodeRow>(each).target), stem.substr(stem.find('.') + 1));
    };
    if (!std::ranges::all_of(nodes, is_other)) {
        std::erase_if(nodes, is_other);
    } else if (kernel.nodes.empty() && !nodes.empty()) {
        nodes = {*std::ranges::max_element(nodes)};  // a comment has the call's own operation last
    }
}

void addNodes(const Recording& recording, CompileId compile, Listing& listing) {
    std::map<std::string, std::vector<std::string>, std::less<>> recorded;  // the last call first
    auto entries = bundled<KernelEntry>(recording.database(), compile, BundleKind::kernels);
    std::erase_if(entries, [&](const KernelEntry& each) { return each.graph != listing.optimised; });
    if (listing.kernels.empty()) {  // a wrapper in C++
        for (const auto& each : entries)
            listing.kernels.push_back({each.name, contains(each.name, ".") || each.name.starts_with("aoti_torch_")
                                                      ? kindOfOperator(each.name)
                                                      : KernelKind::fused});
    }
    std::ranges::reverse(entries);
    for (auto& each : entries) recorded[std::string(stemOf(each.name))].push_back(std::move(each.nodes));
    for (auto& kernel : listing.kernels) {
        const auto found = recorded.find(stemOf(kernel.name));
        if (found == recorded.end() || found->second.empty()) continue;
        kernel.nodes = nodesListed(found->second.back());
        found->second.pop_back();
        keepOwnNodes(recording, kernel, kernel.nodes);
        std::set<NodeId> origins;
        for (const auto node : kernel.nodes)
            std::ranges::copy(originsOf(recording, node), inserter(origins, origins.end()));
        kernel.origins.assign(origins.begin(), origins.end());
    }
}

}  // namespace

std::string StageView::title() const {
    const std::string_view half = backward ? "backward" : "forward";
    const auto what = stage == Stage::dynamo      ? std::string("the traced graph")
                      : stage == Stage::optimised ? formatted("Inductor's optimised {}", half)
                      : stage == Stage::code      ? formatted("Inductor's code for the {}", half)
                                                  : formatted("AOTAutograd's {}", half);
    return cached ? what + ", from the cache" : what;
}

std::vector<StageView> stagesOf(const Recording& recording, GraphId traced) {
    const auto compile = recording.get<GraphRow>(traced).compile;
    std::vector<StageView> all{{{}, Stage::dynamo, false, false, compile, traced, traced}};
    for (const auto& row : recording.database().all<GraphRow>(
             "SELECT * FROM graph WHERE id > ? AND compile = ? AND parent IS NOT NULL AND NOT nested ORDER BY id",
             traced, compile)) {
        const auto parent = std::ranges::find(all, row.parent, &StageView::graph);
        if (parent == all.end() || row.stage == Stage::dynamo || row.stage == Stage::unknown) continue;
        const bool backward = parent->backward || row.stage == Stage::backward;
        all.push_back({{}, row.stage, backward, false, compile, traced, row.id});
    }
    for (const auto& each : bundled<ListingEntry>(recording.database(), compile, BundleKind::code)) {
        if (each.traced == traced && each.stage == Stage::dynamo) all.front().listing = each.number;
        if (each.traced == traced && each.stage != Stage::dynamo)
            all.push_back({{}, each.stage, each.backward, each.cached, compile, traced, {}, each.number});
    }
    std::ranges::stable_sort(all, {}, [](const StageView& each) { return std::pair(each.backward, each.stage); });
    std::map<std::string, int> pieces;
    for (auto& each : all) {
        each.name = plainName(each);
        if (const int piece = ++pieces[each.name]; piece > 1) each.name += formatted("-{}", piece);
    }
    return all;
}

StageView stageNamed(const Recording& recording, GraphId traced, std::string_view name) {
    auto wanted = lowered(trimmed(name));
    if (const auto at = wanted.find("optimized"); at != std::string::npos) wanted.replace(at, 9, "optimised");
    const auto stages = stagesOf(recording, traced);
    if (const auto found = std::ranges::find(stages, wanted, &StageView::name); found != stages.end()) return *found;

    std::string present;
    for (const auto& each : stages) present += (present.empty() ? "" : ", ") + each.name;
    const auto stage = fromWord<Stage>(wanted.starts_with("backward-") ? wanted.substr(wanted.find('-') + 1) : wanted);
    if (!stage || *stage == Stage::unknown)
        throw Error(formatted("there is no stage '{}': this graph has {}", name, present));
    throw Error(formatted("graph {} has no stage '{}': {}. It has {}", recording.get<GraphRow>(traced).number, wanted,
                          whyMissing(recording, stages, wanted), present));
}

std::vector<NodeId> originsOf(const Recording& recording, NodeId node) {
    return recording.database().all<NodeId>("SELECT origin FROM lineage WHERE node = ? ORDER BY origin LIMIT 1000",
                                            node);
}

Listing listingOf(const Recording& recording, const StageView& stage) {
    auto entries = bundled<ListingEntry>(recording.database(), stage.compile, BundleKind::code);
    const auto found = std::ranges::find(entries, stage.listing, &ListingEntry::number);
    if (found == entries.end()) throw Error(stage.title() + " has no listing");
    Listing listing{std::move(found->text), found->parent, {}};
    if (stage.stage != Stage::code) return listing;

    // Only AOTAutograd's key holds the tracer's graph, so only its hit vouches for the names in the comments.
    // A backward's comments have names of its own, whose lines the cache kept.
    const auto is_aot_hit = [](const CacheEntry& each) {
        return each.kind == CacheKind::aot_autograd && each.state == CacheState::hit;
    };
    NodesByName named;
    const bool is_only_text = stage.cached || recording.facts().fromLog();
    if (is_only_text && !stage.backward &&
        (!stage.cached ||
         std::ranges::any_of(bundled<CacheEntry>(recording.database(), stage.compile, BundleKind::caches),
                             is_aot_hit))) {
        for (const auto& node : finishedGraph(recording, stage.traced).nodes) named[node.name] = {node.id};
    } else if (is_only_text && found != entries.begin() && found[-1].stage == Stage::optimised && found[-1].backward &&
               stage.backward) {
        named = originsByLine(recording, stage.traced, found[-1].text, listing.text);
    }
    listing.kernels = callsIn(listing.text, named, stage.backward);
    for (auto& each : listing.kernels) keepOwnNodes(recording, each, each.origins);
    if (given(listing.optimised) || (recording.facts().fromLog() && listing.kernels.empty()))
        addNodes(recording, stage.compile, listing);
    return listing;
}

std::string_view stemOf(std::string_view name) {
    if (name.starts_with("torch.ops.")) name.remove_prefix(std::string_view("torch.ops.").size());
    return name.substr(0, name.find('.', name.find('.') + 1));
}

std::vector<NodeId> nodesListed(std::string_view ids) {
    std::vector<NodeId> nodes;
    for (const auto each : split(ids, ',')) {
        std::int64_t id = 0;
        std::from_chars(each.data(), each.data() + each.size(), id);
        if (id > 0) nodes.push_back(NodeId{id});
    }
    return nodes;
}

}  // namespace unspool
