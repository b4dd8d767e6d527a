// Stores what becomes of one compile's graph. It outlives the compile, since a backward is compiled later.
#pragma once

#include <map>
#include <set>

#include "engine/backend/clock.h"
#include "engine/backend/lineage.h"
#include "engine/capture/row_writer.h"
#include "recorder/format/backend.h"
#include "recorder/format/wire.h"

namespace unspool::backend {

/// A later stage's graph, with the ids of its nodes. It keeps them alive.
struct StoredGraph {
    GraphId id{};
    python::IdentityMap<NodeId> nodes;
};

class CompileLog {
public:
    CompileLog(capture::RowWriter& writer, CompileId compile) : writer_(writer), compile_(compile) {}

    /// Gives the part's number, by which it can be replaced.
    template <class Entry>
    int add(const std::vector<Entry>& entries, int part = 0) {
        BundleRow row{compile_, *fromWord<BundleKind>(Entry::table), part, {}};
        if (part == 0) row.part = ++parts_[row.kind];
        for (const auto& each : entries) appendEntry(row.entries.text, each);
        if (!entries.empty()) writer_.append(row);
        return row.part;
    }
    template <class Entry>
    int add(const Entry& entry, int part = 0) {
        return add(std::vector{entry}, part);
    }
    int count(BundleKind kind) { return parts_[kind]; }

    void addGraph(python::Handle graph_module, Stage stage, GraphId parent, StoredGraph& stored);
    /// Gives its number, or zero if there is no text.
    int addListing(Stage stage, bool is_backward, bool cached, GraphId parent, const std::string& text);
    void addRemark(const RemarkEntry& remark);

    CompileId id() const { return compile_; }

    CodeId code{};
    GraphId traced{}, forward{}, backward{};  // the latest of each
    Lineage lineage;
    bool used_inductor = false;
    DeviceClock clock;  // of the device that its graph computes on, if calls are timed

private:
    capture::RowWriter& writer_;
    CompileId compile_;
    std::map<BundleKind, int> parts_;
    std::set<std::pair<std::string, NodeId>> remarks_;
};

/// "3,4,9", in order and each once.
std::string joinedIds(std::vector<NodeId> nodes);

}  // namespace unspool::backend
