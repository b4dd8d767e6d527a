// Describes the objects that a trace meets, and follows how they change.
//
// No object is held, since that would change when the program's finalisers run. Addresses are reused, so an object
// that only the tracer refers to counts as new.
#pragma once

#include "engine/capture/codes.h"
#include "engine/capture/names.h"
#include "engine/capture/stored_items.h"
#include "engine/native/guards/outside.h"
#include "engine/native/recording/node_rows.h"

namespace unspool::native {

class ValueRows {
public:
    ValueRows(capture::RowWriter& writer, capture::Codes& codes, OutsideObjects& outside, Graphs& graphs,
              NodeRows& nodes)
        : writer_(writer), codes_(codes), outside_(outside), graphs_(graphs), nodes_(nodes) {}

    /// The step that new values are charged to.
    StepId maker{};

    ValueId idOf(Handle object, int depth = 0);
    /// The next object of this class is a new one, however many refer to it.
    void expectNew(PyTypeObject* type) { expected_ = type; }
    /// This object is the one that was described, although only the tracer may refer to it now.
    void expectOld(Handle object) { survivor_ = object.ptr(); }
    /// A node gave this tensor: it is new, or a new version of one that the operation changed.
    void computed(Handle value, bool is_new);
    void generatorMade(Handle generator, FrameId frame);
    void setFunctionKind(Handle function, FunctionKind kind);

    /// Its items are compared at each step, until one at `frame_depth` or above begins.
    void suspect(Handle container, std::size_t frame_depth);
    void update(std::size_t frame_depth) {
        if (!suspects_.empty()) updateSuspects(frame_depth);
    }
    void written(Handle owner, SlotKind kind, Handle name, Handle value);
    void seen(Handle owner, Handle name, Handle value, ValueId id);
    /// Stores what has changed in an object, and in what it holds.
    void refresh(Handle object, int depth);
    TextId nameOf(Handle name) { return names_.idOf(name); }

private:
    struct Known {
        ValueRow row;
        PyTypeObject* type = nullptr;
        capture::StoredItems<PyObject*> items = {};
        std::vector<std::pair<PyObject*, PyObject*>> attributes = {};  // by name: those that the recording shows
    };

    ValueRow describe(Handle object, Family family);
    TrackerId trackerOf(Handle object, Family family, FunctionKind function);
    void storeParts(Handle object, Family family, Known& known, int depth);
    void storeItems(Handle container, Known& known, std::int64_t step, int depth);
    void setAtBirth(ValueId owner, Handle name, Handle value, int depth);
    bool noteAttribute(Known& known, Handle name, Handle value);
    void updateSuspects(std::size_t frame_depth);

    capture::RowWriter& writer_;
    capture::Codes& codes_;
    OutsideObjects& outside_;
    Graphs& graphs_;
    NodeRows& nodes_;
    StableMap<PyObject*, Known> known_;
    FlatMap<PyTypeObject*, std::pair<unsigned, TrackerId>> trackers_;
    capture::Names names_{writer_};
    FlatMap<PyObject*, std::pair<Object, ValueId>> common_;
    std::vector<std::pair<Object, std::size_t>> suspects_;
    PyTypeObject* expected_ = nullptr;
    PyObject* survivor_ = nullptr;
    ValueId null_{};
};

}  // namespace unspool::native
