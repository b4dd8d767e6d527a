#include "recorder/logs/places.h"

#include "recorder/format/places.h"
#include "recorder/format/text.h"

namespace unspool::logs {
namespace {

bool couldBeIn(const Frame& function, const Frame& frame) {
    return frame.path == function.path && originalName(frame.function) == originalName(function.function);
}

}  // namespace

bool hasFrameOf(const Frame& function, const Frames& frames) {
    // PyTorch leaves its own wrappers out of some stacks.
    return isInPyTorch(function.path) ||
           std::ranges::any_of(frames, [&](const Frame& each) { return couldBeIn(function, each); });
}

// Methods of several classes may have one name. The nearest below the function's first line is the function's own.
std::span<const Frame> framesUnder(const Frame& function, const Frames& frames) {
    const auto distance = [&](const Frame& each) {
        if (!couldBeIn(function, each)) return INT32_MAX;
        return each.line >= function.line ? each.line - function.line : INT32_MAX / 2;
    };
    const auto nearest = std::ranges::min_element(frames, {}, distance);
    return {nearest != frames.end() && couldBeIn(function, *nearest) ? nearest : frames.begin(), frames.end()};
}

Places::File& Places::file(const std::string& path) {
    const auto [found, is_new] = files_.try_emplace(path);
    auto& made = found->second;
    if (!is_new || path.empty()) return made;
    made.id = rows_.next<FileId>();
    made.source = folder_.find(path);
    made.user = isUsersPath(path);
    by_name_.emplace(baseName(path), path);
    const bool is_here = made.source != nullptr && made.user;
    rows_.append(FileRow{made.id, is_here ? made.source->file.string() : path, made.user, folder_.hasRefused(path)});
    if (made.source == nullptr) return made;
    auto text = made.source->text;
    if (made.user) rows_.screen().noteCode(text);
    rows_.append(SourceRow{made.id, {std::move(text)}});
    OutlineRow outline{made.id, {}};
    for (const auto& each : made.source->outline.statements()) appendEntry(outline.statements.text, each);
    rows_.append(std::move(outline));
    return made;
}

void Places::see(const Frame& frame) {
    auto& its = file(frame.path);
    if (its.source != nullptr) its.source->compareWith(frame);
    if (frame.text.empty()) return;
    if (const auto [quote, is_new] = its.quotes.try_emplace(frame.line, frame.text); is_new)
        rows_.screen().noteCode(quote->second);
}

std::string Places::pathEnding(std::string_view ending) const {
    std::string found;
    for (auto [each, end] = by_name_.equal_range(baseName(ending)); each != end; ++each) {
        if (each->second.ends_with(ending) && !std::exchange(found, each->second).empty()) return {};
    }
    return found;
}

CodeId Places::add(CodeRow row) {
    row.id = rows_.next<CodeId>();
    rows_.append(codes_.emplace_back(std::move(row)));
    return codes_.back().id;
}

CodeId Places::function(const Frame& frame, int first_line) {
    auto& its = file(frame.path);
    const auto* definition = its.source == nullptr ? nullptr : its.source->definitionOf(frame);
    const std::string name(originalName(frame.function));
    if (definition != nullptr) first_line = definition->line;
    auto& id = its.functions[{name, first_line}];
    if (given(id)) return id;
    if (definition == nullptr) return id = add({{}, name, name, its.id, first_line, first_line});
    return id = add({{},
                     name,
                     definition->name,
                     its.id,
                     first_line,
                     definition->last_line,
                     its.source->parametersOf(*definition)});
}

CodeId Places::compiled(const Frame& function) {
    see(function);
    const std::string name(originalName(function.function));
    if (name == function.function) return this->function(function, function.line);
    auto& known = file(function.path).functions;
    if (const auto same = known.find({function.function, function.line}); same != known.end()) return same->second;
    const auto after = known.upper_bound({name, function.line});
    const bool was_compiled = after != known.begin() && std::prev(after)->first.first == name;
    auto row = code(this->function(function, was_compiled ? std::prev(after)->first.second : 0));
    row.original = row.id;
    row.name = function.function;
    row.line = function.line;
    return known[{function.function, function.line}] = add(std::move(row));
}

CodeId Places::named(const std::string& qualname, const std::string& path) {
    auto& its = file(path);
    auto& id = its.functions[{qualname, 0}];
    return given(id) ? id : id = add({{}, qualname.substr(qualname.rfind('.') + 1), qualname, its.id});
}

CallerId Places::callers(const Frames& frames) {
    CallerId outer{};
    for (const auto& each : frames) {
        see(each);
        if (each.path.empty() || contains(each.path, "/torch/_dynamo/")) continue;
        const auto& its = code(function(each, 0));
        auto& id = callers_[{outer, its.id, each.line}];
        if (!given(id))
            rows_.append(CallerRow{id = rows_.next<CallerId>(), outer, its.qualname, its.file, each.line, {}});
        outer = id;
    }
    return outer;
}

InstructionId Places::instruction(CodeId code, const Frame& frame) {
    const auto* source = sourceOf(frame.path);
    const bool has_columns = source != nullptr && frame.end_column > 0;
    const auto line = has_columns ? source->line(frame.line) : "";
    const auto indent = static_cast<int>(std::min(line.find_first_not_of(" \t"), line.size()));
    InstructionRow row{{}, code, 0, {}, frame.line_unknown ? line_unknown : "", frame.line};
    if (has_columns) std::tie(row.column, row.end_column) = std::pair(indent + frame.column, indent + frame.end_column);
    auto& id = instructions_[{code, frame.line_unknown ? -1 : frame.line, row.column, row.end_column}];
    if (!given(id)) {
        row.id = id = rows_.next<InstructionId>();
        rows_.append(row);
    }
    return id;
}

Placed Places::place(Trace& trace, std::span<const Frame> frames) {
    auto somewhere = trace.function;
    somewhere.line_unknown = true;
    if (frames.empty()) frames = {&somewhere, 1};
    if (std::exchange(latest_, trace.attempt) != trace.attempt) steps_.clear();

    Placed placed;
    bool has_users = false;
    std::vector<InstructionId> chain;
    std::vector<CodeId> codes;
    for (const auto& each : frames) {
        see(each);
        auto id = function(each, 0);
        const auto original = given(code(trace.code).original) ? code(trace.code).original : trace.code;
        if (chain.empty() && couldBeIn(trace.function, each) && (code(id).line == 0 || id == original)) {
            id = trace.code;
            // Without the file, a function is known to reach only as far as it was seen to.
            if (auto& row = codes_.at(static_cast<std::size_t>(raw(original)) - 1); row.last_line < each.line) {
                row.last_line = each.line;
                rows_.append(row);
            }
        }
        codes.push_back(id);
        chain.push_back(instruction(id, each));
        if (const bool is_users = file(each.path).user; is_users || !has_users) {
            placed = {{}, id, fileOf(each.path), each.line};
            has_users = is_users;
        }
    }
    auto& innermost = steps_[chain];
    RunRow run;
    for (std::size_t depth = 0; !given(innermost); ++depth) {
        const auto step = rows_.next<StepId>();
        const auto last = step + static_cast<std::int64_t>(chain.size() - depth - 1);
        run = {rows_.next<RunId>(), rows_.next<FrameId>(), run.id, run.first_step, static_cast<int>(depth), step, last,
               RunEnding::unknown};
        rows_.append(FrameRow{run.frame, trace.attempt, codes[depth]});
        rows_.append(run);
        rows_.append(StepRow{step, run.id, chain[depth]});
        if (!given(trace.first)) std::tie(trace.first, trace.run) = std::pair(step, run.id);
        if (step == last) innermost = trace.last = step;
    }
    placed.step = innermost;
    return placed;
}

void Places::close() {
    std::vector<QuoteEntry> quotes;
    for (const auto& [path, each] : files_) {
        if (each.source != nullptr) continue;
        for (const auto& [line, text] : each.quotes) quotes.push_back({each.id, line, text});
    }
    rows_.append(CompileId{1}, BundleKind::quotes, quotes);
}

}  // namespace unspool::logs
