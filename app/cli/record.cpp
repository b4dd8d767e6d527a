#include "app/cli/record.h"

#include <unistd.h>
#include "app/cli/launch.h"
#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"
#include "recorder/replay/read_lock.h"
#include "recorder/report/progress.h"
#include "recorder/report/style.h"
#include "recorder/report/terminal.h"

namespace unspool::cli {
namespace {

std::string closingLines(const Launch& wanted, const Launched& ended) {
    const StyleInUse style(Style::of(STDERR_FILENO));
    const Progress progress("unspool: reading " + wanted.output);
    if (!ended.failure.empty()) throw Error(ended.failure);
    if (ended.files.empty()) return nothingRecordedText(wanted.program) + "\n";
    if (ended.files.size() == 1) {
        const Recording recording(ended.files.front());
        const ReadLock lock(recording);
        const bool never_attached = recording.facts().torch.empty() && recording.facts().complete;
        return never_attached ? nothingRecordedText(wanted.program) + "\n" : summaryText(recording, Detail::closing);
    }
    return summaryText(readJob(ended.files), wanted.output + (ended.to_folder ? "" : " and the files beside it"),
                       Detail::closing);
}

}  // namespace

int record(const RecordOptions& options, const Installation& installation) {
    Launch wanted{"record", options.program, options.output, lowered(options.engine), {}, options.profile};
    wanted.keep_data = options.keep_data;
    wanted.against_eager = options.against_eager;
    wanted.profile |= options.against_eager;
    if (wanted.engine != "dynamo" && wanted.engine != "native")
        throw Error(formatted("there is no engine '{}': use dynamo or native", options.engine));
    if (wanted.profile && wanted.engine != "dynamo") throw Error("--profile needs the dynamo engine");
    const auto ended = launch(wanted, installation);
    if (ended.ending.failed()) tellUser("the program " + ended.ending.described());
    try {
        std::fputs(("unspool: " + closingLines(wanted, ended)).c_str(), stderr);
    } catch (const std::exception& error) {
        tellUser(error.what());
    }
    return imitate(ended.ending);
}

}  // namespace unspool::cli
