// `verify` found that an exported model does not compute what its original does.
#include <algorithm>

#include "recorder/diagnosis/export_words.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/verify_findings.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"

namespace unspool {
namespace {

std::string differenceText(const Comparison& found) {
    const auto subject = found.subject == "result" ? "the result" : found.subject;
    switch (found.mismatch) {
        case Mismatch::elements:
            return found.role == Role::write ? "leaves wrong values in " + subject
                                             : formatted("gets {} wrong", subject);
        case Mismatch::shape:
        case Mismatch::dtype:
        case Mismatch::device:
            return formatted("gives {} the {} {} in place of {}", subject, word(found.mismatch), found.compiled,
                             found.eager);
        default: return formatted("has {} in place of {} for {}", found.compiled, found.eager, subject);
    }
}

std::string symptomText(const Comparison& found, Symptom symptom) {
    switch (symptom) {
        case Symptom::refuses: return "refuses its inputs";
        case Symptom::raises: return "raises " + found.compiled;
        case Symptom::crashes: return "crashes with " + found.compiled;
        case Symptom::not_loaded: return "cannot be loaded by onnxruntime";
        default: return differenceText(found);
    }
}

std::string exportStageSentence(const Comparison& found, ExportForm form) {
    if (found.stage == "decomposition") return "The fault begins in its decomposition: the traced graph is right.";
    if (found.stage == "onnx") return "The fault begins in the translation to ONNX: the exported program is right.";
    if (found.stage == "inductor") return "The fault begins in AOTInductor: the exported program is right.";
    return form == ExportForm::program ? "" : "The fault begins in the export.";
}

class WrongExport {
public:
    WrongExport(FindingTeller& teller, const Comparison& found, const ExportComparison& fault)
        : teller_(teller), recording_(teller.recording), found_(found), fault_(fault) {
        for (const auto& model : checkedExportsOf(recording_)) {
            const auto first = std::ranges::find(model.trials, found.number, &ExportTrial::comparison);
            if (first != model.trials.end()) shown_.emplace_back(&model, &*first);
        }
    }

    void tell() {
        auto& told = teller_.told;
        told.headline = joinedSentences({formatted("{} {}{}.", nameOfExport(fault_.form, found_.function),
                                                   symptomText(found_, fault_.symptom), occasion()),
                                         exportStageSentence(found_, fault_.form)});
        tellCause();
        citeCalls();
        if (auto elements = elementsSentence(found_); !elements.empty()) told.notes.push_back(std::move(elements));
        for (std::size_t index = 1; index < shown_.size(); ++index)
            addOnce(told.notes, nameOfExport(shown_[index].first->form, found_.function) + " has this fault too.");
    }

private:
    /// " at length 1, 2 and 8"
    std::string occasion() const {
        if (shown_.empty() || fault_.symptom == Symptom::not_loaded) return {};
        const auto& [model, first] = shown_.front();
        if (first->variation == Variation::example) return ", even for the example";
        if (first->variation == Variation::second_call) return " when it is called again";
        if (first->variation == Variation::values) return " for other values than the example's";
        const auto sizes = sizesText(*model, [&](const auto& each) { return each.comparison == found_.number; });
        return sizes.empty() || fault_.cause == ExportCause::layout ? " in the program's own call" : " at " + sizes;
    }

    /// Says whether there was a line to cite.
    bool citePlace(const std::string& remark) {
        const auto node = stepOfWrongNode(recording_, found_);
        const auto path = given(node) ? tracedPath(recording_, node) : callerPath(recording_, fault_.place);
        const auto* origin = originIn(path);
        if (origin == nullptr) return false;
        if (const auto* own = usersIn(path); own != nullptr && own != origin)
            teller_.cite(own->at, "leads there", own->step);
        is_users_ = origin->owner == Owner::user;
        teller_.cite(origin->at, remark + (is_users_ ? "" : ", in " + packageOf(origin->at.path)),
                     given(node) ? origin->step : teller_.finding.step);
        return true;
    }

