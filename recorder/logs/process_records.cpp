// What each kind of record adds to the compile that it belongs to.

#include "recorder/diagnosis/wording.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"
#include "recorder/logs/process.h"

namespace unspool::logs {

const std::map<std::string_view, Process::Reader>& Process::readers() {
    static const auto all = [] {
        const std::initializer_list<std::pair<Reader, std::string_view>> kinds{
            {&Process::readPath, "str"},
            {&Process::readVersion, "torch_version"},
            {&Process::readStart, "dynamo_start"},
            {&Process::readReasons, "recompile_reasons"},
            {&Process::readTensor, "describe_tensor"},
            {&Process::readSource, "describe_source"},
            {&Process::readSymbol,
             "create_symbol create_unbacked_symbol guard_added guard_added_fast symbolic_shape_specialization "
             "propagate_real_tensors_provenance"},
            {&Process::readGraphBreak, "dynamo_graph_break_reason"},
            {&Process::readText,
             "dynamo_error dynamo_cpp_guards_str dynamo_side_effects make_fx_fail_partial fx_graph_runnable"},
            {&Process::readGraph, "dynamo_output_graph exported_program before_pre_grad_graph inductor_pre_grad_graph"},
            {&Process::readListing,
             "aot_forward_graph aot_inference_graph aot_backward_graph inductor_post_grad_graph after_post_grad_graph "
             "inductor_output_code inductor_aot_wrapper_code inductor_provenance_tracking_node_mappings"},
            {&Process::readCache,
             "fx_graph_cache_hit fx_graph_cache_miss fx_graph_cache_bypass aotautograd_cache_hit "
             "aotautograd_cache_miss aotautograd_cache_bypass"},
            {&Process::readEvent, "chromium_event"},
            {&Process::readMetrics, "compilation_metrics"},
            {nullptr,
             "describe_storage dynamo_guards aot_joint_graph expression_created link dump_file "
             "bwd_compilation_metrics compilation_metrics_runtime bwd_compilation_metrics_runtime "
             "aot_autograd_backward_compilation_metrics "
             "optimize_ddp_split_graph optimize_ddp_split_child compiled_autograd_graph propagate_real_tensors "
             "missing_fake_kernel mismatched_fake_kernel"}};
        std::map<std::string_view, Reader> by_kind;
        for (const auto& [reader, names] : kinds) {
            for (const auto name : split(names, ' ')) by_kind[name] = reader;
        }
        return by_kind;
    }();
    return all;
}

Interest Process::interestIn(std::string_view kind) {
    const auto found = readers().find(kind);
    return found == readers().end()   ? Interest::unknown
           : found->second == nullptr ? Interest::ignored
                                      : Interest::wanted;
}

void Process::read(Record& record) {
    (this->*readers().at(record.kind))(record);
}

Process::Open* Process::openIfAny(const Record& record) {
    const auto found = std::ranges::find(open_, record.label, &Open::label);
    if (found == open_.end()) return nullptr;
    found->attempt = std::max(found->attempt, record.attempt);
    return &*found;
}

Process::Open& Process::open(const Record& record) {
    constexpr std::size_t most_open = 8;  // compiles nest only where an export or a backend compiles something
    if (auto* known = openIfAny(record)) return *known;
    if (open_.size() == most_open) endLabelled(open_.front().label, {});
    auto& made = open_.emplace_back(Open{rows_.next<CompileId>(), record.label});
    const auto [backend, is_new] = backends_.try_emplace(record.label, rows_, made.id);
    if (!is_new) std::exchange(backend->second, {rows_, made.id}).close();
    return made;
}

Backend* Process::backendOf(const Record& record) {
    const auto found = backends_.find(record.label);
    if (found == backends_.end()) return nullptr;
    if (auto* last = std::exchange(last_backend_, &found->second); last != nullptr && last != last_backend_)
        last->storeListings();
    return last_backend_;
}

void Process::readPath(Record& record) {
    const auto& pair = itemsOf(record.fields());
    if (pair.size() == 2) paths_[textOf(pair[1])] = textOf(pair[0]);
}

void Process::readVersion(Record& record) {
    torch_ = textOf(parsedJson(record.payload), "pytorch_version");
}

void Process::readStart(Record& record) {
    // What Dynamo refused to compile again has only its reasons. What an export left under this label is over too.
    for (auto each = open_.begin(); each != open_.end();) {
        const auto& compile = *each++;
        const bool is_refused = !compile.started && !compile.reasons.empty();
        if (is_refused != (compile.label == record.label)) endLabelled(compile.label, {});
    }
    auto& compile = open(record);
    compile.started = true;
    compile.callers = framesInJson(memberOf(record.fields(), "stack"), paths_);
    compile.has_all_callers =
        compile.callers.empty() || compile.callers.back().path.ends_with("/_dynamo/convert_frame.py");
    if (compile.has_all_callers) return;
    compile.function = std::move(compile.callers.back());
    compile.callers.pop_back();
}

void Process::readReasons(Record& record) {
    if (const auto* earlier = openIfAny(record)) endLabelled(earlier->label, {});
    open(record).reasons = reasonsIn(record.payload);
}

// Fake tensors are made outside any compile too.
void Process::readTensor(Record& record) {
    if (!record.label.empty()) open(record).tensor = std::move(record.head[record.key]);
}

void Process::readSource(Record& record) {
    auto* compile = openIfAny(record);
    if (compile != nullptr && textOf(compile->tensor, "id") == textOf(record.fields(), "id"))
        compile->inputs.addTensor(textOf(record.fields(), "source"), compile->tensor);
}

void Process::readSymbol(Record& record) {
    constexpr std::size_t most_sizes = 10'000;
    auto* compile = openIfAny(record);
    auto size = readSize(record, paths_);
    // A backward, and the fake tensors of other tools, have symbols too.
    if (compile == nullptr && (size.frames.empty() || (backends_.contains(record.label) && !record.label.empty())))
        return;
    if (compile == nullptr) compile = &open(record);
    if (compile->sizes.size() < most_sizes) compile->sizes.push_back(std::move(size));
    if (!compile->started || compile->has_all_callers) return;
    // The stack of a compile's first record lacks its innermost callers. This one has them, unless it is a short one.
    auto stack = framesInJson(memberOf(record.fields(), "stack"), paths_);
    const auto tracer =
        std::ranges::find_if(stack, [](const Frame& each) { return each.path.ends_with("/_dynamo/convert_frame.py"); });
    if (tracer == stack.end() || tracer - stack.begin() <= std::ssize(compile->callers)) return;
    stack.erase(tracer, stack.end());
    compile->callers = std::move(stack);
    compile->has_all_callers = true;
}

void Process::readGraphBreak(Record& record) {
    logs_breaks_ = true;
    auto& compile = open(record);
    auto stop = readBreak(record.payload);
    // A failure to end the graph at a break is logged as another, with only the callers for its stack.
    if (!compile.function || hasFrameOf(*compile.function, stop.frames)) {
        compile.broke = std::move(stop);
    } else if (!compile.broke) {
        stop.frames.clear();
        compile.broke = std::move(stop);
    }
}

void Process::readText(Record& record) {
    auto* compile = openIfAny(record);
    if (compile == nullptr) return;
    if (record.kind == "dynamo_error") compile->error = std::move(record.payload);
    if (record.kind == "dynamo_cpp_guards_str") compile->guards = std::move(record.payload);
    if (record.kind == "make_fx_fail_partial") compile->partial_graph = std::move(record.payload);
    if (record.kind == "dynamo_side_effects") compile->inputs.addMutations(record.payload);
    if (record.kind == "fx_graph_runnable" && contains(record.payload, ".freezing = True"))
        rows_.screen().foldsWeights(compile->id);
}

// AOTInductor is given its graph by no tracer, so the first of its own stands for that.
void Process::readGraph(Record& record) {
    const bool is_given = record.kind.ends_with("_pre_grad_graph");
    if (is_given && (openIfAny(record) != nullptr ? !openIfAny(record)->graph.empty()
                                                  : backends_.contains(record.label) && !record.label.empty()))
        return;
    open(record).graph = std::move(record.payload);
    auto& traced = backendOf(record)->traced;
    if (!given(traced)) traced = rows_.next<GraphId>();
    if (record.kind == "exported_program") endLabelled(record.label, {});
}

void Process::readListing(Record& record) {
    auto* backend = backendOf(record);
    const auto& kind = record.kind;
    if (backend == nullptr || !given(backend->traced)) return;
    if (kind.ends_with("_mappings")) return backend->addKernelNames(record.payload);
    const auto stage = kind.ends_with("_code")        ? Stage::code
                       : contains(kind, "post_grad")  ? Stage::optimised
                       : kind == "aot_backward_graph" ? Stage::backward
                                                      : Stage::forward;
    backend->addListing(stage, std::move(record.payload));
}

void Process::readCache(Record& record) {
    if (auto* backend = backendOf(record)) backend->addCache(record.kind, record.payload);
}

void Process::readEvent(Record& record) {
    const auto start = std::string_view(record.payload).substr(0, 2 * limits::value_text);
    const auto time = clock_.at(std::atof(std::string(between(start, "\"ts\": ", ",")).c_str()));
    if (auto* compile = openIfAny(record); compile != nullptr && compile->began == 0) compile->began = time;
    if (auto* backend = backendOf(record)) backend->addEvent(record.payload, time);
}

void Process::readMetrics(Record& record) {
    const auto& metrics = record.fields();
    if (const auto version = textOf(metrics, "pytorch_version"); !version.empty()) torch_ = version;
    if (const auto version = textOf(metrics, "python_version"); !version.empty()) python_ = between(version, "", " ");
    logs_breaks_ |= metrics.contains("dynamo_config");
    // An export, and a kernel that is tuned at its first run, have metrics too.
    if (openIfAny(record) == nullptr && textOf(metrics, "co_name").empty()) return;
    open(record);
    endLabelled(record.label, metrics);
}

}  // namespace unspool::logs
