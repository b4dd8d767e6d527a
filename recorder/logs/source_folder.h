// The files under --source. One is shown only if it matches the lines and the functions that the log names.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "recorder/diagnosis/facts/syntax.h"
#include "recorder/format/statements.h"
#include "recorder/logs/frames.h"

namespace unspool::logs {

class SourceText {
public:
    SourceText(std::filesystem::path file, std::string text);

    const std::filesystem::path file;
    const std::string text;  // in UTF-8, with LF
    const FileOutline outline;

    std::string_view line(int number) const;
    /// The definition that a frame of this file is in. Null if it has no such function there.
    const SourceStatement* definitionOf(const Frame& frame) const;
    std::string functionAt(int line) const;
    /// As a `CodeRow` has them.
    std::string parametersOf(const SourceStatement& definition) const;

    void compareWith(const Frame& frame);
    bool matches() const { return confirmed_ && !refuted_; }

private:
    std::vector<std::string_view> lines_;
    std::multimap<std::string, const SourceStatement*, std::less<>> definitions_;  // by their last name
    mutable std::unique_ptr<SyntaxTree> tree_;
    bool confirmed_ = false, refuted_ = false;
};

/// A log is read in one pass, so a file is used before all is known of it. If it then turns out not to match, the log
/// must be read again.
class SourceFolder {
public:
    /// An empty path has no files.
    explicit SourceFolder(const std::filesystem::path& folder);

    /// Null if there is no file for this path of the log's, or it was refused.
    SourceText* find(const std::string& path);
    bool hasRefused(const std::string& path) const;
    /// Says whether it has refused any.
    bool refuseMismatches();

private:
    struct Entry {
        std::unique_ptr<SourceText> text;
        bool refused = false;
    };

    std::filesystem::path folder_;
    std::map<std::string, Entry> entries_;
};

}  // namespace unspool::logs
