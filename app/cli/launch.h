// Runs a program with an engine attached, outlives it, and seals what it wrote.
#pragma once

#include "app/cli/child.h"
#include "app/cli/command_line.h"
#include "recorder/format/rows.h"

namespace unspool::cli {

struct Launch {
    std::string command;               // ours, for messages
    std::vector<std::string> program;  // a script, `-m` and a module, or `--` and a command; then its arguments
    std::string output, engine;
    /// For a forecast: how to trace, as the JSON that unspool/_tracer/takeover.py reads. The program's standard
    /// output then goes to standard error.
    std::string forecast;
    bool profile = false;
    /// For `verify`: its options, as the JSON that unspool/_boot/sitecustomize.py reads.
    std::string verify = {};
    bool takes_stdout = false;  // so that the program's standard output goes to standard error
    bool keep_data = false;
    bool against_eager = false;
};

struct Launched {
    Ending ending;
    bool to_folder = false;
    std::vector<std::filesystem::path> files;  // may be none, if nothing was traced
    std::string failure;                       // why the files could not be gathered
};

/// What starts a program that was given to our command `ours`. Throws if there is none.
std::vector<std::string> commandFor(const std::string& ours, std::vector<std::string> program,
                                    const std::filesystem::path& python);

/// Throws only before the program has started. It leaves this process's environment and signals as they were.
Launched launch(const Launch& wanted, const Installation& installation);

}  // namespace unspool::cli
