// Describes the trackers of one attempt, and follows their changes.
#pragma once

#include <functional>

#include "engine/capture/fx_graphs.h"
#include "engine/capture/names.h"
#include "engine/capture/stored_items.h"
#include "engine/dynamo/sources.h"
#include "engine/dynamo/trackers.h"

namespace unspool::dynamo {

class Values {
public:
    /// What only the frames know.
    struct Scope {
        /// The frame of a generator's tracer.
        std::function<FrameId(python::Handle tracer)> frame_of;
        /// The cell that the root frame, or the running one, has under a name.
        std::function<ValueId(python::Handle name, bool of_root)> cell_named;
    };

    Values(capture::RowWriter& writer, capture::Codes& codes, Sources& sources, capture::FxGraphs& graphs,
           python::Handle output, Scope scope);

    /// New values are put down to this step.
    void setMaker(StepId step) { maker_ = step; }

    /// Describes a tracker the first time that it is seen. None for a tracker that marks a slot as empty.
    ValueId idOf(python::Handle tracker, int depth = 0);
    TextId nameOf(python::Handle name) { return names_.idOf(name); }
    /// A cell for a variable that Dynamo, up to 2.5, keeps as a plain local.
    ValueId standInCell(std::string_view origin);
    void share(ValueId cell, CodeId code, TextId name, FrameId owner);

    /// The step at `frame_depth` may change this container, before or after any calls that it inlines.
    void suspect(python::Handle tracker, std::size_t frame_depth);
    /// Stores what has changed. Called before each step, and when a frame ends.
    void update(std::size_t frame_depth);

    void lazyRealised(python::Handle cache);
    void attributeStored(python::Handle tracker, python::Handle name, python::Handle value);
    void attributeRead(python::Handle tracker, python::Handle name, python::Handle value);

private:
    struct Known {
        ValueId id{};
        ValueKind kind{};
        capture::StoredItems<ValueId> items = {};
        std::vector<TextId> seen = {};
    };
    struct Suspect {
        python::Object tracker;
        std::size_t frame_depth;
    };

    ValueRow describe(python::Handle tracker, const TrackerClass& known);
    TrackerId trackerId(python::Handle tracker, const TrackerClass& known, FunctionKind function);
    void storeParts(python::Handle tracker, const TrackerClass& known, Known& value, int depth);
    void storeClosure(python::Handle function, ValueId id, int depth);
    void storeItems(python::Handle held, Known& value, std::int64_t step, int depth);
    void setAtBirth(ValueId value, SlotKind kind, std::int64_t key, ValueId held);
    void redescribeTensors(python::Handle example);

    capture::RowWriter& writer_;
    capture::Codes& codes_;
    Sources& sources_;
    capture::FxGraphs& graphs_;
    python::Object output_;
    Scope scope_;
    StepId maker_{};
    python::IdentityMap<Known> known_;  // a lazy tracker is known by its cache, which its copies share
    /// By the address of the type's name, which is checked: a class may be freed, and another take its place.
    FlatMap<std::pair<const TrackerClass*, std::pair<const char*, FunctionKind>>, std::pair<std::string, TrackerId>>
        trackers_;
    capture::Names names_{writer_};
    ValueId null_{};  // one in five trackers is a NULL, and they are all alike
    std::vector<Suspect> suspects_;
};

}  // namespace unspool::dynamo
