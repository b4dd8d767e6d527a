#include "app/cli/verify_repro.h"

#include "app/cli/child.h"
#include "app/cli/read.h"
#include "recorder/export/output.h"
#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/format/text.h"
#include "recorder/replay/checked_exports.h"
#include "recorder/replay/comparisons.h"

namespace unspool::cli {
namespace {

/// What the script exits with when it sees a difference. Python itself exits with 1 after an exception.
constexpr int differs = 3;

std::string whyNoScript(const Comparison& comparison) {
    if (comparison.stage == "dynamo")
        return "this wrong result begins in Dynamo's tracing of your own code, so no graph shows it alone: "
               "report the function that `unspool summary` names";
    if (comparison.stage == "backend")
        return formatted("a script cannot name the backend {}: `unspool export` writes the graph that it was given",
                         comparison.backend);
    return comparison.narrowing == Narrowing::fewest
               ? "a script cannot hold the operations of this wrong result: they use a subgraph, a module, a custom "
                 "operator or a collective, or else a number from a tensor, which is stored only with --keep-data"
               : "this wrong result was not narrowed to any operations, so there is no script for it";
}

}  // namespace

int reproOfWrongResult(const Recording& recording, const Finding& finding, const ReproOptions& options,
                       const Installation& installation) {
    const auto* comparison = comparisonOf(recording, finding.lead());
    if (comparison == nullptr) throw Damaged("a wrong result has no comparison");
    if (exportComparisonOf(recording, *comparison) != nullptr)
        throw Error(
            "this wrong result is an export's, which your own program shows: `unspool export` writes its graph");
    if (comparison->script.empty()) throw Error(whyNoScript(*comparison));
    const auto data = keptDataOf(recording, *comparison);
    auto data_path =
        options.output.ends_with(".py") ? options.output.substr(0, options.output.size() - 3) : options.output;
    data_path += ".pt";
    const auto replace = replaceAnyIf(options.force);
    Draft draft(options.output, stamped(comparison->script, Remark::python), replace);
    if (!data.empty()) writeWhole(data_path, stamped(data, Remark::zip), replace);
    draft.publish();

    tellUser(formatted("running {}, whose code comes from the recording", options.output));
    const auto script = std::filesystem::absolute(options.output).string();
    const auto ending = SignalRelay().runToEnd({installation.python.string(), script}, Output::to_stderr);
    const auto wrote =
        oneLine(data.empty() ? "Wrote " + options.output
                             : formatted("Wrote {}, with your tensors in {}", options.output, data_path));
    if (ending.status == differs && ending.signal == 0) {
        print(formatted("{}. It shows the difference{}.\n", wrote, data.empty() ? ", on random inputs" : ""));
        return 0;
    }
    print(formatted("{}, but it {}.{}\n", wrote,
                    ending.failed() ? ending.described() : "does not show the difference here",
                    data.empty() ? " Its inputs are random: `unspool verify --keep-data` keeps the real ones." : ""));
    return 1;
}

}  // namespace unspool::cli
