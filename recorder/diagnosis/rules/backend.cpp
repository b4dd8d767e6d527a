// The backend raised, or the code that it made did.

#include <algorithm>

#include "recorder/diagnosis/backend_findings.h"
#include "recorder/diagnosis/causes.h"
#include "recorder/diagnosis/facts/backend_signs.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/graph_writes.h"
#include "recorder/replay/stages.h"

namespace unspool {
namespace {

class BackendTeller {
public:
    BackendTeller(FindingTeller& teller, BackendFailure failure)
        : teller_(teller),
          recording_(teller.recording),
          told_(teller.told),
          failure_(std::move(failure)),
          entry_(failure_.entry),
          suspects_(suspectsToShow(recording_, failure_)),
          sign_(signIn(entry_.exception, entry_.message)),
          words_(sentence(ownWordsOf(entry_.exception, entry_.message))) {
        if (sign_ != nullptr && sign_->topic != teller.finding.topic) sign_ = nullptr;
    }

    void tell() {
        if (sign_ != nullptr && !sign_->meaning.empty()) told_.notes.emplace_back(sign_->meaning);
        switch (teller_.finding.topic) {
            case Topic::compiler: tellCompiler(); break;
            case Topic::saved_inplace: tellSavedInplace(); break;
            case Topic::no_derivative: tellNoDerivative(); break;
            case Topic::autograd_rule: tellAutogradRule(); break;
            case Topic::wrong_fake: tellWrongFake(); break;
            case Topic::kernel_error: tellKernelError(); break;
            case Topic::own_backend: tellOwnBackend(); break;
            case Topic::backend_limit: tellLimit(); break;
            default: tellFault();
        }
        if (teller_.finding.kind == ProblemKind::error) return;
        told_.notes.push_back(formatted("{}, and {} runs uncompiled.",
                                        teller_.settings.isOn("suppress_errors") ? "The setting suppress_errors hid it"
                                                                                 : "PyTorch went on without a word",
                                        compiled()));
    }

private:
    std::string compiled() const {
        return given(failure_.compile) ? nameOfCompiled(recording_, failure_.compile) : teller_.entry();
    }
    std::string graph() const { return (entry_.backward ? "the backward of " : "") + compiled(); }
    std::string stage() const {
        return entry_.stage == "aot" ? "AOTAutograd" : entry_.stage == "inductor" ? "Inductor" : "The backend";
    }
    /// "relu", or "sin, cos or exp". Empty if it is not known.
    std::string operation() const {
        std::vector<std::string> names;
        for (const auto& each : suspects_.empty() ? suspects_ : failure_.suspects) addOnce(names, shortNameOf(each));
        if (names.size() > 3) return {};
        std::string joined;
        for (const auto& each : names) joined += (joined.empty() ? "" : &each == &names.back() ? " or " : ", ") + each;
        return joined;
    }
    /// " at relu"
    std::string atOperation() const { return operation().empty() ? "" : ", at " + operation(); }

    void citeNode(const Node& node, const std::string& remark) {
        const auto path = wholePath(recording_, node.step);
        const auto* origin = originIn(path);
        if (origin == nullptr) return;
        if (const auto* own = usersIn(path); own != nullptr && own != origin) teller_.citeAll({own->at}, "your call");
        in_library_ |= origin->owner == Owner::library;
        teller_.cite(origin->at, remark + (origin->owner == Owner::library ? ", in " + packageOf(origin->at.path) : ""),
                     given(origin->step) ? origin->step : node.step);
    }
    void citeSuspects(const std::string& remark) {
        for (const auto& each : suspects_)
            citeNode(each, suspects_.size() == 1 ? remark : "may be the line: " + shortNameOf(each));
    }
    void citeCall() { teller_.citeCall(teller_.lead.context == "backward" ? "runs the backward" : "your call"); }
    void citeOrAdmit(const std::string& remark) {
        citeSuspects(remark);
        if (suspects_.empty() && given(entry_.traced)) {
            told_.notes.push_back(failure_.suspects.empty()
                                      ? "The message does not say which operation it was."
                                      : formatted("The message narrows it only to {}.",
                                                  counted(std::ssize(failure_.suspects), "operation")));
        }
        if (suspects_.empty() && given(teller_.lead.step))
            teller_.citeOrigin("ends the graph that the backend was given");
        citeCall();
    }
    void advise(std::string title) { teller_.suggest(manual(std::move(title))); }
    /// False if the message has no advice of its own.
    bool adviseBySign() {
        if (sign_ == nullptr || sign_->advice.empty()) return false;
        const std::string title(sign_->advice);
        teller_.suggest(sign_->changes.empty()
                            ? manual(title)
                            : unsafe(SuggestionKind::rewrite, "own_memory", title, std::string(sign_->changes)));
        return true;
    }
    void suggestWayAround() {
        if (suspects_.size() == 1) {
            advise(formatted("To get past it, {} torch.compiler.disable{}.",
                             in_library_ ? "wrap the function of that line in" : "move that line into a function under",
                             compileOf(recording_, failure_.compile).fullgraph ? ", without fullgraph=True" : ""));
        }
        teller_.suggest(withBackend(teller_, entry_.stage == "inductor" ? "aot_eager" : "eager", "which is slower"));
    }
    void suggestDetaching(const std::string& title) {
        teller_.suggest(unsafe(SuggestionKind::rewrite, "detach", title, "No gradient then flows through it."));
    }

