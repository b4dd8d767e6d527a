#include "recorder/diagnosis/causes/grouping.h"

#include <algorithm>
#include <set>

#include <utility>
#include "recorder/diagnosis/causes/fragments.h"
#include "recorder/diagnosis/causes/recompile_series.h"
#include "recorder/diagnosis/facts/exports.h"
#include "recorder/diagnosis/facts/obstacle.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/topics.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/calls.h"
#include "recorder/replay/graphs.h"
#include "recorder/replay/times.h"

namespace unspool {
namespace {

constexpr std::size_t most_showing = 12;
constexpr std::size_t most_uncompiled = 100;
/// What each thing that a cause led to adds to its weight. Counts, unlike times, rank the same in every run.
constexpr int compile_weight = 1;
constexpr int recompile_weight = 2;
constexpr int lost_frame_weight = 4;
constexpr int limit_weight = 8;
constexpr int operations_for_one_weight = 25;

bool isRaise(Cause cause) {
    return cause == Cause::raised_at_run || cause == Cause::user_exception || cause == Cause::tensor_error ||
           cause == Cause::binding;
}

bool isOfRecompile(const ProblemRow& row) {
    return row.cause == Cause::guard_failed || row.cause == Cause::recompile_limit;
}

/// So that `layers[3].step` and `layers[4].step` are one cause.
std::string withoutDigits(std::string name) {
    std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
    return name;
}

void beginFinding(const Recording& recording, Finding& finding, const Problem& problem, Topic topic,
                  const CallPath& path) {
    const auto& row = problem.first;
    const auto* origin = originIn(path);
    finding.kind = row.kind;
    finding.cause = stoppingCause(row);
    finding.topic = topic;
    finding.step = row.step;
    finding.at = origin == nullptr ? problem.at : origin->at;
    finding.function = origin != nullptr    ? nameOfFunction(recording, path, *origin)
                       : given(row.compile) ? nameOfCompiled(recording, row.compile)
                                            : withoutLocals(problem.function.qualname);
    finding.showing.insert(finding.showing.begin(), row);
}

std::string lostPartOf(const Recording& recording, const ProblemRow& row, const std::string& function) {
    return given(recording.code(row.code).original) ? "the rest of " + function : function;
}

class Grouping {
public:
    explicit Grouping(const Recording& recording) : recording_(recording), fragments_(recording) {
        for (const auto& graph : numberedGraphs(recording)) {
            ++traits_[graph.compile].graphs;
            traits_[graph.compile].operations += countNodes(recording, graph.id);
        }
        unplaced_ = recording.database().all<CompileId>("SELECT id FROM compile ORDER BY id DESC");
    }

    void add(Problem problem) {
        const auto& row = problem.first;
        placeCompilesUpTo(row.compile);
        if ((row.folded && row.cause != Cause::precompiled) || row.cause == Cause::wrong_result) return;
        if (isOfRecompile(row)) {
            addRecompile(problem);
        } else if (isBlocker(row)) {
            addBlocker(problem);
        } else {
            addOther(problem);
        }
    }

    Grouped finish() {
        placeCompilesUpTo(CompileId{INT64_MAX});
        for (const auto& [index, series] : series_) series.judge(recording_, all_[index]);
        for (const auto& each : echoes_)
            charge(all_[each.change].expected ? each.split : each.change, each.problem, each.compile);
        for (const auto& [compile, traits] : traits_) {
            if (traits.parent && !traits.charged) chargeCompile(all_[traits.parent->finding], compile, compile_weight);
            std::set<std::size_t> cut_by;
            if (traits.parent && !traits.charged) cut_by.insert(traits.parent->finding);
            if (traits.broken_by && !traits.charged) cut_by.insert(*traits.broken_by);
            for (const auto each : cut_by) all_[each].cost.graphs += traits.graphs;
        }
        // A decorator's frame has no work of its own to lose.
        for (auto& each : all_) {
            if (each.kind == ProblemKind::skip && each.cost.uncompiled.empty() && isBlocker(each.lead()))
                each.kind = ProblemKind::break_;
        }
        joinSideCalls();
        std::erase_if(wholes_, [](const auto& each) { return each.second >= each.first; });
        return {std::move(all_), std::move(parents_), std::move(wholes_)};
    }

private:
    struct Traits {
        int graphs = 0;
        std::int64_t operations = 0;
        std::optional<Fragments::Parent> parent;
        std::optional<std::size_t> broken_by;
        bool charged = false;  // as a recompile
    };

