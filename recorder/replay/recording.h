// An open recording: its facts, and its rows by id. Everything else in replay/ is built on this.
#pragma once

#include <filesystem>
#include <map>
#include <typeindex>

#include "recorder/format/rows.h"
#include "recorder/format/statements.h"
#include "recorder/storage/blocks.h"

namespace unspool {

struct OpenedFile;

struct Facts {
    std::string engine, torch, python, host, rank;
    std::vector<std::string> engines;        // that made its compiles. With several, `engine` is "mixed"
    std::string token;                       // tells this recording from a later one at the same path
    std::string ending;                      // how the program ended, if `unspool record` saw it
    std::string fault;                       // why the recorder stopped early, if it did
    std::vector<std::string> gaps;           // what this PyTorch had no hook for
    std::vector<std::string> changed_files;  // after they were loaded, so that their text is lost
    std::string rules;                       // how `check` changed them, as its options: "--inline inspect"
    std::string calls;                       // after how many compiled calls `check` ended the program, if it did
    std::string died_of;                     // the exception that ended the program: "ValueError: no such key"
    CallerId died_at{};
    std::string log;                 // the name of the TORCH_TRACE log that it was made from
    std::string stands_for;          // the log or folder that the user gave, if the recording is a temporary one
    std::string source_folder;       // that the user gave with it
    std::int64_t strange_lines = 0;  // of the log, which were not understood
    bool forecast = false;           // made by `check`
    bool dry_run = false;
    bool exported = false;  // in a forecast: a strict export of the program's own succeeded, and was not traced again
    bool complete = false;
    bool live = false;  // still being recorded
    std::int64_t steps = 0;
    int graphs = 0;  // that reached a backend
    int compiles = 0;

    /// Export counts as Dynamo, since both are PyTorch's own. Neither holds if the native engine traced only a part.
    bool byDynamo() const {
        return engine == "dynamo" || engine == "export" ||
               (engine == "mixed" && engines == std::vector<std::string>{"dynamo", "export"});
    }
    bool fromLog() const { return !log.empty(); }
    bool byNative() const { return engine == "native"; }
};

struct SourceLine {
    FileId file{};
    std::string path;
    int line = 0;

    bool operator==(const SourceLine&) const = default;
    /// "train.py:10"
    std::string brief() const;
};

/// For `others`, a recording of an earlier release gives no more than this release would have recorded.
enum class Audience : std::uint8_t { owner, others };

/// Read-only, apart from the recovery that opening may do. Used by one thread at a time: open another for another.
/// A recording that is still growing is seen as far as it had come when it was opened.
class Recording {
public:
    explicit Recording(const std::filesystem::path& path, Audience audience = Audience::owner);

    const std::filesystem::path& path() const { return path_; }
    /// The path to show to the user.
    std::filesystem::path name() const {
        return facts_.stands_for.empty() ? path_ : std::filesystem::path(facts_.stands_for);
    }
    const Facts& facts() const { return facts_; }
    const Database& database() const { return database_; }
    /// From now on, queries throw `Cancelled` once this says so.
    void stopWhen(std::function<bool()> should_stop) { database_.stopWhen(std::move(should_stop)); }
    /// Of a log, the last place: see recorder/format/places.h.
    StepId lastStep() const { return last_step_; }
    /// None for a place, whose number means nothing to the user.
    StepId shown(StepId step) const { return facts_.fromLog() ? StepId{} : step; }
    /// False for a place of which only the function is known.
    bool knowsLineOf(StepId step) const;

    template <class Row, Id Key>
    std::optional<Row> find(Key id) const {
        if constexpr (std::is_same_v<Row, ValueRow> || std::is_same_v<Row, LinkRow> ||
                      std::is_same_v<Row, FirstItemsRow>) {
            if (has_blocks_) return std::get<BlockReader<Row>>(blocks_).find(database_, id);
            if (std::is_same_v<Row, FirstItemsRow>) return std::nullopt;
        }
        static const auto sql = selectByKey(Row::table);
        return database_.first<Row>(sql, id);
    }
    /// In the order made, until `visit` returns false.
    void eachValue(const std::function<bool(const ValueRow&)>& visit) const;

    /// Something that is worked out from the whole recording, as `T(recording)`, the first time that it is asked for.
    template <class T>
    const T& derived() const {
        if (const auto found = derived_.find(typeid(T)); found != derived_.end())
            return *static_cast<const T*>(found->second.get());
        auto made = std::make_shared<const T>(*this);
        derived_[typeid(T)] = made;
        return *made;
    }

    /// For an id that another row gave.
    template <class Row, Id Key>
    Row get(Key id) const {
        auto row = find<Row>(id);
        if (!row) throw Damaged(std::string(Row::table) + " " + std::to_string(raw(id)) + " is missing");
        return *std::move(row);
    }

    StepRow step(StepId id) const;
    /// A run that never ended is taken to last until the last step.
    RunRow run(RunId id) const;
    const CodeRow& code(CodeId id) const { return cached(codes_, id); }
    /// The function that a resume function continues, or else the function itself.
    const CodeRow& original(CodeId id) const;
    const InstructionRow& instruction(InstructionId id) const { return cached(instructions_, id); }
    const TrackerRow& tracker(TrackerId id) const { return cached(trackers_, id); }
    std::string text(TextId id) const;

    bool isUsers(FileId id) const { return given(id) && cached(files_, id).user; }
    SourceLine line(FileId file, int number) const;
    SourceLine lineOf(StepId step) const;
    /// Empty if the text was not available when recording. Valid until the next call for another file.
    const std::vector<std::string>& source(FileId file) const;
    /// Empty for a file that has none.
    const FileOutline& outline(FileId file) const;
    /// The value of a `meta` row that `Facts` has no field for. Empty if there is none.
    std::string meta(std::string_view key) const;
    /// Without its indentation. A log may quote a line of a file that it does not have.
    std::string sourceAt(const SourceLine& line) const;

    std::vector<InstructionRow> instructions(CodeId code, InstructionId one_of_them) const;
    std::vector<GuardEntry> guards(CompileId compile) const;
    std::vector<BytecodeEntry> generatedBytecode(CompileId compile) const;

private:
    Recording(const std::filesystem::path& path, OpenedFile opened, Audience audience);
    static std::string selectByKey(std::string_view table);
    template <class Key, class Row>
    const Row& cached(std::unordered_map<Key, Row>& cache, Key id) const {
        const auto found = cache.find(id);
        return found != cache.end() ? found->second : cache.emplace(id, get<Row>(id)).first->second;
    }

    std::filesystem::path path_;
    Database database_;
    Facts facts_;
    StepId last_step_{};
    bool has_blocks_ = false;
    mutable std::tuple<BlockReader<ValueRow>, BlockReader<LinkRow>, BlockReader<FirstItemsRow>> blocks_;
    mutable std::unordered_map<std::type_index, std::shared_ptr<const void>> derived_;
    mutable std::unordered_map<FileId, FileOutline> outlines_;
    mutable std::unordered_map<CodeId, CodeRow> codes_;
    mutable std::unordered_map<FileId, FileRow> files_;
    mutable std::unordered_map<InstructionId, InstructionRow> instructions_;
    mutable std::unordered_map<TrackerId, TrackerRow> trackers_;
    mutable std::map<FileId, std::vector<std::string>> sources_;
};

}  // namespace unspool
