// Stores each function, file and source text once.
#pragma once

#include <unordered_map>
#include <vector>

#include "engine/capture/ledger.h"
#include "engine/python/object.h"

namespace unspool::capture {

struct Code {
    CodeRow row;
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
    explicit Codes(Ledger& ledger);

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

    /// The text that Python has for a file or notebook cell: decoded, with plain line feeds.
    static std::string sourceOf(python::Handle path, python::Handle globals = {});

private:
    struct File {
        FileId id{};
        python::Object path;
        bool user = false;
        bool has_source = false;
    };
    struct Known {
        python::Witness witness;
        Code* code = nullptr;
    };

    File& file(python::Handle path);
    void keepSource(File& file, python::Handle globals);
    bool isUsers(const std::string& path) const;

    Ledger& ledger_;
    std::string torch_folder_, standard_library_;
    std::deque<Code> codes_;
    std::unordered_map<PyObject*, Known> by_address_;
    std::unordered_map<std::string, Code*> by_name_;
    std::unordered_map<std::string, File> files_;
};

/// The folder of an imported package, with a trailing slash.
std::string folderOf(const char* module);

}  // namespace unspool::capture