    /// A change that has already recompiled another piece of the same function.
    struct Echo {
        std::size_t change = 0, split = 0;
        ProblemId problem{};
        CompileId compile{};
    };

    void placeCompilesUpTo(CompileId last) {
        for (; !unplaced_.empty() && unplaced_.back() <= last; unplaced_.pop_back()) {
            const auto& compile = compileOf(recording_, unplaced_.back());
            traits_[compile.id].parent = given(compile.caller) ? fragments_.parentOf(compile.caller)
                                                               : fragments_.parentOf(recording_.code(compile.code));
        }
    }

    std::optional<Fragments::Parent> parentOf(const ProblemRow& row) {
        return given(row.compile) ? traits_[row.compile].parent : fragments_.parentOf(row.caller);
    }

    CompileId entryOf(const ProblemRow& row) {
        const auto parent = parentOf(row);
        return parent ? parent->entry : row.compile;
    }

    /// The finding of this key, which begins with this problem if there is none yet.
    std::size_t findingFor(const std::string& key, const Problem& problem, Topic topic, const CallPath& path) {
        const auto [place, is_new] = by_key_.try_emplace(key, all_.size());
        if (is_new) {
            all_.emplace_back().entry = entryOf(problem.first);
            beginFinding(recording_, all_.back(), problem, topic, path);
        }
        return place->second;
    }

    static void show(Finding& finding, const ProblemRow& row) {
        finding.kind = std::min(finding.kind, row.kind);
        const bool is_last_word = row.kind == ProblemKind::error || row.cause == Cause::recompile_limit;
        if (finding.lead().id != row.id && finding.showing.size() < (is_last_word ? 2 : 1) * most_showing)
            finding.showing.push_back(row);
    }

    void chargeCompile(Finding& finding, CompileId id, int weight) {
        finding.cost.seconds += secondsCompiling(recording_, id);
        if (traits_[id].graphs > 0 || weight > compile_weight) finding.weight += weight;
        finding.weight += weightOfOperations(traits_[id].operations);
    }

    void charge(std::size_t index, ProblemId problem, CompileId recompile) {
        auto& finding = all_[index];
        finding.problems.push_back(problem);
        if (!given(recompile)) return;
        ++finding.cost.recompiles;
        if (series_.contains(index)) finding.cost.graphs += traits_[recompile].graphs;
        traits_[recompile].charged = true;
        chargeCompile(finding, recompile, recompile_weight);
    }

    void loseFrame(Finding& finding, const ProblemRow& row, std::string name) {
        name = lostPartOf(recording_, row, name);
        if (finding.cost.uncompiled.size() == most_uncompiled || std::ranges::count(finding.cost.uncompiled, name) > 0)
            return;
        finding.cost.uncompiled.push_back(std::move(name));
        finding.weight += lost_frame_weight;
    }

    std::string keyOfBlocker(const Problem& problem, Topic topic, const Site* origin) const {
        const auto& at = origin == nullptr ? problem.at : origin->at;
        if (topic == Topic::optimizer) return "optimizer";
        if (isRaise(stoppingCause(problem.first))) return formatted("raise {} {}", raw(at.file), at.line);
        // Nobody edits a library line by line, so its like breaks in one function have one remedy.
        if (origin != nullptr && origin->owner == Owner::library && !recording_.facts().forecast)
            return formatted("library {} {} {}", raw(at.file), origin->function, word(topic));
        return formatted("break {} {}", raw(at.file), at.line);
    }

