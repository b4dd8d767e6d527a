#include "app/cli/read.h"

#include <charconv>
#include <set>

#include "recorder/diagnosis/wording.h"
#include "recorder/export/export.h"
#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"
#include "recorder/replay/job.h"
#include "recorder/report/json.h"
#include "recorder/report/progress.h"
#include "recorder/report/sizes.h"
#include "recorder/report/terminal.h"

namespace unspool::cli {

void print(std::string_view text) {
    Progress::end();
    const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
    if (!written && errno != EPIPE) throw Error("cannot write the output: " + std::generic_category().message(errno));
}

logs::Input oneOf(const std::string& file, const ReadOptions& options) {
    logs::Input input(file, options.source);
    if (input.recordings().size() > 1) {
        const Recording first(input.first());
        Progress::end();
        tellUser(formatted("{} holds {} processes, and this is {}. `unspool import` makes a recording of each", file,
                           input.recordings().size(),
                           first.facts().rank.empty() ? "the first" : "rank " + first.facts().rank));
    }
    return input;
}

int importLog(const ReadOptions& options) {
    for (const auto& each :
         logs::importLogs(options.file, options.source, options.output.empty() ? "run.unspool" : options.output)) {
        const auto facts = Recording(each).facts();
        print(
            formatted("Wrote {}: {}, {}{}.\n", oneLine(each.string()), counted(facts.compiles, "compile"),
                      counted(facts.graphs, "graph"),
                      facts.strange_lines == 0 ? "" : ", " + counted(facts.strange_lines, "line") + " not understood"));
    }
    return 0;
}

int explainFunction(const ReadOptions& options) {
    const auto input = oneOf(options.file, options);
    const Recording recording(input.first());
    const auto answer = why(recording, options.subject);
    print(options.json ? whyJson(recording, answer) : whyText(recording, answer));
    return 0;
}

int show(const ReadOptions& options) {
    const auto input = oneOf(options.file, options);
    const Recording recording(input.first());
    const auto step = stepNamed(recording, options.subject);
    print(options.json ? showJson(recording, step) : showText(recording, step));
    return 0;
}

int sizes(const ReadOptions& options) {
    const auto input = oneOf(options.file, options);
    const Recording recording(input.first());
    print(options.json ? sizesJson(recording, options.subject) : sizesText(recording, options.subject));
    return 0;
}

int compare(const ReadOptions& options) {
    const auto first = oneOf(options.file, options);
    const auto second = oneOf(options.subject, options);
    const Recording before(first.first());
    const Recording after(second.first());
    const auto found = diff(before, after);
    print(options.json ? diffJson(before, after, found) : diffText(before, after, found));
    return found.empty() ? 0 : 1;
}

}  // namespace unspool::cli
