// What every rule works with: the finding, whose line it is, and the explanation that is being made.
#pragma once

#include "recorder/diagnosis/call_path.h"
#include "recorder/diagnosis/explanation_builder.h"
#include "recorder/diagnosis/facts/compile_call.h"
#include "recorder/diagnosis/facts/settings.h"
#include "recorder/diagnosis/finding.h"

namespace unspool {

class FindingTeller : public ExplanationBuilder {
public:
    FindingTeller(const Recording& recording, const Finding& finding);

    /// By the rule for the finding's topic.
    Explanation tell();

    const Recording& recording;
    const Finding& finding;
    const ProblemRow& lead;
    const CallPath path;
    const Site* const origin;  // null if no frame is the user's or a library's
    const Code code;           // at the origin
    const Settings settings;
    const CompileCall call;  // of torch.compile, or of the export

    /// Where to look first for the user's lines that have a part in it.
    FileId usersFile() const { return usersIn(path) == nullptr ? finding.at.file : usersIn(path)->at.file; }
    bool isInLibrary() const { return origin != nullptr && origin->owner == Owner::library; }
    bool fails() const { return finding.kind == ProblemKind::error; }
    /// "LlamaMLP.forward (model.layers.3.mlp)"
    std::string subject() const;
    /// The function that the program called.
    std::string entry() const;
    /// "4.1 s of the 4.8 s spent compiling", or nothing if that is short.
    std::string share() const;

    /// Cites the line, and the user's call above it. Says whose it is, and which settings led there.
    void citeOrigin(const std::string& remark);
    /// Cites a step in the user's or a library's frame.
    void citeOriginOf(StepId step, const std::string& remark);
    /// These leave out the lines that are cited already.
    void citeAll(const std::vector<SourceLine>& lines, const std::string& remark);
    void citeEach(const std::vector<Code>& found, const std::string& remark);
    /// The line that called the compiled function.
    void citeCall(const std::string& remark);

    /// One that has no title is left out. Without a place, it gets the finding's, or for an option the call's.
    void suggest(Suggestion suggestion);
    /// For a change to the finding's own line, which is left out if the line is a library's.
    void suggestEdit(Suggestion suggestion);

    /// A value that the user's code chooses, and without which a library's line is not reached.
    struct Choice {
        std::string name;
        Code code;
    };
    std::vector<Choice> choices;  // filled by `citeOrigin`
};

/// "adds the guard, inside Conv2d.forward", if the path goes on from the origin into a layer of PyTorch's.
std::string remarkWithLayer(const CallPath& path, const std::string& remark);

}  // namespace unspool