    void addBlocker(const Problem& problem) {
        const auto& row = problem.first;
        const Obstacle obstacle(recording_, row);
        const auto& path = obstacle.path;
        const auto* origin = obstacle.origin;
        const auto parent = parentOf(row);
        const auto topic = topicOfBlocker(recording_, obstacle);
        const bool in_machinery = origin == nullptr || !given(origin->step);
        // Code that was traced unharmed can fail by itself on what it is handed. Only a known topic is more than that.
        const bool is_general =
            topic == Topic::unsupported || (topic >= Topic::exception && topic <= Topic::tracer_fault);
        const bool follows =
            parent && row.kind != ProblemKind::error && (in_machinery || (parent->was_inlined && is_general));
        // torch.onnx.export raises the error of its first attempt, which is the non-strict one.
        const bool is_onnx = row.kind == ProblemKind::error && isOnnxAttempt(path);
        if (is_onnx && onnx_attempt_ && compileOf(recording_, row.compile).engine == EngineKind::dynamo)
            return all_[*onnx_attempt_].problems.push_back(row.id);
        std::size_t index = follows ? parent->finding : 0;
        if (!follows) {
            index = findingFor(keyOfBlocker(problem, topic, origin), problem, topic, path);
            if (all_[index].problems.empty()) {
                all_[index].weight += recompile_weight;
                if (parent && parent->was_inlined) parents_[index] = parent->finding;
                noteSideCall(index, path);
            }
            show(all_[index], row);
            if (given(row.verdict)) refused_[recording_.get<VerdictRow>(row.verdict).code] = index;
        }
        auto& finding = all_[index];
        finding.problems.push_back(row.id);
        if (auto dropped = dropped_hazards_.extract(row.compile))
            std::ranges::copy(dropped.mapped(), back_inserter(finding.problems));
        if (is_onnx && compileOf(recording_, row.compile).engine == EngineKind::export_) onnx_attempt_ = index;
        if (!given(row.compile)) return;

        const auto& compile = compileOf(recording_, row.compile);
        const auto root = std::find_if(path.rbegin(), path.rend(), [](const Site& each) { return given(each.step); });
        const Fragments::Parent its_own{index, entryOf(row)};
        traits_[row.compile].broken_by = index;
        if (row.kind == ProblemKind::break_ && root != path.rend()) fragments_.cutAt(root->at, its_own);
        if (row.kind != ProblemKind::skip) return;
        auto function = recording_.code(compile.code);
        function.last_line = recording_.original(compile.code).last_line;
        fragments_.lost(function, root == path.rend() ? 0 : root->at.line, its_own);
        if (!follows && compile.function.empty()) loseFrame(finding, row, nameOfCompiled(recording_, row.compile));
    }

    void noteSideCall(std::size_t index, const CallPath& path) {
        if (all_[index].kind == ProblemKind::error || recording_.facts().forecast) return;
        if (const auto* call = sideCallOn(recording_, path, all_[index].entry))
            side_calls_[{call->at.file, call->at.line}].push_back(index);
    }

    /// Breaks under one call that gives no result have one remedy, if some are in a library and so have no other.
    void joinSideCalls() {
        for (const auto& [call, indices] : side_calls_) {
            const auto in_library = [&](std::size_t each) {
                return ownerOf(recording_, all_[each].at) == Owner::library;
            };
            const auto is_open = [&](std::size_t each) {
                return all_[each].kind != ProblemKind::error && !isMeant(all_[each]);
            };
            if (indices.size() < 2 || std::ranges::none_of(indices, in_library) ||
                !std::ranges::all_of(indices, is_open))
                continue;
            all_[indices.front()].side_call = recording_.line(call.first, call.second);
            for (const auto each : std::span(indices).subspan(1)) wholes_[each] = indices.front();
        }
    }

    /// A finding of recompiles is a part of another only if each of them is.
    void noteWhole(std::size_t index, const ProblemRow& row) {
        const auto parent = row.kind == ProblemKind::error ? std::nullopt : parentOf(row);
        const bool shares_wrapper = sharesWrapper(recording_, row);
        auto whole = index;
        if (parent && given(row.compile) && given(row.earlier) &&
            (shares_wrapper ||
             routeTo(compileOf(recording_, row.compile)) != routeTo(compileOf(recording_, row.earlier)))) {
            whole = parent->finding;
        } else if (shares_wrapper) {
            whole = first_in_wrapper_.try_emplace(row.code, index).first->second;
        }
        if (const auto [known, is_new] = wholes_.try_emplace(index, whole); known->second != whole)
            known->second = index;
    }

    /// The calls between the function that the program called and a compile, innermost first.
    std::vector<std::tuple<FileId, int, std::string>> routeTo(const CompileRow& compile) {
        std::vector<std::tuple<FileId, int, std::string>> route;
        for (auto id = compile.caller; given(id); id = callerOf(recording_, id).outer)
            route.emplace_back(callerOf(recording_, id).file, callerOf(recording_, id).line,
                               callerOf(recording_, id).module);
        const auto& parent = traits_[compile.id].parent;
        for (auto id = compileOf(recording_, parent ? parent->entry : compile.id).caller; given(id) && !route.empty();
             id = callerOf(recording_, id).outer)
            route.pop_back();
        return route;
    }

