// The state of one trace, which every part of the interpreter works on.
#pragma once

#include "engine/native/graph/graphs.h"
#include "engine/native/guards/outside.h"
#include "engine/native/recording/scribe.h"

namespace unspool::native {

namespace limit {
inline constexpr std::size_t depth = 1000;
inline constexpr std::int64_t steps = 20'000'000;
}  // namespace limit

/// How far C code looks into an object that it is given.
enum class Reach : std::uint8_t {
    none,      // it only keeps it
    iterable,  // it may advance it, if it is an iterator
    key,       // it hashes it
    shallow,   // it takes its items, and only keeps those
    hashed,    // it may hash or unpack anything in it
    deep,      // it may read any value in it, a tensor's too
};

/// What a call of some function comes to. `unspool._tracer.callees` has the same words.
enum class Handling : std::uint8_t {
    inlined,
    builtin,    // by a row of the table of builtins
    operation,  // a graph node
    pure,       // called, with everything that it is given guarded
    glance,     // the same, for one that looks only at types
    probe,      // called, and called again by a guard
    cached,     // the same, for an lru_cache
    ignored,    // called now, and of no consequence to later calls
    model,      // a function of ours decides what to capture
    stand_in,   // another function is traced in its place
    unknown,
};

struct Builtin;

struct Callee {
    Object callable;  // for a method of a builtin, its descriptor
    Handling handling = Handling::inlined;
    const Builtin* builtin = nullptr;
    Object payload = {};  // an operation's name, a model or a stand-in
    Cause cause{};
    capture::Code* code = nullptr;
};

struct Options {
    Object rules;
    Object subject;  // the function that the compile is named after
    bool fullgraph = false;
    /// Breaks are listed and never raised.
    bool forecast = false;
    /// Where Dynamo, as it is configured, would break.
    bool breaks_at_numbers = false, breaks_at_sizes = false;
    /// Runs operations on fake tensors. Null for a real run.
    Object dry_run = {};
    /// Whether a graph that ends at a break keeps its example inputs.
    bool keep_examples = false;
    std::optional<Mismatch> recompile = {};
};

struct Break {
    Obstacle obstacle;
    std::string function, file;
    int line = 0;
    std::int64_t step = 0;
    std::int64_t count = 1;
    ProblemRow problem = {};
};

/// As the fields of `unspool.Break`.
Object describe(const Break& found);

struct Trace {
    Trace(Options chosen, std::shared_ptr<Journal> journal);

    Options options;
    Outside outside;
    Graphs graphs;
    std::vector<Frame*> frames;
    std::unique_ptr<Scribe> scribe;

    std::int64_t steps = 0;
    std::size_t frames_begun = 0;
    /// What the C code that is running will do with the results of the Python code that it calls.
    Reach expected = Reach::none;
    /// The node that gave the bool that the running instruction is about to push.
    NodeIndex truth = no_node;

    std::vector<Break> breaks;  // one for each place
    std::size_t stops = 0;      // breaks, counting repeats
    std::size_t guards_before_break = 0;
    NodeIndex first_node = 0;  // made since the last break
    /// The error that ends the trace, whatever the program catches, and its problem.
    Object fatal;
    std::optional<Break> ending;
    /// An operation that raised, with its exception. That is a break once the program goes on from it.
    std::optional<Break> failed_operation;
    Object failure;
    /// The last exception raised, by its address, and where.
    std::pair<Handle, Break> escaping;
    /// The function that the interpreter itself is calling.
    Handle calling;
    /// The value whose truth is being asked for.
    ValueId tested{};
    /// The context variables that the trace has set, once for each time that it has not yet reset one.
    Object set_variables = own(PyList_New(0));
    bool skips_frame = false;
    bool subject_entered = false;

    struct Suspended {
        PyCodeObject* code = nullptr;
        FrameId id{};
        std::vector<Tag> tags;
        int blame = 0;
    };
    /// The generators that the trace made, by their frames.
    std::unordered_map<const void*, Suspended> suspended;
    std::unordered_map<const void*, Callee> callees;
    std::array<std::unordered_map<PyObject*, std::pair<Object, Ruling>>, 2> rulings;  // by whether inlined
    std::unordered_map<PyObject*, Object> disabled;  // functions that a non-recursive `disable` wraps
    std::vector<Object> deferred;                    // calls that wait for the graph's end
    Object handled_at_start;
    /// A `__torch_function__` was inlined, so the graph must run without any.
    bool inlined_override = false;

    /// Reports a break and ends the graph. The caller then does the thing for real. Raises under `fullgraph`.
    void stop(Obstacle obstacle) { stop(here(std::move(obstacle), ProblemKind::break_)); }
    void stop(Break found);
    /// An obstacle at the current step.
    Break here(Obstacle obstacle, ProblemKind kind);
    [[noreturn]] void abort(Break found, Object error);
    [[noreturn]] void exceed(const std::string& what);
    [[noreturn]] static void raiseFatal();

    NodeIndex addNode(Node node, Handle result, bool symbolic = false);
    void endGraph(Handle outputs);
    /// Ends every open graph, and begins a new one.
    void cutGraphs();
    void runDeferred();

    /// A constant that is no number read out of a tensor, and holds none.
    bool isFixed(Handle value);
};

/// Runs C code for the program. The Python code that it calls is traced, and its results inspected this far.
template <class Run>
auto lend(Trace& trace, Reach callbacks, const Run& run) {
    const Scoped scope(trace.expected, callbacks);
    return run();
}

/// The trace that is running, on any thread, or null.
Trace*& activeTrace();

}  // namespace unspool::native
