#include "recorder/replay/recording.h"

#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/places.h"
#include "recorder/format/text.h"
#include "recorder/replay/bundles.h"
#include "recorder/replay/screening.h"
#include "recorder/storage/schema.h"
#include "recorder/writer/seal.h"

namespace unspool {
namespace {

constexpr std::size_t most_source_lines = 500'000;

OpenedFile open(const std::filesystem::path& path) {
    try {
        return openRecovered(path);
    } catch (const std::exception& error) {
        const std::string_view why = error.what();
        const bool is_predicate = why.starts_with("is ") || why.starts_with("has ");
        throw Error(formatted("{}{} {}", path.string(), is_predicate ? "" : ":", why));
    }
}

struct QuotedLines {
    explicit QuotedLines(const Recording& recording) {
        for (auto& each : bundled<QuoteEntry>(recording.database(), CompileId{1}, BundleKind::quotes))
            all[{each.file, each.line}] = std::move(each.text);
    }
    std::map<std::pair<FileId, int>, std::string> all;
};

}  // namespace

std::string SourceLine::brief() const {
    return line == 0 || path.empty() ? std::string(baseName(path)) : formatted("{}:{}", baseName(path), line);
}

Recording::Recording(const std::filesystem::path& path, Audience audience) : Recording(path, open(path), audience) {}

Recording::Recording(const std::filesystem::path& path, OpenedFile opened, Audience audience)
    : path_(path), database_(std::move(opened.database)), has_blocks_(versionOf(database_) > 1) {
    if (audience == Audience::others && !wasScreened(*this)) database_.filterRows(screenFor(*this));
    std::map<std::string, std::string> meta;
    for (auto& row : database_.all<MetaRow>("SELECT * FROM meta LIMIT 200")) {
        if (row.key.starts_with("gap:")) facts_.gaps.push_back(row.key.substr(row.key.find(':') + 1));
        meta[row.key] = cut(row.value, limits::message, limits::cut_mark);
    }
    facts_.engine = meta["engine"];
    for (const auto each : database_.all<EngineKind>("SELECT DISTINCT engine FROM compile ORDER BY engine LIMIT 8")) {
        if (each != EngineKind::unknown) facts_.engines.emplace_back(word(each));
    }
    if (facts_.engines.size() > 1) facts_.engine = "mixed";
    if (facts_.engines.size() == 1 && facts_.engine == "dynamo") facts_.engine = facts_.engines.front();
    facts_.torch = meta["torch"];
    facts_.python = meta["python"];
    facts_.token = meta["token"];
    facts_.host = meta["host"];
    facts_.rank = meta["rank"];
    facts_.ending = meta["ending"];
    facts_.fault = meta["fault"];
    facts_.rules = meta["rules"];
    facts_.calls = meta["calls"];
    facts_.died_of = meta["died_of"];
    facts_.died_at = CallerId{std::strtoll(meta["died_at"].c_str(), nullptr, 10)};

    facts_.forecast = meta.contains("forecast");
    facts_.exported = meta.contains("exported");
    facts_.dry_run = meta.contains("dry_run");
    facts_.complete = meta["state"] == "complete" && !meta.contains("cut_off");
    facts_.log = meta["log"];
    facts_.source_folder = meta["source_folder"];
    facts_.stands_for = meta["stands_for"];
    facts_.strange_lines =
        std::clamp<std::int64_t>(std::strtoll(meta["strange_lines"].c_str(), nullptr, 10), 0, INT64_MAX >> 20U);
    facts_.live = meta["state"] == "recording" && opened.live;
    last_step_ =
        StepId{*database_.first<std::int64_t>("SELECT coalesce((SELECT id FROM step ORDER BY id DESC LIMIT 1), 0)")};
    facts_.steps = raw(shown(last_step_));
    facts_.changed_files = database_.all<std::string>("SELECT path FROM file WHERE changed LIMIT 20");
    facts_.graphs = *database_.first<int>("SELECT count(*) FROM graph WHERE number > 0");
    facts_.compiles = *database_.first<int>("SELECT count(*) FROM compile");
}

std::string Recording::selectByKey(std::string_view table) {
    const auto* key = table == "source" || table == "outline" ? "file"
                      : table == "unwind"                     ? "step"
                      : table == "attribute"                  ? "node"
                                                              : "id";
    return formatted("SELECT * FROM {} WHERE {} = ?", table, key);
}

void Recording::eachValue(const std::function<bool(const ValueRow&)>& visit) const {
    if (has_blocks_) return BlockReader<ValueRow>::each(database_, visit);
    database_.each<ValueRow>("SELECT * FROM value ORDER BY id", visit);
}

const FileOutline& Recording::outline(FileId file) const {
    if (const auto known = outlines_.find(file); known != outlines_.end()) return known->second;
    const auto row = find<OutlineRow>(file).value_or(OutlineRow{});
    return outlines_[file] = FileOutline(takeEntries<SourceStatement>(row.statements.text));
}

std::string Recording::meta(std::string_view key) const {
    return cut(database_.first<std::string>("SELECT value FROM meta WHERE key = ?", key).value_or(""), limits::message,
               limits::cut_mark);
}

StepRow Recording::step(StepId id) const {
    if (!given(id) || id > lastStep() || raw(id) < 0) {
        throw Error(facts_.steps == 0 ? "the recording has no steps"
                                      : formatted("there is no step {}: the steps are 1 to {}", raw(id), facts_.steps));
    }
    return get<StepRow>(id);
}

bool Recording::knowsLineOf(StepId id) const {
    return !facts_.fromLog() || !given(id) || id > lastStep() ||
           instruction(step(id).instruction).argument != line_unknown;
}

RunRow Recording::run(RunId id) const {
    auto row = get<RunRow>(id);
    if (row.parent >= row.id) throw Damaged("a frame is its own caller");
    if (!given(row.last_step) || row.last_step > lastStep()) row.last_step = lastStep();
    return row;
}

const CodeRow& Recording::original(CodeId id) const {
    const auto& row = code(id);
    return given(row.original) ? code(row.original) : row;
}

std::string Recording::text(TextId id) const {
    std::string out;
    while (given(id)) {
        const auto row = get<TextRow>(id);
        if (row.prefix >= id || out.size() > limits::field)
            throw Damaged("a text is its own prefix, or is past the limit");
        out.insert(0, row.body);
        id = row.prefix;
    }
    return out;
}

SourceLine Recording::line(FileId file, int number) const {
    return given(file) ? SourceLine{file, cached(files_, file).path, number} : SourceLine{};
}

SourceLine Recording::lineOf(StepId id) const {
    if (!given(id) || id > lastStep()) return {};
    const auto& at = instruction(step(id).instruction);
    return line(code(at.code).file, at.line);
}

const std::vector<std::string>& Recording::source(FileId file) const {
    constexpr std::size_t most_files = 32;
    if (const auto known = sources_.find(file); known != sources_.end()) return known->second;
    const auto text = find<SourceRow>(file).value_or(SourceRow{}).source.text;
    std::vector<std::string> lines;
    for (std::string_view rest = text; !rest.empty() && lines.size() < most_source_lines;) {
        rest.remove_prefix(std::min(lines.emplace_back(firstLine(rest)).size() + 1, rest.size()));
    }
    if (sources_.size() >= most_files) sources_.clear();
    return sources_[file] = std::move(lines);
}

std::string Recording::sourceAt(const SourceLine& line) const {
    const auto& lines = source(line.file);
    const auto index = static_cast<std::size_t>(line.line) - 1;
    if (index < lines.size()) return cut(trimmed(lines[index]), limits::value_text, "…");
    if (!facts_.fromLog()) return {};
    const auto& quoted = derived<QuotedLines>().all;
    const auto found = quoted.find({line.file, line.line});
    return found == quoted.end() ? "" : cut(found->second, limits::value_text, "…");
}

std::vector<InstructionRow> Recording::instructions(CodeId code, InstructionId one_of_them) const {
    auto first = one_of_them;
    const auto same_code = [&](const InstructionRow& row) { return row.code == code && given(first = row.id); };
    database_.each<InstructionRow>("SELECT * FROM instruction WHERE id < ? ORDER BY id DESC", same_code, one_of_them);
    std::vector<InstructionRow> all;
    const auto keep = [&](const InstructionRow& row) {
        if (row.code == code) all.push_back(row);
        return row.code == code;
    };
    database_.each<InstructionRow>("SELECT * FROM instruction WHERE id >= ? ORDER BY id", keep, first);
    return all;
}

std::vector<GuardEntry> Recording::guards(CompileId compile) const {
    auto all = bundled<GuardEntry>(database_, compile, BundleKind::guards);
    if (all.empty())
        all = spelledOut(bundled<GuardSourceEntry>(database_, compile, BundleKind::guard_sources),
                         bundled<TerseGuardEntry>(database_, compile, BundleKind::terse_guards));
    for (std::size_t position = 0; position < all.size(); ++position) all[position].id = guardId(compile, position);
    return all;
}

std::vector<BytecodeEntry> Recording::generatedBytecode(CompileId compile) const {
    return bundled<BytecodeEntry>(database_, compile, BundleKind::bytecode);
}

}  // namespace unspool
