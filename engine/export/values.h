// Describes the real objects that the model works on, and follows their changes.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "engine/capture/codes.h"
#include "engine/capture/fx_graphs.h"
#include "engine/capture/names.h"
#include "engine/capture/stored_items.h"

namespace unspool::exporting {

/// It keeps nothing alive for longer than the program does, give or take a few steps for a list or a dict.
class Values {
public:
    struct Known {
        ValueId id{};
        ValueKind kind{};
        std::string source;  // given if it existed before the trace: "self.layers.0"
        python::WeakIdentity weak;
        python::Object strong;  // only what cannot be held weakly
        capture::StoredItems<PyObject*> items;
        std::vector<TextId> seen;

        python::Object object() const { return strong ? strong : weak.object(); }
    };

    Values(capture::RowWriter& writer, capture::Codes& codes, capture::FxGraphs& graphs, python::Handle model);

    /// New values are put down to this step.
    StepId maker{};

    /// A constant is described anew each time, since its address says nothing of where it came from.
    ValueId idOf(python::Handle object, const std::string& source = {}, int depth = 0);
    static bool isConstant(python::Handle object);
    /// Null if nothing that was described is at this address any more.
    Known* find(const PyObject* address);

    /// The tracer has tied a tensor to a node. If it is known already, it was changed in place.
    void tensorMadeBy(python::Handle tensor, python::Handle node);
    /// Stores what has changed in a container or a cell.
    void refresh(Known& known);
    void attributeRead(Known& owner, python::Handle name, ValueId value);
    /// Called before each step.
    void update();
    TextId nameOf(python::Handle name) { return names_.idOf(name); }

private:
    struct Traced {
        python::WeakIdentity tensor;
        python::Object node;
    };

    void nameModules(python::Handle module, const std::string& path, int depth);
    ValueRow describe(python::Handle object, ValueKind kind);
    void storeItems(Known& known, std::int64_t step, int depth);

    capture::RowWriter& writer_;
    capture::Codes& codes_;
    capture::FxGraphs& graphs_;
    StableMap<const PyObject*, Known> known_;
    std::unordered_map<const PyObject*, Traced> traced_;
    std::unordered_map<const PyObject*, std::pair<python::WeakIdentity, std::string>> modules_;
    capture::Names names_{writer_};
    std::vector<const PyObject*> newest_held_, changed_;
    std::size_t sweep_at_ = 0;
    ValueId null_{};
};

/// What a module has in common with the stand-ins that export makes for it: its dict of attributes.
const PyObject* identityOfModule(python::Handle module);
/// The fake tensor that a tensor of the trace is or wraps. Null for anything else.
python::Object fakeTensorIn(python::Handle object);

}  // namespace unspool::exporting
