// Records the FX graphs of one attempt: each node as it is made, and the graph that the backend receives.
#pragma once

#include <map>

#include "engine/capture/ledger.h"
#include "engine/dynamo/sources.h"

namespace unspool::dynamo {

class Graphs {
public:
    /// `output` is the attempt's OutputGraph.
    Graphs(capture::Ledger& ledger, Sources& sources, AttemptId attempt, python::Handle output);

    GraphId root() const { return root_; }
    /// How many nodes that compute something have been made.
    std::size_t operations() const { return operations_; }

    /// A node gets its example value after it is made, so it is stored at the next `storeNewNodes`.
    void nodeMade(python::Handle node, StepId step);
    void nodeRemoved(python::Handle node);
    void storeNewNodes() {
        if (!waiting_.empty()) storeWaiting();
    }

    struct Described {
        NodeId id{};
        std::string brief;
    };
    const Described& describe(python::Handle node);

    static python::Handle exampleOf(python::Handle node);
    /// Example tensors whose shape or dtype an in-place operation has changed since the last call.
    std::vector<python::Object> takeReshaped() { return std::exchange(reshaped_, {}); }

    /// Stores the graph that is going to the backend, and gives it a number.
    void finish(python::Handle graph_module);
    /// The backend asked for the frame to be traced again.
    void withdraw();
    /// Stores what the nodes of an unfinished graph refer to.
    void close();

    /// The step that first mentioned a symbol.
    StepId stepOf(const std::string& symbol) const;

private:
    struct Node {
        NodeRow row;
        Described described;
        bool stored = false;
    };

    Node& node(python::Handle node);
    GraphRow& graph(python::Handle graph);
    void storeWaiting();
    void store(python::Handle node, Node& known);
    std::string argumentsOf(python::Handle node);
    void storeAttribute(python::Handle node, python::Handle value);
    GraphId storeMembers(python::Handle graph_module);

    capture::Ledger& ledger_;
    Sources& sources_;
    AttemptId attempt_;
    python::Held<GraphRow> graphs_;
    python::Held<Node> nodes_;
    python::Held<TextId> targets_;
    python::Object output_, root_graph_;
    GraphId root_{};
    std::vector<python::Object> waiting_, reshaped_, references_;
    std::map<std::string, StepId> symbols_;
    std::size_t operations_ = 0;
    bool finished_ = false;
};

}  // namespace unspool::dynamo
