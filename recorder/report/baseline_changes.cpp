// Compares a run with a baseline.
#include <deque>
#include <unordered_set>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/why.h"
#include "recorder/report/baseline.h"

namespace unspool {
namespace {

/// Without what a formatter changes.
std::string squeezed(std::string code) {
    std::erase_if(code, [](char letter) { return contains(" \t'\",", {&letter, 1}); });
    return code;
}

using PairingKey = std::optional<std::string>;

/// An item takes part in a pairing only if it has a key.
template <class... Parts>
PairingKey keyIf(bool takes_part, const Parts&... parts) {
    return takes_part ? PairingKey((formatted("{}\x1f", parts) + ...)) : std::nullopt;
}

/// Pairs the items of two lists, each at most once, by one key after another.
class Pairing {
public:
    using KeyOf = std::function<PairingKey(std::size_t)>;

    Pairing(std::size_t known, std::size_t now) : taken_(known), partners_(now) {}

    void pairBy(const KeyOf& key_of_known, const KeyOf& key_of_now) {
        std::unordered_map<std::string, std::deque<std::size_t>> waiting;
        for (std::size_t known = 0; known < taken_.size(); ++known) {
            if (const auto key = taken_[known] ? std::nullopt : key_of_known(known)) waiting[*key].push_back(known);
        }
        for (std::size_t now = 0; now < partners_.size(); ++now) {
            const auto key = partners_[now] ? std::nullopt : key_of_now(now);
            const auto alike = key ? waiting.find(*key) : waiting.end();
            if (alike == waiting.end() || alike->second.empty()) continue;
            partners_[now] = alike->second.front();
            taken_[alike->second.front()] = true;
            alike->second.pop_front();
        }
    }
    bool isTaken(std::size_t known) const { return taken_[known]; }
    std::optional<std::size_t> partnerOf(std::size_t now) const { return partners_[now]; }

private:
    std::vector<bool> taken_;
    std::vector<std::optional<std::size_t>> partners_;
};

/// A text, and each end of it that follows a separator.
std::vector<std::string> endsOf(const std::string& text, char separator) {
    std::vector ends{text};
    for (auto at = text.find(separator); at != std::string::npos; at = text.find(separator, at + 1))
        ends.push_back(text.substr(at + 1));
    return ends;
}

/// What the run shows of the things that a baseline names.
class RunIndex {
public:
    RunIndex(const RunFindings& run, const Selection& selection) : run_(run), selection_(selection) {
        for (const auto& test : selection.passed.value_or(Tests{})) {
            for (auto& each : endsOf(test, '/')) ends_of_passed_.insert(std::move(each));
        }
    }

    /// Whether this run went where the baseline's did, for something that these tests showed. A test's id begins at
    /// pytest's root folder, which depends on how pytest was started.
    bool reached(const Tests& tests) const {
        if (!selection_.passed) return true;
        if (tests.empty()) return selection_.whole;
        const auto passed = [&](const std::string& test) { return selection_.passed->contains(test); };
        return std::ranges::any_of(tests, [&](const std::string& test) {
            return ends_of_passed_.contains(test) || std::ranges::any_of(endsOf(test, '/'), passed);
        });
    }
    bool isOneWholeRun() const { return !selection_.passed || (selection_.whole && run_.files.size() == 1); }

    /// An empty `file` stands for any.
    bool defines(const std::string& file, const std::string& function) {
        return read().defined.contains({file, function});
    }
    bool inlines(const std::string& file, const std::string& function) {
        return read().inlined.contains({file, function});
    }

private:
    struct Functions {
        std::set<std::pair<std::string, std::string>> defined, inlined;
    };

    const Functions& read() {
        if (functions_) return *functions_;
        functions_.emplace();
        for (const auto& path : run_.files) {
            for (const auto& each : functionsDefinedIn(Recording(path))) {
                for (const auto& file : {std::string(), std::string(baseName(each.path))}) {
                    functions_->defined.emplace(file, each.qualname);
                    if (!each.inlined) continue;
                    for (const auto& name : endsOf(each.qualname, '.')) functions_->inlined.emplace(file, name);
                }
            }
        }
        return *functions_;
    }