    void citeCalls() {
        const auto cite = [&](CallerId caller, const char* remark) {
            const auto path = callerPath(recording_, caller);
            const auto* call = usersIn(path) != nullptr ? usersIn(path) : originIn(path);
            if (call != nullptr) teller_.citeAll({call->at}, remark);
        };
        const auto is_own = [&](const ExportTrial& each) {
            return each.comparison == found_.number && each.variation == Variation::own_call;
        };
        const auto cite_own = [&](const auto& shown) {
            const auto own = std::ranges::find_if(shown.first->trials, is_own);
            if (own != shown.first->trials.end()) cite(own->caller, "gets the wrong result");
            return own != shown.first->trials.end();
        };
        if (std::ranges::none_of(shown_, cite_own) || fault_.cause != ExportCause::layout)
            cite(fault_.made, "makes it");
    }

    void note(std::string text) { teller_.told.notes.push_back(std::move(text)); }
    void advise(std::string title) { teller_.suggest(manual(std::move(title))); }

    std::string consequence() const {
        return fault_.symptom == Symptom::refuses ? "Those sizes were declared, and the original takes them."
                                                  : "Nothing checks that as it runs.";
    }

    void tellCause() {
        const auto& detail = fault_.detail;
        switch (fault_.cause) {
            case ExportCause::branch:
                citePlace("export kept only the way that the example takes");
                note(detail.empty() ? "For these inputs the original goes the other way there."
                                    : formatted("The graph holds only where {}. {}", detail, consequence()));
                advise("To serve every size, take the same path for all of them, or choose with torch.cond.");
                return advise("If those sizes never come, leave them out of dynamic_shapes, and never pass them.");
            case ExportCause::export_branch:
                citePlace("goes another way while it is being exported");
                return advise("Make both ways give the same result.");
            case ExportCause::guard:
                citePlace("needs it");
                note(formatted("The graph holds only where {}. {}", detail, consequence()));
                return advise("Export for only the sizes that satisfy that, and never pass others.");
            case ExportCause::state:
                citePlace("changes " + detail);
                note(formatted("Each call of the original changes {}, and the export does not keep that.", detail));
                if (found_.stage == "export")
                    return advise(formatted("Keep {} in a buffer, and write to it in place.", detail));
                return advise(formatted("Pass {} in as an input, and return its new value.", detail));
            case ExportCause::same_tensor:
                note(formatted("The example has one tensor as both {}, so the graph reads only one of them.", detail));
                return advise("Export with a tensor of its own for each input.");
            case ExportCause::layout:
                note(formatted(
                    "The strides of {} are {}. It reads each input as if it lay in memory as the example did, "
                    "and checks nothing. With those strides the result is right.",
                    detail, fault_.message));
                return advise(
                    formatted("Lay {} out as the example is at the call, which for most means .contiguous().", detail));
            default: return tellOperation();
        }
    }

    void tellOperation() {
        const bool differs = fault_.symptom == Symptom::differs;
        const bool is_placed = fault_.cause == ExportCause::operation &&
                               citePlace(fault_.detail + (differs ? " is the first to differ"
                                                          : fault_.symptom == Symptom::not_loaded ? " makes the node"
                                                                                                  : " fails"));
        if (!fault_.message.empty()) note("onnxruntime says: " + sentence(fault_.message));
        if (!is_placed && found_.stage == "export" && found_.compiled == "NameError" && tellKeywordGuards(teller_))
            return;
        if (!is_placed) note("It could not be narrowed to a line.");
        if (is_placed && is_users_) advise("Write the line with other operations.");
        if (found_.stage == "decomposition" && fault_.form != ExportForm::onnx)
            advise("Leave the operator out of the decomposition table.");
        if (found_.stage == "onnx" || (found_.stage == "decomposition" && fault_.form == ExportForm::onnx))
            advise("Give torch.onnx.export a translation of the operator, in custom_translation_table.");
        if (found_.stage == "inductor") advise("Run the exported program itself, in place of the package.");
        if (found_.stage == "export")
            advise("If the line uses a Python value that changes between calls, pass that in as a tensor.");
    }

    FindingTeller& teller_;
    const Recording& recording_;
    const Comparison& found_;
    const ExportComparison& fault_;
    std::vector<std::pair<const CheckedExport*, const ExportTrial*>>
        shown_;  // each model that has it, and its first trial
    bool is_users_ = false;
};

}  // namespace

void tellWrongExport(FindingTeller& teller, const Comparison& found, const ExportComparison& fault) {
    WrongExport(teller, found, fault).tell();
}

}  // namespace unspool
