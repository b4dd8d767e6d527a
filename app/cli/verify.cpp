#include "app/cli/verify.h"

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "app/cli/launch.h"
#include "app/cli/read.h"
#include "app/cli/verify_witness.h"
#include "recorder/diagnosis/verify_findings.h"
#include "recorder/format/formatted.h"
#include "recorder/format/log.h"
#include "recorder/replay/comparisons.h"
#include "recorder/report/json.h"
#include "recorder/report/page.h"
#include "recorder/report/terminal.h"
#include "recorder/report/verify_text.h"

namespace unspool::cli {
namespace {

struct Verified {
    ComparedCalls total;
    /// Wrong results that came after their recording had stopped.
    std::vector<Comparison> unrecorded;
};

Verified gather(const std::vector<std::filesystem::path>& files, std::vector<Comparison> heard) {
    ComparedCalls total;
    for (const auto& file : files) {
        const Recording recording(file);
        const auto counts = comparedCalls(recording).value_or(ComparedCalls{});
        total.calls += counts.calls;
        total.agreed += counts.agreed;
        total.explained += counts.explained;
        total.partly_compared += counts.partly_compared;
        total.wrong += counts.wrong;
        total.not_compared += counts.not_compared;
        total.unchecked_graphs += counts.unchecked_graphs;
        total.exports += counts.exports;
        for (const auto& stored : comparisonsOf(recording))
            std::erase_if(heard, [&](const Comparison& each) { return isSameFault(each, stored); });
    }
    total.calls += std::ssize(heard);
    total.wrong += std::ssize(heard);
    return {total, std::move(heard)};
}

nlohmann::ordered_json unrecordedFinding(const Comparison& fault) {
    const auto told = explainUnrecorded(fault);
    nlohmann::ordered_json finding{
        {"id", formatted("unrecorded-{}", fault.number)},
        {"kind", "wrong"},
        {"cause", "wrong_result"},
        {"topic", "wrong_result"},
        {"function", fault.function},
        {"file", nullptr},
        {"line", nullptr},
        {"step", nullptr},
        {"expected", false},
        {"stage", nullptr},
        {"summary", told.headline},
        {"evidence", nlohmann::ordered_json::array()},
        {"notes", told.notes},
        {"advice", told.advice},
        {"suggestions", nlohmann::ordered_json::array()},
        {"parent", nullptr},
        {"link", nullptr},
        {"cost", {{"graphs", 0}, {"recompiles", 0}, {"seconds", 0}, {"uncompiled", nlohmann::ordered_json::array()}}}};
    if (!fault.stage.empty() && fault.stage != "program") finding["stage"] = fault.stage;
    for (const auto& each : told.evidence) {
        finding["evidence"].push_back(
            {{"file", each.at.path}, {"line", each.at.line}, {"code", ""}, {"remark", each.remark}, {"step", nullptr}});
    }
    if (!told.evidence.empty())
        finding.update({{"file", told.evidence[0].at.path}, {"line", told.evidence[0].at.line}});
    return finding;
}

void printVerifiedJson(const std::vector<std::filesystem::path>& files, const Verified& verified) {
    auto json = nlohmann::ordered_json::parse(files.size() == 1 ? summaryJson(Recording(files.front()))
                                                                : summaryJson(readJob(files)));
    const auto& total = verified.total;
    json["verified"] = {{"calls", total.calls},
                        {"agreed", total.agreed},
                        {"explained", total.explained},
                        {"partly_compared", total.partly_compared},
                        {"wrong", total.wrong},
                        {"not_compared", total.not_compared},
                        {"unchecked_graphs", total.unchecked_graphs},
                        {"exports", total.exports}};
    auto& findings = json["findings"];
    std::ptrdiff_t place = 0;
    for (const auto& each : verified.unrecorded) findings.insert(findings.begin() + place++, unrecordedFinding(each));
    print(json.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

void printUnrecorded(const std::vector<Comparison>& faults) {
    if (faults.empty()) return;
    Page page;
    page.heading(
        "The recording had stopped before these wrong results were found, so `unspool summary` lists only the others.");
    for (const auto& each : faults) {
        page.line("");
        page.explanation(explainUnrecorded(each), "wrong: ");
    }
    print(page.text + "\n");
}

void printVerifiedText(const std::vector<std::filesystem::path>& files, const Verified& verified,
                       const std::string& output) {
    printUnrecorded(verified.unrecorded);
    if (!verified.unrecorded.empty()) return print(describeCompared(verified.total) + "\n");
    if (files.size() == 1) return print(summaryText(Recording(files.front()), Detail::screen));
    print(describeCompared(verified.total) + "\n" + summaryText(readJob(files), output, Detail::screen));
}

}  // namespace

int verify(const VerifyOptions& options, const Installation& installation) {
    const Witness witness;
    Launch wanted{"verify", options.program, options.output, "dynamo"};
    wanted.verify = nlohmann::json{{"calls", options.calls},
                                   {"time_limit", options.time_limit},
                                   {"keep_data", options.keep_data},
                                   {"witness_path", witness.path()},
                                   {"witness_inode", witness.inode()}}
                        .dump();
    wanted.keep_data = options.keep_data;
    wanted.takes_stdout = options.json;
    const auto ended = launch(wanted, installation);
    const auto heard = witness.heard();
    Verified verified;
    try {
        if (!ended.failure.empty()) throw Error(ended.failure);
        if (ended.files.empty()) throw Error("nothing was compiled or exported, so nothing was compared");
        verified = gather(ended.files, heard);
    } catch (const Error& error) {
        if (heard.empty()) throw;
        printUnrecorded(heard);
        tellUser(error.what());
        return 1;
    }
    if (options.json) {
        printVerifiedJson(ended.files, verified);
    } else {
        printVerifiedText(ended.files, verified, options.output);
    }
    if (ended.ending.failed())
        tellUser(formatted("the program {}, so what it would have done after that was not compared",
                           ended.ending.described()));
    if (ended.ending.signal == SIGINT) return imitate(ended.ending);
    if (verified.total.wrong > 0 || !heard.empty()) return 1;
    if (verified.total.compared() == 0) tellUser("nothing could be compared");
    return verified.total.compared() == 0 || ended.ending.failed() ? 2 : 0;
}

}  // namespace unspool::cli
