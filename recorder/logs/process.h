// Turns the records of one process into a recording.
#pragma once

#include "recorder/logs/backend.h"
#include "recorder/logs/outcomes.h"
#include "recorder/logs/recompiles.h"
#include "recorder/logs/scanner.h"
#include "recorder/logs/sizes.h"

namespace unspool::logs {

class Process {
public:
    Process(const std::filesystem::path& output, const std::vector<MetaRow>& facts, SourceFolder& sources);

    static Interest interestIn(std::string_view kind);
    void read(Record& record);
    /// Ends what the log left unfinished.
    void close(const std::vector<MetaRow>& facts);

    bool hasCompiled() const { return !backends_.empty(); }

private:
    /// What is known of a compile until its last record. Only that one is sure to name its function.
    struct Open {
        CompileId id{};
        std::string label;
        bool started = false;  // by Dynamo. An export has no first record
        Frames callers = {};
        bool has_all_callers = false;
        std::optional<Frame> function = {};
        Microseconds began = 0;
        int attempt = 0;
        std::vector<std::string> reasons = {};
        std::optional<Stop> broke = {};
        std::string error = {}, graph = {}, guards = {};
        std::optional<std::string> partial_graph = {};
        Inputs inputs = {};
        Json tensor = {};  // the last that was described
        std::vector<LoggedSize> sizes = {};
    };
    using Reader = void (Process::*)(Record&);
    static const std::map<std::string_view, Reader>& readers();

    Open& open(const Record& record);
    Open* openIfAny(const Record& record);
    Backend* backendOf(const Record& record);
    void end(Open& compile, const Json& metrics, bool at_end_of_log);
    void endLabelled(const std::string& label, const Json& metrics, bool at_end_of_log = false);
    Frame functionOf(const Open& compile, const Json& metrics);
    Frames callersOf(const Open& compile, const Frame& function) const;
    std::string settingsOf(const Json& config, const EndedCompile& compile, const std::string& backend);
    void storeGraph(Open& compile, EndedCompile& ended);

    void readPath(Record& record);
    void readVersion(Record& record);
    void readStart(Record& record);
    void readReasons(Record& record);
    void readTensor(Record& record);
    void readSource(Record& record);
    void readSymbol(Record& record);
    void readGraphBreak(Record& record);
    void readText(Record& record);
    void readGraph(Record& record);
    void readListing(Record& record);
    void readCache(Record& record);
    void readEvent(Record& record);
    void readMetrics(Record& record);

    Rows rows_;
    Places places_;
    Recompiles recompiles_{places_};
    Outcomes outcomes_{rows_, places_};
    Clock clock_;
    Paths paths_;
    std::list<Open> open_;                               // in the order begun
    std::unordered_map<std::string, Backend> backends_;  // by label
    Backend* last_backend_ = nullptr;
    std::unordered_map<std::string, Frame> functions_;  // by the number of the frame
    std::unordered_map<CodeId, std::pair<std::string, CallerId>> last_recompiles_;
    std::string torch_, python_;
    std::pair<std::string, Json> config_;  // the last, which seldom changes
    int graphs_ = 0;
    bool logs_breaks_ = false, cut_off_ = false;
};

}  // namespace unspool::logs
