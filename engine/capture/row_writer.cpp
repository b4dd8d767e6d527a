#include "engine/capture/row_writer.h"

#include <bit>
#include <utility>

#include "engine/capture/privacy.h"
#include "recorder/format/formatted.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::capture {

RowWriter::RowWriter(std::shared_ptr<Sink> sink, bool keep_data)
    : sink_(std::move(sink)), screen_(keep_data, isNameInCode, [this](const ValueRow& row) { sink_->append(row); }) {
    append(MetaRow{privacy::data_key, keep_data ? "kept" : "withheld"});
}

TextId RowWriter::name(const std::string& text) {
    auto& id = names_[text];
    if (!given(id)) append(TextRow{id = next<TextId>(), {}, cut(text, limits::message, limits::cut_mark)});
    return id;
}

TextId RowWriter::text(std::string_view body, TextId prefix) {
    constexpr std::size_t most_bytes = 16 << 20;
    constexpr std::size_t entry_bytes = 120;
    if (body.empty()) return prefix;
    if (text_bytes_.size() + texts_.size() * entry_bytes > most_bytes) {
        texts_ = {};
        text_bytes_.clear();
    }
    auto& known = texts_[(std::hash<std::string_view>()(body) + 2 * static_cast<std::uint64_t>(raw(prefix))) | 1U];
    if (known.prefix == prefix && std::string_view(text_bytes_).substr(known.start, known.length) == body)
        return known.id;
    const auto id = next<TextId>();
    known = {id, prefix, text_bytes_.size(), body.size()};
    text_bytes_ += body;
    append(TextRow{id, prefix, cut(body, limits::source_file, limits::cut_mark)});
    return id;
}

TrackerId RowWriter::tracker(std::string_view name, std::string_view type, ValueKind kind, FunctionKind function) {
    if (const auto known = tracker_ids_.find({name, type, kind, function}); known != tracker_ids_.end())
        return known->second;
    const auto& row =
        trackers_.emplace_back(TrackerRow{next<TrackerId>(), std::string(name), std::string(type), kind, function});
    append(row);
    return tracker_ids_[{row.name, row.type, kind, function}] = row.id;
}

const VerdictRow& RowWriter::count(VerdictRow verdict) {
    auto& id = verdict_ids_[{verdict.code, verdict.line, verdict.place, verdict.outcome, verdict.cause, verdict.file,
                             verdict.trail}];
    if (given(id)) {
        auto& counted = verdicts_[static_cast<std::size_t>(raw(id) - 1)];
        recount(counted, 1);
        return counted.row;
    }
    verdict.id = id = VerdictId{static_cast<std::int64_t>(verdicts_.size()) + 1};
    append(verdict);
    verdicts_.push_back({std::move(verdict)});
    return verdicts_.back().row;
}

bool RowWriter::hasVerdict(CodeId code) const {
    return std::ranges::any_of(verdicts_, [&](const auto& each) { return each.row.code == code; });
}

void RowWriter::uncount(VerdictId verdict) {
    if (given(verdict)) recount(verdicts_.at(static_cast<std::size_t>(raw(verdict) - 1)), -1);
}

// A count is stored at the end of each compile. A frame can be refused on every call with no compile to come,
// so that count is also stored at each power of two, which keeps it within half of the truth if the process dies.
void RowWriter::recount(Counted<VerdictRow>& counted, int change) {
    counted.row.count += change;
    if (!given(counted.row.compile) && std::has_single_bit(static_cast<std::uint64_t>(counted.row.count)))
        append(counted.row);
    if (!std::exchange(counted.changed, true)) changed_verdicts_.push_back(counted.row.id);
}

// A problem with a step happens once a compile. One without can happen on every call of a long run.
ProblemId RowWriter::count(ProblemRow problem) {
    if (given(problem.step) || given(problem.compile)) {
        problem.id = ++last_problem_;
        append(problem);
        return problem.id;
    }
    auto& [row, changed] = stepless_problems_[formatted("{} {} {} {} {}", raw(problem.code), word(problem.kind),
                                                        word(problem.cause), problem.line, problem.exception)];
    changed = given(row.id);
    if (changed) {
        ++row.count;
    } else {
        row = std::move(problem);
        row.id = ++last_problem_;
    }
    if (std::has_single_bit(static_cast<std::uint64_t>(row.count))) append(row);
    return row.id;
}

void RowWriter::storeCounts() {
    for (const auto id : std::exchange(changed_verdicts_, {})) {
        auto& counted = verdicts_[static_cast<std::size_t>(raw(id) - 1)];
        append(counted.row);
        counted.changed = false;
    }
    for (auto& [key, counted] : stepless_problems_) {
        if (std::exchange(counted.changed, false)) append(counted.row);
    }
}

}  // namespace unspool::capture
