// A Triton kernel of the program's own does not compile, or a kernel's check of the program's data fails.

#include "recorder/diagnosis/backend_findings.h"
#include "recorder/diagnosis/facts/kernel_faults.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {

void tellOwnKernel(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto fault = kernelFaultOf(recording, teller.lead, failureOf(recording, teller.finding));
    if (!fault) return describeFailure(teller);
    const auto package = packageOf(fault->at.path);
    teller.told.headline = formatted(
        "Triton cannot compile {}: {}",
        package.empty() ? "your kernel " + fault->kernel : formatted("the kernel {} of {}", fault->kernel, package),
        sentence(fault->reason));
    teller.cite(fault->at, "Triton refuses this");
    if (!fault->call.path.empty()) teller.cite(fault->call, "leads there, in the kernel");
    for (const auto& each : suspectsToShow(recording, {.suspects = fault->launches}))
        teller.citeOriginOf(each.step, "launches it");
    teller.citeCall("your call");
    if (!given(fault->at.file) || recording.sourceAt(fault->at) != fault->statement)
        teller.told.notes.push_back(formatted("The statement is `{}`.", cut(fault->statement, 160, "…")));
    teller.told.notes.emplace_back("The kernel is compiled as it was written, so the trouble is not in PyTorch.");
    teller.suggest(manual(package.empty()
                              ? "Mend that line of the kernel."
                              : formatted("Use a version of {} that fits this Triton, or report it there.", package)));
}

void tellDeviceAssert(FindingTeller& teller) {
    const auto& recording = teller.recording;
    auto& told = teller.told;
    const auto failure = failureOf(recording, teller.finding);
    const auto [nodes, was_blocking] = assertSuspectsOf(recording, failure);
    const auto shown = suspectsToShow(recording, {.suspects = nodes});
    told.headline = formatted(
        "A kernel's check of the program's data failed on the GPU{}: a device-side assert. Most often an index is out "
        "of range.",
        failure ? ", as " + nameOfCompiled(recording, failure->compile) + " ran" : "");
    for (const auto& each : shown)
        teller.citeOriginOf(
            each.step, was_blocking && shown.size() == 1 ? "fails the check" : "may be the line: " + shortNameOf(each));
    teller.citeCall(failure ? "your call" : "the error is reported here");
    if (shown.empty() && !nodes.empty())
        told.notes.push_back(
            formatted("The compiled code has {} that check their data.", counted(std::ssize(nodes), "operation")));
    told.notes.emplace_back("The GPU prints the condition that failed to standard error, before Python's traceback.");
    if (!was_blocking) {
        told.notes.emplace_back(
            "It reports the error late, so any earlier kernel may have caused it, compiled or not.");
        teller.suggest(manual("To find the kernel, record again with CUDA_LAUNCH_BLOCKING=1."));
    }
    teller.suggest(manual(
        "Keep each index within its size: token ids under the vocabulary's, and labels under the number of classes."));
    teller.suggest(asStopgap(manual("To see the index itself, run that batch on the CPU.")));
}

}  // namespace unspool
