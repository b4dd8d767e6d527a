#include "recorder/logs/process.h"

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/places.h"
#include "recorder/format/setting_names.h"
#include "recorder/format/text.h"
#include "recorder/logs/graph_text.h"

namespace unspool::logs {
namespace {

bool isAtLeast(const std::string& version, int major, int minor) {
    return std::pair(lineNumberIn(version), lineNumberIn(between(version, ".", "."))) >= std::pair(major, minor);
}

}  // namespace

Process::Process(const std::filesystem::path& output, const std::vector<MetaRow>& facts, SourceFolder& sources)
    : rows_(output, facts), places_(rows_, sources) {}

Frame Process::functionOf(const Open& compile, const Json& metrics) {
    const auto frame = compile.label.substr(0, compile.label.rfind('/'));
    auto named = framesInJson(Json::array({{{"filename", textOf(metrics, "co_filename")},
                                            {"name", textOf(metrics, "co_name")},
                                            {"line", textOf(metrics, "co_firstlineno")}}}),
                              {})
                     .front();
    if (!named.function.empty()) return functions_[frame] = std::move(named);
    if (compile.function) return functions_[frame] = *compile.function;
    const auto known = functions_.find(frame);
    if (!compile.started && compile.reasons.empty()) return {{}, "the model"};
    return known != functions_.end() ? known->second : Frame{{}, "a function"};
}

Frames Process::callersOf(const Open& compile, const Frame& function) const {
    auto callers = compile.callers;
    const std::string name(originalName(function.function));
    if (compile.broke && !compile.has_all_callers) {
        const auto& stack = compile.broke->frames;
        const auto above = std::ssize(stack) - std::ssize(framesUnder(function, stack));
        if (above > 0) callers.assign(stack.begin(), stack.begin() + above);
    }
    // The rest of a function is called from the line where its graph ended.
    if (name != function.function &&
        (callers.empty() || callers.back().path != function.path || callers.back().line != function.line))
        callers.push_back({function.path, name, function.line});
    return callers;
}

std::string Process::settingsOf(const Json& config, const EndedCompile& compile, const std::string& backend) {
    std::string lines;
    for (const auto list : {settings_read, settings_noted}) {
        for (const auto names : split(list, ' ')) {
            const auto all = split(names, '|');
            const auto name = std::ranges::find_if(all, [&](std::string_view each) { return config.contains(each); });
            if (name != all.end())
                lines += formatted("{}={}\n", *name, oneLine(textOf(config, std::string(*name).c_str())));
        }
    }
    // The log leaves out sets of functions.
    if (!contains(lines, "reorderable_logging_functions")) lines += "reorderable_logging_functions=\n";
    if (!backend.empty()) lines += formatted("backend={}\n", oneLine(backend));
    const auto& code = places_.code(
        given(places_.code(compile.row.code).original) ? places_.code(compile.row.code).original : compile.row.code);
    const auto* source = places_.sourceOf(compile.trace.function.path);
    if (source != nullptr && trimmed(source->line(code.line)).starts_with("@torch.compile"))
        lines += formatted("compile_call={}:{}\n", raw(code.file), code.line);
    return lines;
}

void Process::storeGraph(Open& compile, EndedCompile& ended) {
    auto& backend = backends_.at(compile.label);
    backend.storeListings();
    if (!given(backend.traced)) return;
    GraphRow row{
        ended.graph = backend.traced, ended.trace.attempt, false, ++graphs_, {}, true, {}, compile.id, Stage::dynamo};
    rows_.append(row);
    storeNodes(rows_, places_, ended.trace, row.id, compile.graph, compile.inputs);
    row.finished = ended.trace.last;
    rows_.append(row);
    backend.addListing(Stage::dynamo, std::move(compile.graph));
}

void Process::end(Open& compile, const Json& metrics, bool at_end_of_log) {
    if (const auto text = textOf(metrics, "dynamo_config"); text != config_.first) config_ = {text, parsedJson(text)};
    const auto& config = config_.second;
    const auto function = functionOf(compile, metrics);
    const bool by_dynamo = compile.started || !compile.reasons.empty() || !function.path.empty();
    EndedCompile ended{{compile.id, places_.compiled(function), compile.label}};
    auto& row = ended.row;
    ended.trace = {rows_.next<AttemptId>(), row.code, function};
    row.engine = by_dynamo ? EngineKind::dynamo : EngineKind::export_;
    row.state = by_dynamo               ? CompileState::running
                : compile.graph.empty() ? CompileState::unknown
                                        : CompileState::compiled;
    row.caller = places_.callers(callersOf(compile, function));
    const auto start = numberOf(metrics, "start_time") * 1e6;
    const auto length =
        std::max(numberOf(metrics, "entire_frame_compile_time_s") * 1e6, numberOf(metrics, "duration_us"));
    row.began = start > 0 ? clock_.at(start) : compile.began;
    if (start > 0) row.ended = clock_.at(start + std::max(length, 0.0));
    backends_.at(compile.label).addTimes(metrics, row.ended);

    ended.finished = metrics.is_object();
    ended.has_guards = !compile.guards.empty() || memberOf(metrics, "guard_count").is_number();
    ended.errors_suppressed = memberOf(metrics, "config_suppress_errors") == true;
    ended.limit_is_error =
        memberOf(config, "fail_on_recompile_limit_hit") == true || memberOf(config, "fail_on_cache_limit_hit") == true;
    ended.logs_breaks = logs_breaks_;
    ended.logs_skips = isAtLeast(torch_, 2, 12);
    ended.broke = std::move(compile.broke);
    if (const auto& reasons = itemsOf(memberOf(metrics, "restart_reasons")); !logs_breaks_ && !reasons.empty())
        ended.broke = Stop{cut(textOf(reasons.back()), limits::message, limits::cut_mark)};
    if (!textOf(metrics, "fail_type").empty()) ended.failed = readFailure(metrics, compile.error);
    if (!ended.finished && !compile.started && !compile.reasons.empty() && !at_end_of_log)
        ended.failed = Stop{"cache_size_limit reached", "CacheLimitExceeded"};
    if (!by_dynamo && compile.partial_graph) {
        ended.failed = Stop{{}, unknown_exception};
        if (auto last = lastLineIn(*compile.partial_graph)) ended.failed->frames.push_back(*std::move(last));
    }
    cut_off_ |= compile.started && !ended.finished && at_end_of_log;

    const auto guards = compile.inputs.addGuards(compile.guards);
    // The rest of a function after a break is handed whatever the untraced code gave.
    for (const auto& [source, look] : compile.inputs.looks) {
        if (source.starts_with("___stack")) rows_.screen().noteData(look.value);
    }
    std::erase_if(compile.sizes, [&](const LoggedSize& each) { return each.attempt < compile.attempt; });
    ended.hazards = storeSizes(rows_, places_, ended.trace, row.id, compile.sizes, compile.inputs);
    storeGraph(compile, ended);
    rows_.append(row.id, BundleKind::guards, guards);
    std::tie(row.first_step, row.last_step) = std::pair(ended.trace.first, ended.trace.last);

    std::string backend;
    if (ended.failed && ended.failed->cause() == Cause::backend_error) {
        auto fault = backendFaultOf(*ended.failed);
        fault.entry.traced = ended.graph;
        fault.entry.raised_at = places_.callers(fault.raised);
        rows_.append(row.id, BundleKind::failures, std::vector{fault.entry});
        backend = fault.backend;
    }
    row.settings = rows_.text(settingsOf(config, ended, backend));
    if (by_dynamo) ended.recompile = recompiles_.explain(row, compile.reasons, compile.inputs);
    if (ended.recompile) {
        // A compile that the limit refused has no stack. If it goes on with a series, it is taken to be part of that.
        auto& [subject, caller] = last_recompiles_[row.code];
        if (!compile.started && subject == ended.recompile->guard) row.caller = caller;
        std::tie(subject, caller) = std::tie(ended.recompile->guard, row.caller);
    }
    if (ended.has_guards) recompiles_.compiled(row, ended.trace, std::move(compile.inputs));
    outcomes_.add(std::move(ended));
}

void Process::endLabelled(const std::string& label, const Json& metrics, bool at_end_of_log) {
    const auto found = std::ranges::find(open_, label, &Open::label);
    end(*found, metrics, at_end_of_log);
    open_.erase(found);
}

void Process::close(const std::vector<MetaRow>& facts) {
    while (!open_.empty()) endLabelled(open_.front().label, {}, true);
    for (auto& [label, backend] : backends_) backend.close();
    outcomes_.close();
    places_.close();
    rows_.append(MetaRow{"torch", cut(torch_, limits::value_text, "")});
    rows_.append(MetaRow{"python", cut(python_, limits::value_text, "")});
    if (cut_off_) rows_.append(MetaRow{"cut_off", "1"});
    for (const auto& each : facts) rows_.append(each);
    rows_.close();
}

}  // namespace unspool::logs
