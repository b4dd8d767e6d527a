// The objects that existed before the trace. Reading one adds a guard, and changing one is noted for replay.
//
// Every way from an outside object to another passes through here, so an object that is not known here was made by
// the trace. Guards describe the state at the trace's start: what the trace itself wrote needs none.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "engine/native/guards/guards.h"
#include "engine/native/values/family.h"
#include "recorder/format/flat_map.h"

namespace unspool::native {

class OutsideObjects {
public:
    struct Known {
        Object object;
        SourceIndex source = no_source;
        bool opened = false;    // all that it holds is guarded
        bool replaced = false;  // it was changed in a way that only refilling it replays
        bool entered = false;   // a function's code and defaults, or a tensor's metadata, are guarded
        Object dict = {};
        Object before = {};   // what it held before the first change: a dict for a dict, else a tuple
        Object written = {};  // of a dict: each key written, in order, with whether it was ever removed
    };

    /// A write outside any container.
    struct Place {
        Object object, place, before;
    };

    /// The step that new guards are charged to.
    StepId step{};
    capture::Line line;

    Guards& guards() { return guards_; }
    const Guards& guards() const { return guards_; }

    /// A number or string is guarded only once it is `use`d, so one that is only passed along may change.
    void addArgument(Handle value, Py_ssize_t position, std::string name);
    void use(Handle value) {
        if (!unused_.empty()) guardUnused(value);
    }
    void useAll();
    bool hasUnused() const { return !unused_.empty(); }

    /// For an object that is the same on every call that passes the guards so far.
    void pin(Handle object, std::string name = {});
    void madeFunction(Handle function) { made_functions_.insert(function.ptr()); }
    Known* find(Handle object);
    /// Where a value on the stack came from, as far as is known.
    SourceIndex sourceOf(Handle value) const;

    /// Guards a function's code, globals, defaults and cells.
    void enter(Handle function);
    void readMetadata(Handle tensor);
    void readAddress(Handle object);
    /// Whether this number is the address of something that the trace made, and asked for.
    bool isOwnAddress(std::int64_t number) const { return own_addresses_.contains(number); }
    /// Guards that it is the very same object on later calls.
    void readIdentity(Handle object);
    /// A constant is guarded by its value, which is not enough where `is` or `id` could tell two equal ones apart.
    void compareIdentities(Handle left, Handle right);
    void pinConstant(Handle constant);
    void readLength(Handle container);
    void readEmptiness(Handle container);
    void readIndex(Handle list, Py_ssize_t index);
    /// Of a dict or a set.
    void readKey(Handle container, Handle key);
    void readPlace(Handle object, Handle place, Handle value);
    /// The __dict__ of an outside object, else null.
    Handle dictOf(Handle object);
    /// Guards all that a container or holder holds.
    void open(Handle object);
    /// What `type` or a base of it defines, from position `first` of its method resolution order on.
    Handle classAttribute(PyTypeObject* type, Handle name, std::size_t first = 0);
    /// Notes that a call gave `result`, and must again. False if an operand was made by the trace.
    bool probe(Handle callable, Arguments arguments, Handle result, bool may_run_code = true);
    bool canProbe(Arguments arguments);

    /// Each of these comes before the change itself.
    void append(Handle container);
    void writeKey(Handle dict, Handle key, bool removing);
    void rewrite(Handle container);
    void writePlace(Handle object, Handle place);
    void writeClass(Handle type, Handle name);

    /// Counts that tell whether a stretch of the trace changed outside state, or saw such a change.
    std::size_t writes() const { return writes_; }
    std::size_t readsOfWritten() const { return reads_of_written_; }

    const std::vector<Known*>& changed() const { return changed_; }
    const std::vector<Place>& places() const { return places_; }
    const std::vector<Place>& classWrites() const { return class_writes_; }
    void rollBack();

    /// Before each instruction, at this depth of frames.
    void settleWrites(std::size_t depth) {
        depth_ = depth;
        if (!unsettled_.empty()) noteStates();
    }
    /// Whether another thread changed something between the trace's own reads or writes of it.
    bool wasDisturbed();

private:
    using Pair = std::pair<const void*, const void*>;
    struct PairHash {
        std::size_t operator()(const Pair& pair) const noexcept {
            return reinterpret_cast<std::uintptr_t>(pair.first) * 31 + reinterpret_cast<std::uintptr_t>(pair.second);
        }
    };

    SourceIndex add(Source source);
    void guard(Check check, SourceIndex source, Handle expected = {}, std::int64_t number = 0);
    void adopt(Handle value, SourceIndex source, int depth = 0);
    void adoptItems(Handle tuple, SourceIndex source, bool keyed, int depth);
    void adoptPlace(Handle object, SourceIndex source, Handle name, int depth);
    void guardUnused(Handle value);
    /// Adopts `value` the first time that this key of this object is read.
    void read(const Known& known, const void* key, Handle value, Source source);
    /// False if it has been read before.
    bool isFirstRead(Handle object, const void* key);
    SourceIndex operand(Handle value);
    void beginChange(Known& known);
    static bool hasOtherThreads();
    void checkUnchanged(Handle first, Handle now);

    /// What the trace wrote to: a container, or a place or class entry of an object.
    struct Target {
        Handle object, place;
        enum class Kind : std::uint8_t { container, place, class_entry } kind{};
        std::size_t state = 0, depth = 0;
        bool settled = false;
    };
    void beforeWrite(Target target);
    void noteStates();
    std::size_t stateOf(const Target& target);

    Guards guards_;
    StableMap<PyObject*, Known> known_;
    struct Read {
        SourceIndex source = no_source;
        PyObject* value = nullptr;  // which a guard or `known_` keeps alive
    };
    FlatMap<Pair, Read> read_;
    std::unordered_set<Pair, PairHash> written_;
    std::unordered_set<PyObject*> made_functions_;
    std::vector<std::pair<Object, SourceIndex>> unused_, arguments_;
    std::pair<PyObject*, SourceIndex> latest_{};
    std::unordered_set<std::int64_t> own_addresses_;
    Object probed_;
    bool has_globals_ = false;
    std::vector<Known*> changed_;
    std::vector<Place> places_, class_writes_;
    // Only kept while the process has other threads.
    std::unordered_map<Pair, Target, PairHash> targets_;
    std::vector<Target*> unsettled_;
    std::size_t depth_ = 0;
    bool disturbed_ = false;
    bool began_among_threads_ = hasOtherThreads();  // one may change something, and end before that is noticed
    std::size_t writes_ = 0, reads_of_written_ = 0;
};

}  // namespace unspool::native
