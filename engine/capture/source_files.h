// Stores each file's text once, as it was when the code that ran was made from it.
#pragma once

#include <deque>

#include "engine/capture/row_writer.h"
#include "engine/python/object.h"
#include "recorder/format/statements.h"

namespace unspool::capture {

struct SourceFile {
    FileRow row;
    python::Object path;
    std::string text = {};  // kept only of the user's files, and of those that have changed
    bool stored = false;
    std::int64_t modified = 0;        // of a file that was written after this process began
    python::Object module_code = {};  // what `text` compiles to, once that has been needed
    std::optional<FileOutline> outline = {};
};

class SourceFiles {
public:
    explicit SourceFiles(RowWriter& writer);

    /// The text of one of the user's own files is stored at once, with its outline.
    SourceFile& of(python::Handle code);
    /// The newest that has this path.
    SourceFile& at(python::Handle path);
    /// `globals` may name a loader that has the text.
    void keepText(SourceFile& file, python::Handle globals = {});
    const FileOutline& outline(SourceFile& file);

    bool isUsers(const std::string& path) const;
    bool isInTorch(const std::string& path) const { return path.starts_with(torch_folder_); }

private:
    SourceFile& add(python::Handle path, bool changed);
    void store(SourceFile& file, std::string text);

    RowWriter& writer_;
    std::string torch_folder_, standard_library_;
    std::unordered_map<std::string, std::deque<SourceFile>> versions_;
};

/// The folder of an imported package, with a trailing slash.
std::string folderOf(const char* module);

/// The function that Dynamo made this resume function from. Null for any other.
python::Object resumedCode(python::Handle code);

/// The source at a path as it is now. `globals` are its module's, if they are at hand.
std::string textOfFile(python::Handle path, python::Handle globals);

}  // namespace unspool::capture