    void tellCompiler() {
        told_.headline = formatted("{} cannot build the kernels of {} on this machine: {}", stage(), graph(), words_);
        told_.notes.emplace_back("The trouble is in the installation, and not in the program.");
        citeCall();
        if (told_.evidence.empty()) teller_.citeOrigin("ends the graph that the backend was given");
        if (!adviseBySign()) advise("Mend the compiler, or name a newer one in the variable CXX, or CC for Triton.");
        teller_.suggest(withBackend(teller_, "aot_eager", "which needs no compiler and is slower"));
    }

    void tellSavedInplace() {
        if (!given(entry_.traced)) {
            told_.headline =
                "A tensor that the compiled backward needs was changed in place after the compiled call: " + words_;
            citeCall();
            told_.notes.emplace_back(
                "A compiled graph may keep its inputs and its results for the backward, also where uncompiled code "
                "keeps others. The line that changed it ran uncompiled, and was not recorded.");
            advise("Change a clone() of the result or the input, or change it only after backward().");
            return;
        }
        const auto name = operation().empty() ? "an operation" : operation();
        told_.headline = formatted(
            "AOTAutograd cannot trace the backward of {}: a tensor that the gradient of {} needs is then changed in "
            "place.",
            compiled(), name);
        const auto traced = finishedGraph(recording_, entry_.traced);
        citeOrAdmit("needs the tensor for its gradient");
        for (const auto& each : suspects_.size() == 1 ? failure_.suspects : std::vector<Node>()) {
            const auto* write = firstWriteAfter(traced, each);
            if (write == nullptr) continue;
            citeNode(*write, "changes it in place");
            break;
        }
        std::stable_partition(told_.evidence.begin(), told_.evidence.end(),
                              [](const Evidence& each) { return each.remark != "your call"; });
        told_.notes.push_back(ahead + std::string(" Its words: ") + words_);
        advise("Make the change in a clone() of the tensor.");
        suggestDetaching(formatted("If nothing needs the gradient of {0}, give {0} a detach() of its input.", name));
    }

    void tellNoDerivative() {
        told_.headline = formatted("AOTAutograd cannot trace the backward of {}, since {} has no derivative: {}",
                                   compiled(), operation().empty() ? "an operation" : operation(), words_);
        citeOrAdmit("has no derivative");
        told_.notes.emplace_back(ahead);
        suggestDetaching(
            "If nothing needs that gradient, detach() the operation's inputs, or make the call under torch.no_grad().");
        if (says(entry_.message, Sign::needs_backward)) advise("Give the operator a backward with register_autograd.");
    }

    void tellAutogradRule() {
        told_.headline = formatted("{} breaks a rule of autograd{}, which AOTAutograd met as it traced {}: {}",
                                   compiled(), atOperation(), entry_.backward ? "the backward" : "the graph", words_);
        citeOrAdmit("breaks the rule");
        adviseBySign();
        advise(try_uncompiled);
    }

    void tellWrongFake() {
        const auto name = stemOf(failure_.kernel);
        told_.headline = formatted(
            "The custom operator {} returned another size, stride or dtype than its fake kernel promised, and "
            "Inductor's code for {} relies on that promise: {}",
            name, graph(), words_);
        citeSuspects("calls the operator");
        const auto own = name.substr(name.find('.') + 1);
        const auto registers = [&](const Code& each) {
            const auto names_it = [&](const SyntaxNode* node) { return containsName(node->text, own); };
            return isOneOf(each->lastName(), {"register_fake", "impl_abstract"}) &&
                   std::ranges::any_of(each->all(), names_it);
        };
        teller_.citeEach(usersCalls(recording_, teller_.usersFile(), registers, 1), "registers the fake kernel");
        citeCall();
        told_.notes.emplace_back("Each pair in the message has the real value first, and the promised one second.");
        told_.notes.emplace_back("torch.library.opcheck compares the two.");
        advise("Make the fake kernel return the sizes, strides and dtype of the real result.");
        advise("Make the real result fit it, as with contiguous().");
    }

    void tellKernelError() {
        told_.headline = formatted("Inductor's code for {} raises as it runs{}: {}", graph(), atOperation(), words_);
        citeOrAdmit("raises it");
        if (says(entry_.message, Sign::late_gpu_error))
            told_.notes.emplace_back(
                "A GPU reports an error late, so an earlier kernel may have caused it, unless CUDA_LAUNCH_BLOCKING=1 "
                "was set.");
        advise(says(entry_.message, Sign::out_of_bounds) ? "Keep each index within the size that the message gives."
                                                         : "Look at the values that reach the operation.");
        advise(try_uncompiled);
    }