    /// Whether the frame is compiled again only because a break made it a frame of its own, which many calls share.
    bool comesOfSplit(const ProblemRow& row, const Change& change) {
        const auto owner = ownerOf(recording_, recording_.line(recording_.code(row.code).file, 0));
        if (change.source.starts_with("___stack") || owner == Owner::python) return true;
        const auto& now = compileOf(recording_, row.compile);
        const auto& earlier = compileOf(recording_, row.earlier);
        const auto& call = callerOf(recording_, now.caller);
        const auto& earlier_call = callerOf(recording_, earlier.caller);
        return given(row.earlier) &&
               (now.module != earlier.module || now.function != earlier.function ||
                call.module != earlier_call.module || call.file != earlier_call.file || call.line != earlier_call.line);
    }

    std::size_t findingOfChange(const Problem& problem, const Change& change) {
        const auto& row = problem.first;
        const auto entry = given(row.compile) ? nameOfCompiled(recording_, entryOf(row)) : problem.function.qualname;
        auto topic = topicOfChange(change);
        if (topic == Topic::size && (change.was == "0" || change.was == "1") &&
            by_key_.contains(formatted("{} {} ", entry, word(Topic::size_one))))
            topic = Topic::size_one;
        const bool by_name = change.aspect == Aspect::value || change.aspect == Aspect::length ||
                             change.aspect == Aspect::keys || change.aspect == Aspect::identity;
        const auto name = by_name && topic != Topic::training && topic != Topic::hooks
                              ? withoutDigits(lastNameIn(change.source))
                              : "";
        const auto index = findingFor(formatted("{} {} {}", entry, word(topic), name), problem, topic, {});
        // A piece's argument may be what the break itself made. State that the program keeps is not.
        if (const auto parent = parentOf(row); parent && !series_.contains(index) && change.holder == Holder::argument)
            parents_[index] = parent->finding;
        noteWhole(index, row);
        all_[index].cause = Cause::guard_failed;
        series_[index].add(row, change, compileOf(recording_, row.compile).function);
        return index;
    }

    void addRecompile(const Problem& problem) {
        const auto& row = problem.first;
        const auto change = changesOf(row).front();
        const auto parent = parentOf(row);
        const bool is_piece = parent && row.kind != ProblemKind::error;
        const auto split = parent.value_or(Fragments::Parent{}).finding;
        const auto recompile = row.kind == ProblemKind::recompile ? row.compile : CompileId{};
        const auto sighting =
            formatted("{} {} {}", raw(compileOf(recording_, entryOf(row)).code), word(change.aspect), change.now);
        const auto seen = sightings_.find(sighting);
        const bool echoes = is_piece && seen != sightings_.end() && seen->second.second != row.code;
        if (echoes && given(recompile)) return echoes_.push_back({seen->second.first, split, row.id, recompile});

        const bool by_split = is_piece && !isMeant(all_[split]) && comesOfSplit(row, change);
        const auto index = echoes ? seen->second.first : by_split ? split : findingOfChange(problem, change);
        sightings_[sighting] = {index, row.code};
        charge(index, row.id, recompile);
        auto& finding = all_[index];
        if (series_.contains(index)) {
            // A storm is a recompile even when it ends in a skip, but not when it ends the call.
            const auto kind = row.kind == ProblemKind::error ? row.kind : finding.kind;
            show(finding, row);
            finding.kind = kind;
        } else if (!given(recompile) ||
                   (compileOf(recording_, recompile).function.empty() &&
                    std::ranges::count(finding.showing, Cause::guard_failed, &ProblemRow::cause) == 0)) {
            show(finding, row);
        }
        if (row.cause != Cause::recompile_limit) return;
        if (!std::exchange(finding.reached_limit, true)) finding.weight += limit_weight;
        if (row.kind == ProblemKind::skip)
            loseFrame(finding, row,
                      given(row.compile) ? nameOfCompiled(recording_, row.compile) : problem.function.name);
    }

