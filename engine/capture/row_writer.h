// What the traces of one recording share: the sink, the id counters, and the tables that store a thing once.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <unordered_map>

#include "recorder/format/flat_map.h"
#include "recorder/format/rows.h"
#include "recorder/format/sink.h"
#include "recorder/privacy/screen.h"

namespace unspool::capture {

/// A line of a file.
struct Line {
    FileId file{};
    int number = 0;
};

class RowWriter {
public:
    RowWriter(std::shared_ptr<Sink> sink, bool keep_data);
    RowWriter(const RowWriter&) = delete;
    RowWriter& operator=(const RowWriter&) = delete;

    Sink& sink() const { return *sink_; }
    privacy::Screen& screen() const { return screen_; }

    /// All that an engine records passes through here, and so through the screen.
    template <class Row>
    void append(Row&& row) const {
        if constexpr (requires { screen_.see(row); }) {
            screen_.see(row);
            sink_->append(row);
        } else {
            auto screened = std::forward<Row>(row);
            screen_.redact(screened);
            sink_->append(screened);
        }
    }

    template <Id T>
    T next() {
        return ++std::get<T>(counters_);
    }

    ValueId nextValue() { return ValueId{raw(next<OwnerId>())}; }
    FrameId nextFrame() { return FrameId{raw(next<OwnerId>())}; }
    int nextGraphNumber() { return ++graph_numbers_; }
    /// For a graph whose backend asked for the frame to be traced again. False if a later graph has a number.
    bool takeBackGraphNumber(int number) { return number == graph_numbers_ && --graph_numbers_ >= 0; }

    Microseconds now() const {
        return 1 +
               std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - began_).count();
    }

    CompileId lastCompile() const { return std::get<CompileId>(counters_); }
    /// The last step begun.
    StepId lastStep() const { return std::get<StepId>(counters_); }

    /// Always the same id for the same name, so it can be a slot's key.
    TextId name(const std::string& text);
    /// Usually the same id for the same text: this table forgets when it grows large.
    TextId text(std::string_view body, TextId prefix = {});
    TrackerId tracker(std::string_view name, std::string_view type, ValueKind kind, FunctionKind function = {});

    /// A write by the last step begun.
    void write(OwnerId owner, SlotKind kind, std::int64_t key, ValueId value) const {
        append(SlotRow{owner, kind, key, raw(lastStep()), value});
    }

    /// Stores a verdict, or counts it if the same one was given at the same line before.
    const VerdictRow& count(VerdictRow verdict);
    /// Takes back one count: the call began as inlined, and then failed.
    void uncount(VerdictId verdict);
    const VerdictRow& verdict(VerdictId id) const { return verdicts_.at(static_cast<std::size_t>(raw(id) - 1)).row; }
    bool hasVerdict(CodeId code) const;
    /// Stores a problem, or counts it if it repeats one.
    ProblemId count(ProblemRow problem);
    /// Stores the counts that have changed.
    void storeCounts();

private:
    template <class Row>
    struct Counted {
        Row row;
        bool changed = false;
    };

    using VerdictKey = std::tuple<CodeId, int, Place, Outcome, Cause, FileId, TrailId>;
    struct VerdictHash {
        std::size_t operator()(const VerdictKey& key) const noexcept {
            return static_cast<std::size_t>(raw(std::get<CodeId>(key)) * 8191 + std::get<int>(key));
        }
    };

    void recount(Counted<VerdictRow>& counted, int change);

    std::shared_ptr<Sink> sink_;
    mutable privacy::Screen screen_;
    std::tuple<AttemptId, CallerId, CodeId, CompileId, FileId, GraphId, InstructionId, LinkId, NodeId, OwnerId, RunId,
               StepId, TextId, TrackerId, TrailId>
        counters_;
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
    int graph_numbers_ = 0;

    struct KnownText {
        TextId id{}, prefix{};
        std::size_t start = 0, length = 0;  // in `text_bytes_`
    };
    std::unordered_map<std::string, TextId> names_;
    FlatMap<std::uint64_t, KnownText> texts_;  // by a hash. Of two texts with one hash, the later stays
    std::string text_bytes_;
    std::deque<TrackerRow> trackers_;
    std::map<std::tuple<std::string_view, std::string_view, ValueKind, FunctionKind>, TrackerId> tracker_ids_;

    std::deque<Counted<VerdictRow>> verdicts_;
    std::unordered_map<VerdictKey, VerdictId, VerdictHash> verdict_ids_;
    std::vector<VerdictId> changed_verdicts_;
    std::map<std::string, Counted<ProblemRow>> stepless_problems_;
    ProblemId last_problem_{};
};

}  // namespace unspool::capture
