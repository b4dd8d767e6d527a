// The explanations of what `verify` found: a wrong result, a difference that is no fault, and what it left out.
#include <algorithm>

#include "recorder/diagnosis/export_words.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/verify_findings.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/comparisons.h"

namespace unspool {
namespace {

constexpr std::size_t most_cited_lines = 4;

/// "the gradient of self.linear.weight"
std::string subjectOf(const Comparison& found) {
    if (found.role == Role::gradient) return "the gradient of " + found.subject;
    return found.subject == "result" ? "the result" : found.subject;
}

std::string headlineOf(const Comparison& found, const std::string& function) {
    const auto subject = subjectOf(found);
    switch (found.mismatch) {
        case Mismatch::elements:
            if (found.role == Role::write || found.role == Role::state)
                return formatted("Compiled, {} leaves wrong values in {}", function, subject);
            return formatted("Compiled, {} gets {} wrong", function, subject);
        case Mismatch::aliasing:
            return found.compiled.empty()
                       ? formatted("In eager, {} of {} shares memory with {}, and compiled it does not", subject,
                                   function, found.eager)
                       : formatted("Compiled, {} of {} shares memory with {}, and in eager it does not", subject,
                                   function, found.compiled);
        case Mismatch::retained:
            return formatted("Compiled, {} gives its result {} only a part of its gradient, or none", function,
                             found.subject);
        case Mismatch::failure:
            return formatted("Compiled, the backward of {} fails where eager's does not, with {}", function,
                             found.compiled);
        case Mismatch::shape:
        case Mismatch::dtype:
        case Mismatch::device:
            return formatted("Compiled, {} gives {} the {} {}, where eager gives it {}", function, subject,
                             word(found.mismatch), found.compiled, found.eager);
        default:
            return formatted("Compiled, {} has {} for {}, where eager has {}", function, found.compiled, subject,
                             found.eager);
    }
}

std::string stageSentence(const Comparison& found) {
    if (isOneOf(found.stage, {"export", "decomposition", "onnx"})) return formatted("The stage is {}.", found.stage);
    if (found.stage == "program")
        return "That is the program's own branch: it asks whether it is being compiled, and the two ways differ.";
    if (found.stage == "dynamo") return "The fault begins in Dynamo: its graph is wrong before any backend has it.";
    if (found.narrowing == Narrowing::only_live && found.stage == "inductor")
        return "The fault begins in AOTAutograd or Inductor: Dynamo's graph is right.";
    if (found.stage == "aot") return "The fault begins in AOTAutograd: Dynamo's graph is right.";
    if (found.stage == "inductor") return "The fault begins in Inductor: the graph is right under aot_eager.";
    if (found.stage == "backend")
        return formatted("The fault begins in the backend {}: Dynamo's graph is right.", found.backend);
    return "The stage where it begins was not found.";
}

std::string narrowingSentence(const Comparison& found) {
    if (found.mismatch == Mismatch::retained) return {};
    if (found.change == "overwritten")
        return formatted(
            "{} is overwritten between the forward and the backward. The compiled backward reads it again, "
            "and eager's does not.",
            found.detail);
    const auto count = std::ssize(split(found.nodes, ','));
    const auto shown = formatted("Compiled alone, {} of the graph's {} still {} it.", count,
                                 counted(found.operations, "operation"), count == 1 ? "shows" : "show");
    switch (found.narrowing) {
        case Narrowing::fewest: return count > 1 ? shown + " Without any one of them it goes away." : shown;
        case Narrowing::out_of_time:
            return (count == 0 ? "It was not narrowed to a line: time ran out."
                               : shown + " Time ran out before that could be narrowed further.") +
                   " A longer --time-limit may help.";
        case Narrowing::departure: return {};
        case Narrowing::only_live:
            return "It could not be narrowed: another compile of the same graph is right, so only the live code shows "
                   "it.";
        default:
            return "It could not be narrowed to a line." + (found.detail.empty() ? "" : " " + sentence(found.detail));
    }
}

void citeCall(FindingTeller& teller, const Comparison& found) {
    const auto path = callerPath(teller.recording, found.caller);
    const auto* call = usersIn(path) != nullptr ? usersIn(path) : originIn(path);
    if (call != nullptr) teller.cite(call->at, found.call > 1 ? formatted("call {}", found.call) : "the call");
}

struct CitedLine {
    Site site;
    std::vector<std::string> operations;
};

/// Says whether any of the lines is the user's.
bool citeOperations(FindingTeller& teller, const Comparison& found) {
    std::vector<CitedLine> lines;
    std::optional<Site> own;
    std::optional<Site> inside;
    for (const auto& each : operationsOf(teller.recording, found)) {
        const auto path = wholePath(teller.recording, each.step);
        const auto& site = originIn(path) != nullptr ? *originIn(path) : path.front();
        auto line = std::ranges::find(lines, site.at, [](const CitedLine& cited) { return cited.site.at; });
        if (line == lines.end()) line = lines.insert(line, {site, {}});
        addOnce(line->operations, each.name);
        if (!own && usersIn(path) != nullptr) own = *usersIn(path);
        if (found.narrowing == Narrowing::departure && !path.front().isModels()) inside = path.front();
    }

    if (lines.empty()) {
        for (const auto& each : linesOf(found, EagerLine::blamed))
            teller.cite(inRecording(teller.recording, each), "shows it");
    }
    if (lines.size() > most_cited_lines) {
        teller.told.notes.push_back(
            formatted("The operations are on {} lines, of which these are the first.", lines.size()));
        lines.resize(most_cited_lines);
    }
    for (const auto& [site, operations] : lines) {
        auto remark = listed(operations);
        if (found.narrowing == Narrowing::departure) remark += " is the first to part from eager";
        if (site.owner == Owner::library) remark += ", in " + packageOf(site.at.path);
        teller.cite(site.at, remark, site.step);
    }
    if (inside && inside->at != lines.front().site.at) teller.cite(inside->at, "in PyTorch", inside->step);
    const bool is_users = std::ranges::any_of(lines, [](const auto& each) { return each.site.owner == Owner::user; });
    if (own && !is_users && given(own->step)) teller.cite(own->at, "leads there", own->step);
    return is_users;
}

/// Gives the advice that fits a stale constant.
std::string tellConstant(FindingTeller& teller, const Comparison& found) {
    const auto read = sourceOfConstant(teller.recording, found);
    const auto name = read ? plainName(teller.recording.text(read->source)) : "";
    teller.told.notes.push_back(formatted("The graph has {} as a constant, where eager now uses {}.",
                                          read ? formatted("{} = {}", name, found.constant) : found.constant,
                                          found.eager_operand));
    if (read && given(read->step)) teller.citeOriginOf(read->step, formatted("reads {} only while tracing", name));
    return formatted("Pass {} to the compiled function as an argument.", read ? name : "the value");
}

/// Gives the advice that fits a division by zero which eager does not make.
std::string tellZero(FindingTeller& teller, const Comparison& found) {
    const auto operations = operationsOf(teller.recording, found);
    if (operations.empty()) return {};
    const auto path = wholePath(teller.recording, operations.back().step);
    const auto* own = usersIn(path) != nullptr ? usersIn(path) : originIn(path);
    if (own != nullptr && own != &path.front()) teller.cite(own->at, "leads there", own->step);
    teller.cite(path.front().at, "divides by zero, and eager does not", path.front().step);
    const auto read = sourceOfConstant(teller.recording, found);
    const auto name = read ? plainName(teller.recording.text(read->source)) : "";
    if (!read) teller.cite(teller.recording.lineOf(operations.front().step), "makes the zero", operations.front().step);
    if (!read) return {};
    teller.told.notes.push_back(formatted("The zero comes from {} = {}.", name, found.constant));
    return formatted("Keep {} from being exactly zero, or make this call uncompiled while it is.", name);
}

/// Gives the advice that fits a branch.
std::string tellFork(FindingTeller& teller, const Fork& fork) {
    if (!given(fork.step)) {
        teller.cite(fork.onward, "runs in eager, and was never traced");
        return {};
    }
    teller.cite(fork.branch, "eager and the trace go different ways here", fork.step);
    teller.cite(fork.onward, fork.by_eager ? "runs in eager, and was never traced" : "was traced, and eager skips it");
    const auto asks = [](const SyntaxNode* each) {
        return each->is(Syntax::call) && each->lastName().ends_with("_compiling");
    };
    if (std::ranges::any_of(statementOn(teller.recording, fork.branch)->header(), asks))
        return "The code asks whether it is being compiled. Make both ways give the same result.";
    return "If what decides the way changes between calls, pass it to the compiled function as an argument.";
}

/// A hazard of the trace that is the likely cause of a fault of Dynamo's.
const Finding* hazardBehind(const Recording& recording, const Comparison& found, bool missed_a_call) {
    if (found.stage != "dynamo") return nullptr;
    for (const auto& each : findingsOf(recording)) {
        const bool is_stale =
            each.topic == Topic::frozen || (each.topic == Topic::cached && recording.isUsers(each.at.file));
        if (each.expected) continue;
        if ((is_stale && each.lead().compile == found.compile) || (missed_a_call && each.topic == Topic::late_hook))
            return &each;
    }
    return nullptr;
}

/// Gives its advice.
std::string tellHazardBehind(FindingTeller& teller, const Finding& hazard) {
    const auto& told = explain(teller.recording, hazard);
    teller.told.notes.push_back("The likely cause: " + told.headline);
    if (!told.evidence.empty())
        teller.cite(told.evidence.front().at, told.evidence.front().remark, told.evidence.front().step);
    return told.advice;
}

std::string adviceOn(const Comparison& found, bool is_users) {
    if (found.stage == "program") return "Make both ways give the same result.";
    if (found.mismatch == Mismatch::retained)
        return "Call torch._dynamo.graph_break() straight after that result is made.";
    if (found.change == "overwritten")
        return formatted("Write to {} only after the backward, or give the compiled function a clone of it.",
                         found.detail);
    if (found.mismatch == Mismatch::aliasing && !found.compiled.empty() && found.role == Role::result)
        return "Clone the result outside the compiled function.";
    const bool is_inductors = found.stage == "inductor" && found.narrowing != Narrowing::only_live;
    const std::string backend = is_inductors                                     ? "aot_eager"
                                : found.stage.empty() || found.stage == "dynamo" ? ""
                                                                                 : "eager";
    if (found.nodes.empty() || found.narrowing == Narrowing::out_of_time)
        return backend.empty() ? "Leave this function uncompiled." : formatted("Compile with backend=\"{}\".", backend);
    const std::string keep_out =
        is_users ? "Move what is marked into a function under torch.compiler.disable"
                 : "Wrap the function that is marked, or its module's forward, in torch.compiler.disable";
    return keep_out + (backend.empty()
                           ? ". If it uses a Python value that changes between calls, pass that in as an argument."
                           : formatted(", or compile with backend=\"{}\".", backend));
}

void citeAsking(FindingTeller& teller, const Comparison& found) {
    for (const auto& each : linesOf(found, EagerLine::asks))
        teller.cite(inRecording(teller.recording, each), "asks whether it is being compiled");
}

void tellFault(FindingTeller& teller, const Comparison& found, const std::string& function) {
    auto& told = teller.told;
    if (found.stage == "program") {
        told = explainUnrecorded(found);
        told.step = teller.finding.step;
        told.evidence.clear();
        return citeAsking(teller, found);
    }
    told.headline = joinedSentences({sentence(headlineOf(found, function)), stageSentence(found)});
    const auto fork = forkOf(teller.recording, found);
    const auto lost = lostLineOf(teller.recording, found);
    for (const auto& each : {elementsSentence(found), fork || lost ? "" : narrowingSentence(found)}) {
        if (!each.empty()) told.notes.push_back(each);
    }
    const bool branches = fork && given(fork->step);
    const bool is_zero = !found.constant.empty() && found.eager_operand.empty() && !branches;
    const auto* hazard = hazardBehind(teller.recording, found, fork && !branches);
    // The most particular advice comes first.
    const auto offer = [&](const std::string& advice) {
        if (told.suggestions.empty()) teller.suggest(manual(advice));
    };
    if (hazard != nullptr && hazard->topic == Topic::late_hook)
        told.headline = sentence(headlineOf(found, function)) + " A hook that was added after compiling does not run.";
    if (hazard != nullptr) offer(tellHazardBehind(teller, *hazard));
    if (fork) offer(tellFork(teller, *fork));
    if (lost) teller.cite(*lost, "in eager, gives a value that no graph computes", teller.finding.step);
    if (is_zero) offer(tellZero(teller, found));
    const bool is_users = !branches && !is_zero && !(fork && hazard != nullptr) && citeOperations(teller, found);
    if (!found.eager_operand.empty() && !branches) offer(tellConstant(teller, found));
    if (told.evidence.empty()) teller.cite(teller.finding.at, "is traced from here", teller.finding.step);
    offer(adviceOn(found, is_users));
    if (found.change == "sharing")
        told.notes.emplace_back("It shows only because their inputs share memory: with a clone of each, it goes away.");
    if (found.change == "sizes" || found.change == "memory")
        told.notes.push_back(
            formatted("It shows only in code that was compiled for an earlier call, whose inputs {}.",
                      found.change == "sizes" ? "had other sizes" : "overlapped, or lay in memory, in another way"));
    if (found.hindrance == Hindrance::own_draws)
        told.notes.emplace_back("It was seen in a second compile, made with fallback_random to draw as eager does.");
    if (found.hindrance == Hindrance::cuda_graphs)
        told.notes.emplace_back("It was seen in a second compile, made without CUDA graphs.");
    if (!found.script.empty()) teller.suggest(asStopgap(manual("To report it, `unspool repro` writes a script.")));
}

std::string reasonOf(const Comparison& found) {
    const auto& detail = found.detail;
    switch (found.hindrance) {
        case Hindrance::own_draws: return (detail.empty() ? "Inductor" : detail) + " draws its own random numbers";
        case Hindrance::cuda_graphs: return "a trial of its backward would disturb its CUDA graphs";
        case Hindrance::other_draws:
            return "it draws other random numbers than eager. No fault was found in the operations between the draws";
        case Hindrance::unrepeatable: return formatted("two runs from the same state disagree on {}", detail);
        case Hindrance::eager_raised: return "in eager it raises " + detail;
        case Hindrance::no_gradients: return "taking them in eager raises " + detail;
        case Hindrance::iterator: return formatted("a second run would use up the iterator {}", detail);
        case Hindrance::distributed: return formatted("it communicates with other processes, through {}", detail);
        case Hindrance::tensor_kind: return formatted("it uses {}, which cannot be copied", detail);
        case Hindrance::lazy_module: return "a lazy module had yet to make its parameters";
        case Hindrance::earlier_graph:
            return "it writes to, or runs backward through, a tensor with an autograd history from before the call";
        case Hindrance::transform: return "it was called under " + detail;
        case Hindrance::too_much_state: return "it can reach too many Python objects to look at them all";
        case Hindrance::memory: return "there was not enough memory for a second run";
        case Hindrance::own_fault: return "unspool failed, with " + detail;
        case Hindrance::not_isolated: return "its Python could not be run again without harm: " + detail;
        case Hindrance::outside_sample: return "a new graph first ran in a call outside the sample";
        case Hindrance::opaque:
            return formatted("its graph calls {}, which could not be run again without harm", detail);
        case Hindrance::unseen_value: return "unspool cannot look into " + detail;
        case Hindrance::unseen_backward: return detail;
        case Hindrance::tie:
            return formatted("a tie in {} may go either way, which hides a fault of that size in what follows", detail);
        case Hindrance::time: return "time ran out";
        case Hindrance::no_runtime: return formatted("{0} is not installed. Install it with `pip install {0}`", detail);
        case Hindrance::model_changed:
            return "its weights or its graph, or the original's, have changed since the export";
        default: return "of something that is unknown to this version of unspool";
    }
}

std::string noteOn(const Comparison& found, const std::string& function) {
    switch (found.judgement) {
        case Judgement::rounding:
            return formatted("{} differs from eager by rounding in {}{}", function, found.dtype,
                             found.closer.empty() ? "" : formatted(", and {} is the closer to float64", found.closer));
        case Judgement::tie:
            return formatted(
                "{} differs from eager by a tie in {}: values that are equal, or a rounding apart, may be chosen in "
                "either order",
                function, found.detail);
        case Judgement::branch:
            return formatted(
                "{} asks whether it is being compiled, and so leaves {} otherwise than eager. That is the "
                "program's own branch. Its results agree",
                function, found.subject);
        case Judgement::partly_compared:
            return formatted("{} was partly compared with eager. Left out: {}, because {}", function,
                             found.subject.empty() ? "some inputs" : found.subject, reasonOf(found));
        case Judgement::second_compile:
            return formatted("The live code of {} was not checked, because {}. A second compile, {}, agrees with eager",
                             function, reasonOf(found),
                             found.hindrance == Hindrance::own_draws ? "with fallback_random" : "without them");
        default:
            if (found.hindrance == Hindrance::no_gradients)
                return formatted("The gradients of {} were not compared, because {}", function, reasonOf(found));
            return formatted("{} was not compared with eager, because {}", function, reasonOf(found));
    }
}

}  // namespace

std::string elementsSentence(const Comparison& found) {
    std::vector<std::string> sentences;
    if (found.mismatch == Mismatch::elements && found.elements == 1) {
        sentences.push_back(formatted("It is {}, where eager has {}.", found.compiled, found.eager));
    } else if (found.mismatch == Mismatch::elements) {
        sentences.push_back(formatted("{} of its {} {} wrong. The worst, at {}, is {}, where eager has {}.",
                                      found.wrong, counted(found.elements, found.dtype + " element"),
                                      found.wrong == 1 ? "is" : "are", found.index, found.compiled, found.eager));
        if (!found.first_nan.empty()) sentences.push_back(formatted("The first NaN is at {}.", found.first_nan));
    } else if (found.mismatch == Mismatch::retained) {
        sentences.emplace_back(
            "The program asks for that gradient, with retain_grad or a hook. Other results are computed from this one "
            "inside the graph, and what flows back from them never reaches it.");
    } else if (found.mismatch == Mismatch::aliasing) {
        sentences.emplace_back(found.compiled.empty() ? "So a later write to one no longer reaches the other."
                                                      : "So a later write to one changes the other.");
    }
    if (found.others > 0)
        sentences.push_back(
            formatted("{} {} too.", counted(found.others, "other value"), found.others == 1 ? "differs" : "differ"));
    return joinedSentences(sentences);
}

Explanation explainUnrecorded(const Comparison& comparison) {
    Explanation told;
    told.headline = joinedSentences({sentence(headlineOf(comparison, comparison.function)), stageSentence(comparison)});
    if (const auto elements = elementsSentence(comparison); !elements.empty()) told.notes.push_back(elements);
    for (const auto& each : linesOf(comparison, EagerLine::blamed)) told.evidence.push_back({each, "", "shows it"});
    told.advice = adviceOn(comparison, true);
    return told;
}

void tellWrongResult(FindingTeller& teller) {
    const auto* found = comparisonOf(teller.recording, teller.lead);
    if (found == nullptr) return;
    const auto* exported = exportComparisonOf(teller.recording, *found);
    if (exported != nullptr && found->judgement == Judgement::wrong) return tellWrongExport(teller, *found, *exported);
    const auto function = exported == nullptr ? found->function : nameOfExport(exported->form, found->function);
    if (found->judgement == Judgement::wrong) {
        tellFault(teller, *found, function);
    } else {
        teller.told.headline = sentence(noteOn(*found, function));
        citeAsking(teller, *found);
    }
    citeCall(teller, *found);
    if (found->count > 1)
        teller.told.notes.push_back(formatted("That was so in {} of the calls checked.", found->count));
}

}  // namespace unspool
