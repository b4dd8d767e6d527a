#include "app/cli/verify.h"

#include <algorithm>
#include <csignal>

#include "app/cli/launch.h"
#include "app/cli/read.h"
#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/replay/comparisons.h"
#include "recorder/report/json.h"
#include "recorder/report/terminal.h"
#include "recorder/report/verify_text.h"

namespace unspool::cli {
namespace {

ComparedCalls totalOf(const std::vector<std::filesystem::path>& files) {
    ComparedCalls total;
    for (const auto& file : files) {
        const auto counts = comparedCalls(Recording(file)).value_or(ComparedCalls{});
        total.calls += counts.calls;
        total.agreed += counts.agreed;
        total.explained += counts.explained;
        total.wrong += counts.wrong;
        total.not_compared += counts.not_compared;
        total.unchecked_graphs += counts.unchecked_graphs;
    }
    return total;
}

void printSummary(const VerifyOptions& options, const Launched& ended, const ComparedCalls& total) {
    if (ended.files.size() == 1) {
        const Recording recording(ended.files.front());
        return print(options.json ? summaryJson(recording) : summaryText(recording, Detail::screen));
    }
    const auto job = readJob(ended.files);
    print(options.json ? summaryJson(job)
                       : describeCompared(total) + "\n" + summaryText(job, options.output, Detail::screen));
}

}  // namespace

int verify(const VerifyOptions& options, const Installation& installation) {
    Launch wanted{"verify", options.program, options.output, "dynamo"};
    wanted.verify = formatted(R"({{"calls":{},"time_limit":{},"keep_data":{}}})", options.calls, options.time_limit,
                              options.keep_data);
    wanted.takes_stdout = options.json;
    const auto ended = launch(wanted, installation);
    if (!ended.failure.empty()) throw Error(ended.failure);
    if (ended.files.empty()) throw Error("nothing was compiled, so nothing was compared");
    const auto total = totalOf(ended.files);
    printSummary(options, ended, total);
    if (ended.ending.failed())
        tellUser(formatted("the program {}, so what it would have done after that was not compared",
                           ended.ending.described()));
    if (ended.ending.signal == SIGINT) return imitate(ended.ending);
    if (total.wrong > 0) return 1;
    if (total.compared() == 0) tellUser("nothing could be compared");
    return total.compared() == 0 || ended.ending.failed() ? 2 : 0;
}

}  // namespace unspool::cli