    void addOther(const Problem& problem) {
        const auto& row = problem.first;
        const auto topic = topicOfSkip(recording_, row);
        const auto refusal = refused_.find(row.code);
        const auto parent = row.cause == Cause::no_tensor && !given(row.caller) && !given(row.compile)
                                ? fragments_.parentAt(row.file, row.line)
                                : parentOf(row);
        // No generator escapes from a trace that was thrown away.
        if (topic == Topic::generator && compileOf(recording_, row.compile).state == CompileState::skipped)
            return dropped_hazards_[row.compile].push_back(row.id);
        if (topic == Topic::skipped_frame && (parent || refusal != refused_.end()))
            return all_[refusal != refused_.end() ? refusal->second : parent->finding].problems.push_back(row.id);

        const auto path = row.kind == ProblemKind::hazard ? pathOf(recording_, row) : CallPath{};
        const auto* origin = originIn(path);
        const bool is_librarys = topic == Topic::cached && origin != nullptr && origin->owner == Owner::library;
        const auto key = topic == Topic::switched_off ? "off"
                         : is_librarys                ? "cached " + packageOf(origin->at.path)
                                                      : formatted("{} {} {}", word(row.cause), raw(row.file), row.line);
        auto& finding = all_[findingFor(key, problem, topic, path)];
        if (is_librarys) show(finding, row);
        finding.problems.push_back(row.id);
        if (row.kind != ProblemKind::skip || isHarmless(row) || row.folded) return;
        if (topic != Topic::skipped_frame && !given(row.compile) && given(row.caller) && !row.context.empty())
            finding.function = row.title;
        loseFrame(finding, row,
                  topic == Topic::skipped_frame ? withoutLocals(problem.function.qualname) : finding.function);
    }

    static bool isMeant(const Finding& finding) {
        return finding.topic == Topic::optimizer || finding.topic == Topic::disabled;
    }

    const Recording& recording_;
    Fragments fragments_;
    std::vector<CompileId> unplaced_;  // the last first
    std::map<CompileId, Traits> traits_;
    std::vector<Finding> all_;
    std::unordered_map<std::string, std::size_t> by_key_;
    std::unordered_map<CodeId, std::size_t> refused_;  // the callees that a break was at
    std::map<std::size_t, RecompileSeries> series_;
    std::unordered_map<std::string, std::pair<std::size_t, CodeId>> sightings_;
    std::vector<Echo> echoes_;
    std::map<std::size_t, std::size_t> parents_, wholes_;
    std::map<CodeId, std::size_t> first_in_wrapper_;
    std::map<std::pair<FileId, int>, std::vector<std::size_t>> side_calls_;
    std::map<CompileId, std::vector<ProblemId>> dropped_hazards_;  // until the break that ended their compile is met
    std::optional<std::size_t> onnx_attempt_;
};

}  // namespace

int weightOfOperations(std::int64_t operations) {
    return static_cast<int>(std::min<std::int64_t>(operations / operations_for_one_weight, 1 << 16));
}

Finding findingOfOne(const Recording& recording, const Problem& problem) {
    const auto& row = problem.first;
    Finding finding;
    finding.entry = row.compile;
    if (isOfRecompile(row)) {
        const auto change = changesOf(row).front();
        beginFinding(recording, finding, problem, topicOfChange(change), {});
        finding.cost.recompiles =
            row.kind == ProblemKind::recompile ? static_cast<int>(std::min<std::int64_t>(row.count, INT32_MAX)) : 0;
        finding.reached_limit = row.cause == Cause::recompile_limit;
        if (const auto* whole = findingWith(recording, row.id);
            whole != nullptr && whole->cause == Cause::guard_failed) {
            finding.topic = whole->topic;
            finding.expected = whole->expected;
        }
    } else if (isBlocker(row)) {
        const Obstacle obstacle(recording, row);
        beginFinding(recording, finding, problem, topicOfBlocker(recording, obstacle), obstacle.path);
        if (row.kind == ProblemKind::skip && given(row.compile))
            finding.cost.uncompiled = {lostPartOf(recording, row, nameOfCompiled(recording, row.compile))};
    } else {
        beginFinding(recording, finding, problem, topicOfSkip(recording, row),
                     row.kind == ProblemKind::hazard ? pathOf(recording, row) : CallPath{});
        finding.cost.uncompiled = {finding.function};
    }
    return finding;
}

Grouped groupUnderCauses(const Recording& recording) {
    Grouping grouping(recording);
    eachProblem(recording, [&](Problem problem) { grouping.add(std::move(problem)); });
    return grouping.finish();
}

}  // namespace unspool
