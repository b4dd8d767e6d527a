#include "recorder/html/report.h"

#include "app/cli/read.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/export/output.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool::cli {

int report(const ReadOptions& options) {
    const auto output = options.output.empty() ? "report.html" : options.output;
    requireReplaceable(output, replaceAnyIf(options.force));
    const auto made = html::reportOn(logs::Input(options.file, options.source).path());
    writeWhole(output, stamped(made.text, Remark::markup), replaceAnyIf(options.force));
    if (std::error_code ignored; !std::filesystem::is_regular_file(output, ignored) || output == "/dev/stdout")
        return 0;
    print(formatted("Wrote {} ({} kB). It shows {} of source from {}, which it lists at its end.\n", oneLine(output),
                    made.text.size() / 1000, counted(made.source_lines, "line"), counted(made.source_files, "file")));
    return 0;
}

}  // namespace unspool::cli
