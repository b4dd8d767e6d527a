// Stores each function once.
#pragma once

#include <unordered_map>
#include <vector>

#include "engine/capture/row_writer.h"
#include "engine/capture/source_files.h"
#include "engine/python/object.h"
#include "recorder/format/flat_map.h"

namespace unspool::capture {

struct Code {
    CodeRow row;
    SourceFile* file = nullptr;
    std::string path;
    bool user = false;
    bool in_torch = false;
    bool generator = false;

    struct Instruction {
        int line = 0;
        std::string_view opname;
    };
    /// Empty until the function is traced.
    std::vector<Instruction> instructions;
    InstructionId first_instruction{};

    Line start() const { return {row.file, row.line}; }
};

class Codes {
public:
    explicit Codes(RowWriter& writer) : writer_(writer), files_(writer) {}

    SourceFiles& files() { return files_; }

    /// For a code object. It is not kept alive: compiled graphs hang off it.
    /// Its function's `qualname` stands in on Python 3.10, where code has none.
    Code& of(python::Handle code, python::Handle qualname = {});
    /// For any callable: its code if it has some, else an entry with only a name.
    Code& ofCallable(python::Handle callable);
    Code& named(const std::string& qualname);

    /// Stores the file's text, once. `globals` may name a loader that has it.
    void keepSource(const Code& code, python::Handle globals = {});
    /// A line of a file that may have no traced function.
    Line line(python::Handle path, int number);

    const FileOutline& outline(const Code& code) { return files_.outline(*code.file); }

private:
    struct Known {
        python::WeakIdentity witness;
        Code* code = nullptr;
    };

    RowWriter& writer_;
    SourceFiles files_;
    std::deque<Code> codes_;
    FlatMap<PyObject*, Known> by_address_;
    FlatMap<PyObject*, std::pair<python::Object, Code*>> builtins_;
    std::unordered_map<std::string, Code*> by_name_;
};

}  // namespace unspool::capture
