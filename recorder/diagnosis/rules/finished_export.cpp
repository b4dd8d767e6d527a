// An export succeeded, but gave up a part of a size's range, or raised when it was called.

#include <algorithm>

#include "recorder/diagnosis/export_findings.h"
#include "recorder/diagnosis/rules/remedies.h"
#include "recorder/diagnosis/rules/rules.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

void citeExport(FindingTeller& teller, const std::string& remark) {
    const auto path = callerPath(teller.recording, compileOf(teller.recording, teller.lead.compile).caller);
    if (const auto* call = usersIn(path)) teller.citeAll({call->at}, remark);
}

/// Without the bounds that the size had anyway.
std::string wordsOfRest(const LostRange& lost) {
    auto range = lost.left;
    if (range.high == SizeRange(lost.size->origin.expression).high) range.high.reset();
    if (range.low <= 2) range.low.reset();
    return range.words();
}

}  // namespace

void tellLostRange(FindingTeller& teller) {
    const auto all = lostRangesOf(teller.recording, teller.lead.compile);
    const auto lost = std::ranges::find(all, teller.lead.step, &LostRange::step);
    if (lost == all.end()) return;
    const auto& size = *lost->size;
    teller.told.headline =
        formatted("{} was declared dynamic, and the export holds only where it is {}. It succeeded without a word.",
                  size.name, wordsOfRest(*lost));
    teller.citeOrigin(lost->by_branch ? "export kept only the way that the example takes"
                                      : remarkWithLayer(teller.path, "narrows it"));
    citeExport(teller, "declares it");
    teller.told.notes.emplace_back(
        "An exported program refuses the other sizes. An ONNX model or an AOTInductor package does not check, and can "
        "give "
        "wrong results for them. `unspool verify` tries them.");
    if (lost->by_branch)
        teller.suggestEdit(
            manual("To serve every size, take the same path for all of them, or choose with torch.cond."));
    teller.suggest(manual(formatted("If other sizes never come, declare it as {}.",
                                    lost->left.asDim(size.origin.name.empty() ? "size" : size.origin.name))));
}

bool tellKeywordGuards(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto compile = recording.find<CompileRow>(teller.lead.compile);
    if (!compile) return false;
    const auto parameters = split(recording.code(compile->code).parameters, ',');
    if (parameters.empty() || !parameters.back().starts_with("**")) return false;
    const auto rest = parameters.back().substr(2);
    std::vector<std::string> keywords;
    for (const auto& size : sizesOf(recording, compile->id).all) {
        const auto& source = size.origin.source;
        if (contains(source, formatted("['{}']['", rest)))
            addOnce(keywords, std::string(between(source, formatted("['{}']['", rest), "'")));
    }
    if (keywords.empty()) return false;
    const auto& forward = recording.code(compile->code);
    citeExport(teller, "declares a size of " + listed(keywords));
    teller.citeAll({recording.line(forward.file, forward.line)}, formatted("takes it through **{}", rest));
    teller.told.notes.push_back(
        formatted("PyTorch writes the program's checks of sizes wrongly for an input that forward takes through **{}, "
                  "so every call "
                  "fails.",
                  rest));
    teller.suggest(manual(formatted("Name {} among the parameters of forward.", listed(keywords))));
    teller.suggest(asStopgap(manual("Call program.module(check_guards=False), which leaves those checks out.")));
    return true;
}

void tellExportRaised(FindingTeller& teller) {
    const auto& recording = teller.recording;
    const auto& words = teller.lead.message.text;
    teller.told.headline = formatted("The {} raised when it was called: {}", exportRunningOn(recording, teller.path),
                                     sentence(cut(firstLine(words), limits::value_text, "…")));
    teller.cite(teller.finding.at, "calls it");
    if (!given(teller.lead.compile))
        return teller.suggest(manual("Call it with inputs like those that it was exported with."));
    if (words.starts_with("NameError") && tellKeywordGuards(teller)) return;
    citeExport(teller, "the last export");
    teller.suggest(manual("If the input has another size than the example, declare that size in dynamic_shapes."));
    teller.suggest(
        manual("To see whether the original takes such inputs, and where the two part, run `unspool verify`."));
}

}  // namespace unspool