    const RunFindings& run_;
    const Selection& selection_;
    std::unordered_set<std::string> ends_of_passed_;
    std::optional<Functions> functions_;  // read only if something is missing
};

std::string howWorse(const KnownFinding& known, const RunFinding& seen) {
    const auto& now = seen.known;
    std::vector<std::string> ways;
    if (now.kind < known.kind)
        ways.push_back(formatted("Its kind was {}, and is now {}.", word(known.kind), word(now.kind)));
    if (seen.own_recompiles > known.recompiles)
        ways.push_back(formatted("It causes {}, where the baseline has {}.", counted(seen.own_recompiles, "recompile"),
                                 known.recompiles));
    if (now.reached_limit && !known.reached_limit) ways.emplace_back("It now reaches the recompile limit.");
    if (now.uncompiled.size() > known.uncompiled.size()) {
        std::vector<std::string> more;
        std::ranges::set_difference(now.uncompiled, known.uncompiled, back_inserter(more));
        ways.push_back(formatted("It now leaves {} uncompiled.", listed(more)));
    }
    return joinedSentences(ways);
}

std::string howBetter(const KnownFinding& known, const KnownFinding& now) {
    if (now.kind > known.kind) return formatted("Its kind was {}, and is now {}.", word(known.kind), word(now.kind));
    if (now.recompiles >= known.recompiles) return {};
    return formatted("It causes {}, where the baseline has {}.", counted(now.recompiles, "recompile"),
                     known.recompiles);
}

// One edit may change a finding's statement, or rename its function or its file. It is still the same finding. But if
// the old function is still there, the break has been put into another.
void compareFindings(const std::vector<KnownFinding>& known, const RunFindings& run, RunIndex& index_of_run,
                     bool strict, BaselineChanges& changes) {
    enum class Edited : std::uint8_t { nothing, file, function, code };
    Pairing pairing(known.size(), run.findings.size());
    for (const auto edited : {Edited::nothing, Edited::file, Edited::function, Edited::code}) {
        const auto key = [&](bool takes_part, const KnownFinding& each) {
            return keyIf(takes_part, each.topic, edited == Edited::file ? "" : each.file,
                         edited == Edited::function ? "" : each.function,
                         edited == Edited::code ? "" : squeezed(each.code));
        };
        const auto may_be_edited = [&](const KnownFinding& old) {
            return index_of_run.reached(old.tests) &&
                   (edited == Edited::code || !strict || !index_of_run.defines(old.file, old.function));
        };
        pairing.pairBy(
            [&](std::size_t old) { return key(edited == Edited::nothing || may_be_edited(known[old]), known[old]); },
            [&](std::size_t now) { return key(true, run.findings[now].known); });
    }
    // The release that wrote format 1 gave some findings another topic, and missed a bypass after a first call.
    const auto place = [&](const KnownFinding& each) {
        return keyIf(!strict, word(each.kind), each.file, each.function, squeezed(each.code));
    };
    pairing.pairBy([&](std::size_t old) { return place(known[old]); },
                   [&](std::size_t now) { return place(run.findings[now].known); });
    const bool is_one_whole_run = index_of_run.isOneWholeRun();
    for (std::size_t index = 0; index < run.findings.size(); ++index) {
        const auto& now = run.findings[index];
        const auto partner = pairing.partnerOf(index);
        if (!partner && !strict && now.finding.topic == Topic::bypassed) continue;
        if (!partner) {
            const bool by_order = now.known.kind == ProblemKind::recompile && now.known.recompiles > 0 &&
                                  now.own_recompiles == 0 && !now.known.reached_limit;
            if (by_order) changes.between_tests.push_back(now);
            if (!by_order) changes.added.push_back({now, {}});
        } else if (auto worse = howWorse(known[*partner], now); !worse.empty()) {
            changes.worse.push_back({now, std::move(worse)});
        } else if (auto better = howBetter(known[*partner], now.known); !better.empty() && is_one_whole_run) {
            changes.better.push_back({now, std::move(better)});
        } else {
            ++changes.unchanged;
        }
    }
    for (std::size_t index = 0; index < known.size(); ++index) {
        const auto& old = known[index];
        const bool needs_all_tests = old.kind == ProblemKind::recompile || old.topic == word(Topic::never_called);
        if (!pairing.isTaken(index) && index_of_run.reached(old.tests) && (is_one_whole_run || !needs_all_tests))
            changes.mended.push_back(old);
    }
}

// A function is still compiled if it has moved, has been renamed, or is now a part of another compiled function.
void compareFunctions(const std::vector<KnownFunction>& known, const RunFindings& run, RunIndex& index,
                      BaselineChanges& changes) {
    const auto& now = run.compiled;
    const auto reached = [&](std::size_t old) { return index.reached(known[old].tests); };
    Pairing pairing(known.size(), now.size());
    pairing.pairBy([&](std::size_t old) { return keyIf(true, known[old].file, known[old].function); },
                   [&](std::size_t each) { return keyIf(true, now[each].file, now[each].function); });
    pairing.pairBy([&](std::size_t old) { return keyIf(reached(old), known[old].function); },
                   [&](std::size_t each) { return keyIf(true, now[each].function); });
    pairing.pairBy(
        [&](std::size_t old) {
            return keyIf(reached(old) && !index.defines(known[old].file, known[old].function), known[old].file);
        },
        [&](std::size_t each) { return keyIf(true, now[each].file); });
    for (std::size_t old = 0; old < known.size(); ++old) {
        if (!pairing.isTaken(old) && reached(old) && !index.inlines(known[old].file, known[old].function))
            changes.lost.push_back(known[old]);
    }
}

/// For each broken function of the run, the baseline's. One that is gone may live on under a name that is new.
Pairing pairBroken(const Baseline& baseline, const RunFindings& run, RunIndex& index) {
    const auto& known = baseline.broken;
    std::set<std::pair<std::string, std::string>> was_compiled;
    for (const auto& each : baseline.compiled) was_compiled.emplace(each.file, each.function);
    enum class Same : std::uint8_t { name_and_file, name, statements, count, file };
    Pairing pairing(known.size(), run.broken.size());
    for (const auto same : {Same::name_and_file, Same::name, Same::statements, Same::count, Same::file}) {
        const auto key = [&](bool takes_part, const BrokenFunction& each) {
            switch (same) {
                case Same::name_and_file: return keyIf(true, each.file, each.function);
                case Same::name: return keyIf(takes_part, each.function);
                case Same::statements:
                    return keyIf(takes_part, squeezed(formatted("{}", fmt::join(each.breaks, "\n"))));
                case Same::count: return keyIf(takes_part, each.file, each.breaks.size());
                default: return keyIf(takes_part, each.file);
            }
        };
        const auto is_gone = [&](const BrokenFunction& old) {
            return same != Same::name_and_file && index.reached(old.tests) && !index.defines(old.file, old.function);
        };
        const auto is_new = [&](const BrokenFunction& now) {
            return same == Same::name ||
                   (!was_compiled.contains({now.file, now.function}) && !was_compiled.contains({"", now.function}));
        };
        pairing.pairBy([&](std::size_t old) { return key(is_gone(known[old]), known[old]); },
                       [&](std::size_t now) { return key(is_new(run.broken[now].known), run.broken[now].known); });
    }
    return pairing;
}

void compareBreaks(const Baseline& baseline, const RunFindings& run, RunIndex& index, BaselineChanges& changes) {
    std::set<std::string> told;
    for (const auto* list : {&changes.added, &changes.worse}) {
        for (const auto& each : *list) told.insert(each.now.finding.id);
    }
    const auto pairing = pairBroken(baseline, run, index);
    for (std::size_t at = 0; at < run.broken.size(); ++at) {
        const auto& [now, places] = run.broken[at];
        const auto partner = pairing.partnerOf(at);
        std::multiset<std::string> before;
        for (const auto& each : partner ? baseline.broken[*partner].breaks : std::vector<std::string>())
            before.insert(squeezed(each));
        if (places.size() <= before.size()) continue;
        BaselineChanges::MoreBreaks more{{{now.file, now.function, {}, now.tests}}, places.size(), before.size()};
        for (std::size_t place = 0; place < places.size(); ++place) {
            if (const auto known = before.find(squeezed(now.breaks[place])); known != before.end()) {
                before.erase(known);
            } else if (!told.contains(places[place].finding)) {
                more.now.known.breaks.push_back(now.breaks[place]);
                more.now.places.push_back(places[place]);
            }
        }
        if (!more.now.places.empty()) changes.more_breaks.push_back(std::move(more));
    }
}

BaselineChanges compared(const Baseline& baseline, const RunFindings& run, const Selection& selection, bool strict) {
    BaselineChanges changes;
    RunIndex index(run, selection);
    compareFindings(baseline.findings, run, index, strict, changes);
    compareFunctions(baseline.compiled, run, index, changes);
    if (baseline.isStrict()) compareBreaks(baseline, run, index, changes);
    // A finding also goes when its code is no longer compiled, or the program dies before it.
    const auto died = std::ranges::find_if(run.facts, [](const Facts& each) { return !each.died_of.empty(); });
    if (!changes.lost.empty() || died != run.facts.end()) changes.mended.clear();
    if (died != run.facts.end())
        changes.notes.push_back("What came after the program died was not seen. It died of " +
                                sentence(firstLine(died->died_of)));
    const auto now = baselineOf(run);
    if (!now.torch.empty() && !baseline.torch.empty() && (now.torch != baseline.torch || now.engine != baseline.engine))
        changes.notes.push_back(
            formatted("The baseline is of the {} engine and PyTorch {}, and this run of the {} engine and PyTorch {}.",
                      baseline.engine, baseline.torch, now.engine, now.torch));
    const auto reached = [&](const KnownFunction& each) { return index.reached(each.tests); };
    if (const auto rest = std::ssize(baseline.compiled) - std::ranges::count_if(baseline.compiled, reached); rest > 0)
        changes.notes.push_back(
            formatted("Not checked, since their tests did not run or pass: {} of the baseline's {}.", rest,
                      counted(std::ssize(baseline.compiled), "compiled function")));
    if (run.compiled.empty() && run.findings.empty()) changes.notes.emplace_back("Nothing was compiled in this run.");
    return changes;
}

/// Says what would fail against a baseline that had been written by this release.
void noteUnchecked(const BaselineChanges& strictly, BaselineChanges& changes) {
    std::set<std::string> told;
    for (const auto& each : changes.added) told.insert(each.now.finding.id);
    for (const auto& each : changes.worse) told.insert(each.now.finding.id);
    std::vector<std::string> places;
    for (const auto* list : {&strictly.added, &strictly.worse}) {
        for (const auto& [now, how] : *list) {
            if (!told.contains(now.finding.id))
                places.push_back(
                    formatted("the {} in {} ({})", word(now.known.kind), now.known.function, now.finding.at.brief()));
        }
    }
    if (!places.empty())
        changes.notes.push_back(
            formatted("Not counted, since the baseline cannot tell whether it is new: {}.", listed(places, 10)));
    changes.notes.emplace_back(
        "The baseline is of an earlier format. It does not say where each function breaks, and may lack the run's "
        "other processes, so a new break can pass. Write the baseline again.");
}

}  // namespace

BaselineChanges changesSince(const Baseline& baseline, const RunFindings& run, const Selection& selection) {
    auto strictly = compared(baseline, run, selection, true);
    if (baseline.isStrict()) return strictly;
    auto changes = compared(baseline, run.has_files_beside ? findingsOfRun(std::vector{run.files.front()}) : run,
                            selection, false);
    noteUnchecked(strictly, changes);
    return changes;
}

BaselineChanges judged(const Baseline& baseline, const RunFindings& run) {
    auto changes = changesSince(baseline, run);
    if (changes.fails()) return changes;
    requireWhole(run.files.front(), run.facts.front());
    try {
        requireWhole(run);
    } catch (const Error& unseen) {
        if (baseline.isStrict() || !run.has_files_beside) throw;
        changes.notes.push_back(unseen.what() + std::string("."));
    }
    return changes;
}

}  // namespace unspool
