// The commands that read recordings. Each gives its exit status, or throws on bad input.
#pragma once

#include <string>
#include <vector>

#include "recorder/logs/input.h"

namespace unspool::cli {

struct ReadOptions {
    std::string file;
    std::string subject;  // a name, a step or a second file
    std::string source;   // the folder of a log's program
    bool json = false;
    bool all = false;
    bool force = false;
    std::vector<std::string> fail_on;
    std::string format, graph, stage, output;
    std::string baseline, write_baseline;
};

/// Writes to standard output. A reader that has gone away is no error.
void print(std::string_view text);

/// For a command that reads one recording. Of logs of several processes it takes the first, and says so.
logs::Input oneOf(const std::string& file, const ReadOptions& options);

int importLog(const ReadOptions& options);
int summary(const ReadOptions& options);
int explainFunction(const ReadOptions& options);
int show(const ReadOptions& options);
int sizes(const ReadOptions& options);
int cost(const ReadOptions& options);
int report(const ReadOptions& options);
int exportGraph(const ReadOptions& options);
int compare(const ReadOptions& options);

}  // namespace unspool::cli
