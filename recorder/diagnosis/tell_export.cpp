// The explanations of what ends an export, and of what makes one unsafe.
#include <algorithm>

#include "recorder/diagnosis/conditions.h"
#include "recorder/diagnosis/export_findings.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/operands.h"
#include "recorder/diagnosis/source_text.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/moment.h"
#include "recorder/replay/violations.h"

namespace unspool {

namespace {

constexpr std::size_t longest_export_error = 500;

std::string exportErrorSentence(const ProblemRow& problem) {
    const auto line = firstLine(problem.message.text);
    const auto words = cut(line.substr(0, line.find(" For more information")), longest_export_error, "…");
    return sentence(problem.exception.empty() ? words : formatted("{}: {}", problem.exception, words));
}

bool isInModel(const FindingTeller& teller) {
    // The innermost of the model's frames is under export only if the model itself was running.
    const auto above =
        std::find_if(teller.path.rbegin(), teller.path.rend(), [](const Site& each) { return isInExport({each}); });
    return teller.origin != nullptr &&
           (given(teller.origin->step) || (above != teller.path.rend() && teller.origin < &*above));
}

void tellFailure(FindingTeller& teller) {
    const bool in_model = isInModel(teller);
    auto& told = teller.told;
    told.headline = formatted("Export failed{}, with {}", in_model ? " in " + teller.subject() : "",
                              exportErrorSentence(teller.lead));
    teller.citeOrigin(in_model ? "raises it" : "exports the model");
    const std::string_view message = teller.lead.message.text;
    if (contains(message, "\n  - "))
        told.notes.push_back(
            sentence(cut(plainName(std::string(between(message, "\n  - ", "\n"))), longest_export_error, "…")));
    const auto step = teller.origin == nullptr ? StepId{} : teller.origin->step;
    if (given(step) && !(contains(message, "None") && citeNone(teller.recording, teller, step)))
        citeTensors(teller.recording, teller, step);
    if (const auto fixes = between(message, "Suggested fixes:\n", "\n\n"); !fixes.empty()) {
        told.advice = "PyTorch suggests: " + sentence(fixes);
    } else if (!in_model) {
        told.advice = "Change the arguments of the export as the message says.";
    } else if (containsAny(message, {"SymInt", "SymFloat", "SymBool"})) {
        teller.advise(
            {"Declare the size as None in dynamic_shapes.",
             "A dynamic size is a SymInt, and not an int. Use it only in arithmetic and in torch's own operations."});
    } else if (contains(message, "got FakeTensor")) {
        told.notes.emplace_back(
            "The operation needs a tensor's value as a Python number, and export's tensors have no data.");
        told.advice =
            "Write the line with operations whose sizes do not depend on data, such as a padded batch with a mask.";
    } else {
        told.advice =
            "Call the model on the same inputs. If it fails too, fix that first. If not, the line depends on something "
            "that export's stand-ins lack.";
    }
}

void tellFakeData(FindingTeller& teller) {
    const bool by_numpy = containsAny(teller.lead.title, {"numpy", "__array__"});
    teller.told.headline =
        formatted("{} {}, but export's tensors are fake, and have no data.", teller.subject(),
                  by_numpy ? "turns a tensor into a NumPy array" : "takes a pointer to a tensor's memory");
    teller.citeOrigin("needs the data");
    const std::string wrap =
        "Wrap the call in a custom operator, with torch.library.custom_op and a register_fake kernel.";
    teller.advise({by_numpy && !teller.isInLibrary() ? "" : wrap,
                   by_numpy ? "Use torch's own operations in place of NumPy's. Or w" + wrap.substr(1) : ""});
}

void tellMissingKernel(FindingTeller& teller) {
    const auto& lead = teller.lead;
    auto name = lead.guard;
    if (name.empty())
        name = contains(lead.message.text, "CustomOpDef(")
                   ? between(lead.message.text, "CustomOpDef(", ")")
                   : std::string_view(lead.title).substr(0, lead.title.find(": "));
    teller.told.headline =
        lead.now.empty()
            ? formatted("{} calls {}, which has no fake kernel, so export cannot tell the shape of its result.",
                        teller.subject(), name)
            : formatted("{} calls {}, whose fake kernel disagrees with the real one: {}", teller.subject(), name,
                        sentence(cut(lead.now, longest_export_error, "…")));
    teller.citeOrigin("calls the operator");
    teller.told.advice = formatted(
        "{} with torch.library.register_fake, which returns empty tensors with the real result's shapes and dtypes.",
        lead.now.empty() ? "Give it one" : "Replace it");
}

// It is found as the result is taken apart, which is after the model's last line.
void tellStrictOutput(FindingTeller& teller) {
    constexpr int most_steps = 20'000;
    const std::string_view message = teller.lead.message.text;
    const auto type =
        contains(message, "Variable(") ? between(message, "Variable(", ")") : between(message, "<class '", "'");
    teller.told.headline = formatted(
        "The model's result holds a {}, and export can return only tensors, plain values, and containers that it "
        "knows.",
        type);
    auto step = teller.lead.step;
    for (int count = 0; given(step) && count < most_steps; ++count, step = step - 1) {
        const auto owner = ownerOf(teller.recording, teller.recording.lineOf(step));
        if (owner != Owner::user && owner != Owner::library) continue;
        teller.citeOriginOf(step, "returns it");
        break;
    }
    teller.citeOrigin("exports the model");
    teller.told.advice = formatted(
        "Return the tensors that it holds, or register {} with torch.utils._pytree.register_pytree_node.", type);
}

void tellUnknownClass(FindingTeller& teller) {
    const auto& lead = teller.lead;
    const bool is_input = teller.finding.topic == Topic::unknown_input;
    if (lead.cause != Cause::unregistered_class) return tellStrictOutput(teller);
    if (lead.guard.empty()) return tellFailure(teller);
    teller.told.headline = formatted(
        "{} is of the class {}, and export can {} only tensors, plain values, and containers that it knows.",
        is_input ? "The input " + lead.guard : "The model's " + lead.guard, lead.now, is_input ? "take" : "return");
    teller.citeOrigin(is_input ? "passes it" : "returns it");
    std::string by_setting;
    if (given(lead.subject) && given(lead.step)) {
        const auto made = tracedPath(teller.recording, valueAt(teller.recording, lead.subject, lead.step).origin);
        const auto* site = originIn(made);
        if (site != nullptr && site->at != teller.finding.at) teller.citeOriginOf(site->step, "makes it");
        if (const auto flag = site == nullptr ? std::nullopt : flagLeadingTo(teller.recording, site->step)) {
            teller.told.notes.push_back(formatted("It is made because {} is True ({}).", flag->name, flag->at.brief()));
            by_setting = formatted("If you do not need it, call the model with {}=False. Or r", flag->name);
        }
    }
    teller.told.advice = formatted(
        "{} Or register {}: a dataclass with torch.export.register_dataclass, and any other class with "
        "torch.utils._pytree.register_pytree_node.",
        is_input ? "Pass the tensors that it holds."
                 : (by_setting.empty() ? "R" : by_setting) +
                       "eturn only the tensors that you need, from a wrapper module if the model is not yours.",
        lead.now);
}

void tellMutation(FindingTeller& teller) {
    const auto& lead = teller.lead;
    if (lead.guard.empty()) return tellFailure(teller);
    if (lead.kind == ProblemKind::error) {
        teller.told.headline =
            formatted("{} changes {}, which is not a buffer, and export cannot keep such a change: {}",
                      teller.subject(), lead.guard, exportErrorSentence(lead));
    } else if (!lead.now.empty()) {
        teller.told.headline =
            formatted("{} changes {} from {} to {}. The exported program does not: every call behaves as the first.",
                      teller.subject(), lead.guard, lead.was, lead.now);
    } else {
        teller.told.headline = formatted(
            "{} stores a tensor in {}, which is not a buffer. The exported program does not, so no later call sees it.",
            teller.subject(), lead.guard);
    }
    teller.citeOrigin("changes it");
    teller.advise({teller.isInLibrary() ? "If a later call needs it, pass it in and out of a wrapper module." : "",
                   "If a later call needs it, make it a tensor under register_buffer, and change it in place. If not, "
                   "skip the line when torch.compiler.is_compiling()."});
}

void tellLeak(FindingTeller& teller) {
    teller.told.headline = formatted(
        "{} leaves a fake tensor in {}. It has no data, so code that reads it after the export fails or is wrong.",
        teller.subject(), teller.lead.guard);
    teller.citeOrigin("stores it");
    teller.advise({"Export a copy.deepcopy of the model.",
                   "Skip the store when torch.compiler.is_compiling(), which is true during an export."});
}

void tellLowering(FindingTeller& teller) {
    const auto& lead = teller.lead;
    const bool by_onnx = lead.context == "onnx";
    teller.told.headline = formatted("The model was traced, but {} failed{}: {}",
                                     by_onnx ? "its translation to ONNX" : "run_decompositions",
                                     lead.guard.empty() ? "" : " at " + lead.guard, exportErrorSentence(lead));
    teller.citeOrigin(lead.guard.empty() ? "makes the call" : "makes the node");
    if (lead.guard.empty())
        return teller.told.notes.push_back("PyTorch was not working on any one node, so the model's line is unknown.");
    teller.advise({by_onnx ? "Give torch.onnx.export a translation of the operator, in custom_translation_table."
                           : "Leave the operator out of the decomposition table.",
                   "Write the line with other operations."});
}

Topic topicOfViolation(const Recording& recording, const ProblemRow& problem) {
    const auto all = violationsOf(recording, problem.compile, problem.message.text);
    if (all.empty() || all.front().kind == Violation::Kind::fixed) return Topic::constraint;
    return all.front().kind == Violation::Kind::narrowed ? Topic::narrowed_size : Topic::size_relation;
}

}  // namespace

std::optional<Topic> topicOfExport(const Recording& recording, const ProblemRow& problem) {
    switch (problem.cause) {
        case Cause::constraint: return topicOfViolation(recording, problem);
        case Cause::fake_data: return Topic::fake_data;
        case Cause::missing_kernel: return Topic::missing_fake;
        case Cause::unregistered_class:
            return problem.context == "input" ? Topic::unknown_input : Topic::unknown_output;
        case Cause::mutated_state: return Topic::mutation;
        case Cause::lowering_error: return Topic::lowering;
        case Cause::leaked_fake: return Topic::leaked_fake;
        case Cause::silently_fixed: return Topic::automatic_size;
        default: break;
    }
    if (compileOf(recording, problem.compile).engine != EngineKind::export_) return std::nullopt;
    return problem.cause == Cause::data_dependent ? Topic::data_guard : Topic::export_failed;
}

bool isOnnxAttempt(const CallPath& path) {
    return std::ranges::any_of(path, [](const Site& each) {
        return each.owner == Owner::torch && each.at.path.ends_with("/_capture_strategies.py");
    });
}

bool onnxRecovered(const Recording& recording, const ProblemRow& problem) {
    const auto& failed = compileOf(recording, problem.compile);
    if (failed.engine != EngineKind::export_ || failed.state != CompileState::failed ||
        !isOnnxAttempt(callerPath(recording, failed.caller)))
        return false;
    const auto died = callerPath(recording, recording.facts().died_at);
    if (std::ranges::any_of(died, [](const Site& each) { return contains(each.at.path, "/torch/onnx/"); }))
        return false;
    // What Dynamo compiled inside the failed export began before that ended.
    const auto next = recording.database().first<CompileRow>(
        "SELECT * FROM compile WHERE id > ? AND began > ? ORDER BY id LIMIT 1", failed.id, failed.ended);
    return next && next->engine == EngineKind::dynamo && next->state == CompileState::compiled &&
           isOnnxAttempt(callerPath(recording, next->caller));
}

void tellExport(FindingTeller& teller) {
    const bool by_dynamo = compileOf(teller.recording, teller.lead.compile).engine == EngineKind::dynamo;
    switch (teller.finding.topic) {
        case Topic::constraint:
        case Topic::narrowed_size:
        case Topic::size_relation:
            if (!tellViolations(teller)) (by_dynamo ? tellError : tellFailure)(teller);
            break;
        case Topic::automatic_size: tellAutomaticSize(teller); break;
        case Topic::data_guard: tellDataGuard(teller); break;
        case Topic::fake_data: tellFakeData(teller); break;
        case Topic::missing_fake: tellMissingKernel(teller); break;
        case Topic::unknown_input:
        case Topic::unknown_output: tellUnknownClass(teller); break;
        case Topic::mutation: tellMutation(teller); break;
        case Topic::leaked_fake: tellLeak(teller); break;
        case Topic::lowering: tellLowering(teller); break;
        default: tellFailure(teller);
    }
    if (onnxRecovered(teller.recording, teller.lead)) {
        teller.told.notes.emplace_back("torch.onnx.export went on with a strict export, which captured the model.");
    } else if (isOnnxAttempt(teller.path) && teller.finding.problems.size() > 1) {
        teller.told.notes.emplace_back("torch.onnx.export then tried another way, which failed too.");
    }
}

}  // namespace unspool
