#include "recorder/logs/backend.h"

#include "recorder/diagnosis/wording.h"
#include "recorder/format/cache_key.h"
#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool::logs {
namespace {

Microseconds lengthOf(double microseconds) {
    constexpr double years = 1e15;
    return microseconds > 0 ? static_cast<Microseconds>(std::min(microseconds, years)) : 0;
}

}  // namespace

Microseconds Clock::at(double microseconds_since_1970) {
    if (!(microseconds_since_1970 > 0)) return 0;
    if (start_ == 0) start_ = microseconds_since_1970;
    return 1 + lengthOf(microseconds_since_1970 - start_);
}

void Backend::addListing(Stage stage, std::string text) {
    constexpr std::size_t most_waiting = 4;
    if (stage >= Stage::optimised) {
        const auto start = std::string_view(text).substr(0, limits::value_text);
        backward_ = contains(start, "# AOT ID: ") ? contains(start, "_backward'") : contains(text, "tangents_");
    }
    if (text.size() > limits::source_file) text = cut(text, limits::source_file, limits::cut_mark);
    if (waiting_.size() == most_waiting) storeListings();
    waiting_.push_back({++listings_,
                        traced,
                        {},
                        stage,
                        stage == Stage::backward || (stage >= Stage::optimised && backward_),
                        false,
                        std::move(text)});
    if (stage < Stage::optimised) storeListings();
}

void Backend::storeListings(bool cached) {
    for (auto& each : waiting_) each.cached = cached;
    rows_->append(compile_, BundleKind::code, std::exchange(waiting_, {}));
}

void Backend::addCache(std::string_view kind, std::string_view payload) {
    const auto details = parsedJson(payload);
    const auto field = [&](const char* name) { return cut(textOf(details, name), limits::message, limits::cut_mark); };
    const bool is_inductors = kind.starts_with("fx_graph");
    CacheEntry cache{is_inductors ? CacheKind::fx_graph : CacheKind::aot_autograd,
                     fromWord<CacheState>(kind.substr(kind.rfind('_') + 1)).value_or(CacheState::unknown),
                     is_inductors && backward_, field("key")};
    cache.reason = field(cache.state == CacheState::bypass ? "cache_bypass_reason" : "cache_status_detailed");
    if (cache.state == CacheState::miss) cache.guard = field("cache_status_guard_expr");
    cache.saved =
        lengthOf(std::max(numberOf(details, "time_saved_ns") / 1000, numberOf(details, "time_saved_ms") * 1000));
    for (const auto& each : itemsOf(memberOf(details, "components"))) {
        if (each.is_string()) addKeyPart(cache.parts, each.get_ref<const std::string&>());
    }
    storeListings(cache.state == CacheState::hit);
    rows_->append(compile_, BundleKind::caches, std::vector{std::move(cache)});
}

void Backend::addKernelNames(std::string_view mappings) {
    const auto parsed = parsedJson(mappings);
    const auto& kernels = memberOf(parsed, "cppCodeToPost");
    std::vector<KernelEntry> entries;
    for (auto each = kernels.begin(); kernels.is_object() && each != kernels.end(); ++each)
        entries.push_back({{}, cut(between(each.key(), "", ":"), limits::value_text, ""), {}});
    rows_->append(compile_, BundleKind::kernels, entries);
}

// An event's arguments can be as long as a cache's key, and are not needed. It has one field to a line.
void Backend::addEvent(std::string_view payload, Microseconds time) {
    constexpr int most_events = 20'000;
    const auto name = between(payload.substr(0, 2 * limits::value_text), "\"name\": \"", "\"");
    // These are the compile itself.
    if (startsWithAny(name, {"compile_attempt_", "_compile."}) || isOneOf(name, {"dynamo", "entire_frame_compile"}))
        return;
    const auto phase = payload.substr(std::min(payload.rfind("\"ph\": \""), payload.size()));
    if (phase.starts_with("\"ph\": \"B") && ++events_ <= most_events) {
        open_phases_.push_back(phases_.size());
        phases_.push_back({std::string(name), static_cast<int>(open_phases_.size()) - 1, time, 0});
    }
    const auto is_it = [&](std::size_t each) { return phases_[each].name == name; };
    if (!phase.starts_with("\"ph\": \"E") || std::ranges::none_of(open_phases_, is_it)) return;
    for (bool ended = false; !ended; open_phases_.pop_back()) {
        phases_[open_phases_.back()].ended = time;
        ended = is_it(open_phases_.back());
    }
    if (open_phases_.empty()) rows_->append(compile_, BundleKind::phases, std::exchange(phases_, {}));
}

void Backend::addTimes(const Json& metrics, Microseconds ended) {
    if (events_ > 0) return;
    std::vector<PhaseEntry> phases;
    for (const std::string name : {"backend_compile", "inductor_compile", "code_gen"}) {
        if (const auto length = lengthOf(1e6 * numberOf(metrics, (name + "_time_s").c_str())); length > 0)
            phases.push_back({name, static_cast<int>(phases.size()), std::max<Microseconds>(ended - length, 1), ended});
    }
    rows_->append(compile_, BundleKind::phases, phases);
}

void Backend::close() {
    storeListings();
    open_phases_.clear();
    rows_->append(compile_, BundleKind::phases, std::exchange(phases_, {}));
}

}  // namespace unspool::logs
