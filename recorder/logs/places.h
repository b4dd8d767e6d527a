// Stores the files, functions and stacks that a log names. recorder/format/places.h says how.
#pragma once

#include <span>

#include "recorder/logs/rows.h"
#include "recorder/logs/source_folder.h"

namespace unspool::logs {

/// The compile that places are in.
struct Trace {
    AttemptId attempt{};
    CodeId code{};
    Frame function;  // at its first line, or at the line where it resumes
    StepId first{}, last{};
    RunId run{};
};

struct Placed {
    StepId step{};
    CodeId code{};  // with the two below: of the innermost frame that is the user's, or else of the innermost
    FileId file{};
    int line = 0;
};

class Places {
public:
    Places(Rows& rows, SourceFolder& folder) : rows_(rows), folder_(folder) {}

    /// Keeps the line that a frame quotes, and compares the frame with its file.
    void see(const Frame& frame);
    FileId fileOf(const std::string& path) { return file(path).id; }
    /// Null without --source.
    const SourceText* sourceOf(const std::string& path) { return file(path).source; }
    /// The one path that has this ending, or else nothing. A guard's comment has only the ending.
    std::string pathEnding(std::string_view ending) const;

    /// Of the frame that a compile began with.
    CodeId compiled(const Frame& function);
    /// Of a function that is known only by its name.
    CodeId named(const std::string& qualname, const std::string& path);
    const CodeRow& code(CodeId id) const { return codes_.at(static_cast<std::size_t>(raw(id)) - 1); }

    CallerId callers(const Frames& frames);
    /// With no frames, it is somewhere in the compiled function.
    Placed place(Trace& trace, std::span<const Frame> frames);

    void close();

private:
    struct File {
        FileId id{};
        SourceText* source = nullptr;
        bool user = false;
        std::map<int, std::string> quotes;
        std::map<std::pair<std::string, int>, CodeId> functions;  // by name and first line, which is 0 if unknown
    };

    File& file(const std::string& path);
    CodeId function(const Frame& frame, int first_line);
    CodeId add(CodeRow row);
    InstructionId instruction(CodeId code, const Frame& frame);

    Rows& rows_;
    SourceFolder& folder_;
    std::unordered_map<std::string, File> files_;
    std::multimap<std::string, std::string, std::less<>> by_name_;
    std::deque<CodeRow> codes_;
    std::map<std::tuple<CodeId, int, int, int>, InstructionId> instructions_;
    std::map<std::tuple<CallerId, CodeId, int>, CallerId> callers_;
    AttemptId latest_{};
    std::map<std::vector<InstructionId>, StepId> steps_;  // of the latest attempt
};

bool hasFrameOf(const Frame& function, const Frames& frames);
/// The frames from the compiled function on, out of a stack that may begin with its callers. All if it has none of it.
std::span<const Frame> framesUnder(const Frame& function, const Frames& frames);

}  // namespace unspool::logs