    void tellOwnBackend() {
        const auto raiser = *raiserOf(recording_, teller_.finding, failure_);
        const auto whose = raiser.owner == Owner::user ? std::string("your own code") : packageOf(raiser.at.path);
        told_.headline = entry_.stage.empty() ? formatted("The backend \"{}\" failed on {}, in {}: {}",
                                                          teller_.settings.value("backend"), graph(), whose, words_)
                                              : formatted("{} ran {} as it compiled {}{}, and that raised {}", stage(),
                                                          raiser.function, graph(), atOperation(), words_);
        teller_.cite(raiser.at, raiser.owner == Owner::user ? "raises it" : "raises it, in " + whose);
        citeSuspects("the operation that was being compiled");
        citeCall();
        const auto number = recording_.find<GraphRow>(entry_.traced).value_or(GraphRow{}).number;
        told_.notes.push_back(
            formatted("`unspool export --graph {}` writes the graph that the backend was given.", number));
        advise(raiser.owner == Owner::user ? "Mend that line." : formatted("Report it to {}.", whose));
        teller_.suggest(withBackend(teller_, "eager", "which runs that graph as it is"));
    }

    void tellLimit() {
        told_.headline = given(entry_.traced) && !entry_.running
                             ? formatted("{} cannot compile {}{}, which is a known limit: {}", stage(), graph(),
                                         atOperation(), words_)
                             : "The program meets a known limit of compiled code: " + words_;
        citeOrAdmit("meets the limit");
        if (told_.evidence.empty()) teller_.citeOrigin("raises it");
        if (!adviseBySign()) suggestWayAround();
    }

    void tellFault() {
        const auto* what = entry_.running              ? "{}'s code for {} fails as it runs{}: {}"
                           : !entry_.statement.empty() ? "{} wrote a kernel for {} that does not compile{}: {}"
                                                       : "{} failed to compile {}{}: {}";
        told_.headline = fmt::format(fmt::runtime(what), stage(), graph(), atOperation(), words_);
        citeOrAdmit("the backend fails here");
        if (!entry_.statement.empty()) {
            told_.notes.push_back(formatted("The compiler refused `{}`{}.", cut(entry_.statement, 160, "…"),
                                            failure_.kernel.empty() ? "" : ", in " + failure_.kernel));
        } else if (!failure_.wrapper_line.empty()) {
            told_.notes.push_back(formatted("The generated line is `{}`.", cut(failure_.wrapper_line, 160, "…")));
        } else if (const auto raised = callerPath(recording_, entry_.raised_at); !entry_.running && !raised.empty()) {
            told_.notes.push_back(
                formatted("It was raised in {} ({}).", raised.front().function, raised.front().at.brief()));
        }
        told_.notes.emplace_back("If the program runs uncompiled, this is a fault in PyTorch.");
        suggestWayAround();
        teller_.suggest(asStopgap(manual("To report it, `unspool repro` writes a small script.")));
    }

    static constexpr const char* ahead =
        "AOTAutograd traces the gradient of every result ahead of time, also of one that the program never uses, so "
        "uncompiled code may run well.";

    FindingTeller& teller_;
    const Recording& recording_;
    Explanation& told_;
    const BackendFailure failure_;
    const FailureEntry& entry_;
    const std::vector<Node> suspects_;
    const BackendSign* sign_;
    const std::string words_;
    bool in_library_ = false;
};

}  // namespace

void tellBackend(FindingTeller& teller) {
    auto failure = failureOf(teller.recording, teller.finding);
    if (!failure && teller.finding.topic == Topic::autograd_rule) return tellException(teller);
    if (!failure && teller.finding.topic == Topic::backend) {
        describeFailure(teller);
        return teller.suggest(manual(std::string(adviceFor(teller.finding.cause, teller.recording.facts()))));
    }
    if (!failure) failure = BackendFailure{{.exception = teller.lead.exception, .message = teller.lead.message.text}};
    BackendTeller(teller, *std::move(failure)).tell();
}

std::optional<Topic> matchBackend(const Recording& /*recording*/, const Obstacle& obstacle) {
    if (obstacle.cause != Cause::backend_error) return std::nullopt;
    // The backend meets what the tracer let through, and PyTorch turns that into a break.
    if (obstacle.row.kind == ProblemKind::error || !obstacle.says(Sign::break_by_backend)) return Topic::backend;
    return obstacle.says(Sign::reads_scalar)      ? Topic::scalar
           : obstacle.says(Sign::selects_nonzero) ? Topic::data_sized
                                                  : Topic::backend;
}

}  // namespace unspool
