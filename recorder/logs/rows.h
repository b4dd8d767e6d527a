// Writes the recording of one process of a log, through the same screen as any other.
#pragma once

#include <unordered_map>

#include "recorder/privacy/screen.h"
#include "recorder/writer/writer.h"

namespace unspool::logs {

class Rows {
public:
    Rows(const std::filesystem::path& path, const std::vector<MetaRow>& facts);

    privacy::Screen& screen() { return screen_; }

    template <class Row>
    void append(Row row) {
        if constexpr (requires { screen_.see(row); }) {
            screen_.see(row);
        } else {
            screen_.redact(row);
        }
        writer_.append(row);
    }

    template <class Entry>
    void append(CompileId compile, BundleKind kind, const std::vector<Entry>& entries) {
        constexpr std::size_t part_bytes = 256 << 10;
        std::string bytes;
        for (const auto& each : entries) {
            appendEntry(bytes, each);
            if (bytes.size() >= part_bytes || &each == &entries.back())
                append(BundleRow{compile, kind, ++parts_, {std::exchange(bytes, {})}});
        }
    }

    template <Id T>
    T next() {
        return ++std::get<T>(counters_);
    }

    TextId text(const std::string& body);
    /// Throws if the file could not be written.
    void close();

private:
    std::filesystem::path path_;
    Writer writer_;
    privacy::Screen screen_;
    std::tuple<AttemptId, CallerId, CodeId, CompileId, FileId, FrameId, GraphId, InstructionId, NodeId, ProblemId,
               RunId, StepId, TextId, VerdictId>
        counters_;
    int parts_ = 0;
    std::unordered_map<std::string, TextId> texts_;
    std::size_t text_bytes_ = 0;
};

}  // namespace unspool::logs
