#include "engine/dynamo/stops.h"

#include "engine/dynamo/exceptions.h"
#include "engine/dynamo/listing.h"
#include "recorder/format/statements.h"
#include "recorder/format/text.h"

namespace unspool::dynamo {

using namespace python;

namespace {

constexpr std::size_t most_notes = 16;

/// The root tracer's open blocks, as far as they bear on resuming.
struct Blocks {
    bool blocked = false;
    std::vector<int> generic_with_lines;  // of context managers that Dynamo cannot enter again
};

Blocks readBlocks(Handle tracer) {
    Blocks blocks;
    const auto stack = peek(tracer, "block_stack"_py);
    blocks.blocked = !items(peek(tracer, "active_generic_context_managers"_py)).empty() ||
                     smallInteger(peek(tracer, "generic_context_manager_depth"_py)) > 0;
    const bool generic = blocks.blocked;
    for (PyObject* block : items(stack)) {
        const auto context = peek(block, "with_context"_py);
        if (!present(context)) blocks.blocked = true;
        if (generic && inherits(context, "GenericContextWrappingVariable")) {
            blocks.generic_with_lines.push_back(lineOf(peek(block, "inst"_py)));
        }
    }
    if (const auto handler = peek(tracer, "current_instruction"_py, "exn_tab_entry"_py); present(handler)) {
        blocks.blocked |=
            items(stack).empty() || !peek(items(stack).back(), "target"_py).is(peek(handler, "target"_py));
    }
    return blocks;
}

}  // namespace

Stops::Note& Stops::noteOf(Handle exception) {
    const auto known = std::ranges::find_if(notes_, [&](const Note& each) { return each.exception.is(exception); });
    if (known != notes_.end()) return *known;
    if (notes_.size() == most_notes) notes_.pop_front();
    return notes_.emplace_back(Note{hold(exception), frames_.site(), {}, {}});
}

void Stops::note(Handle exception) {
    noteOf(exception);
}

// An exception raised while another was being handled continues it only if the tracer has not moved on since.
// The program's own exceptions are often handled and forgotten, so one of those must be named as the cause.
Stops::Note& Stops::firstOf(Handle exception) {
    auto* first = &noteOf(exception);
    auto earlier = earlierThan(exception);
    for (std::size_t count = 0; present(earlier) && count < most_notes; ++count, earlier = earlierThan(earlier)) {
        const auto known = std::ranges::find_if(notes_, [&](const Note& each) { return each.exception.is(earlier); });
        if (known == notes_.end()) continue;
        const auto cause = causeOf(first->exception);
        const bool forgotten =
            inherits(earlier, "ObservedException") && cause != Cause::user_exception && cause != Cause::tensor_error;
        if (forgotten || known->site.step < first->site.step) break;
        first = &*known;
    }
    return *first;
}

void Stops::blame(Handle exception, VerdictId verdict, ValueId subject) {
    auto& note = firstOf(exception);
    if (!given(note.verdict)) note.verdict = verdict;
    if (!given(note.subject)) note.subject = subject;
}

Handle Stops::latestBreak() const {
    for (auto each = notes_.rbegin(); each != notes_.rend(); ++each) {
        if (each->site.step >= frames_.currentStep() && isBreak(each->exception)) return each->exception;
    }
    return {};
}

Stop Stops::origin(Handle exception) {
    const auto& first = firstOf(exception);
    Stop stop;
    stop.site = first.site;
    stop.verdict = first.verdict;
    stop.subject = first.subject;
    stop.cause = causeOf(first.exception);
    if (stop.cause == Cause::user_exception && causeOf(exception) == Cause::tensor_error)
        stop.cause = Cause::tensor_error;
    if (given(stop.verdict) && (stop.cause == Cause::unsupported || stop.cause == Cause::user_exception)) {
        stop.cause = ledger_.verdict(stop.verdict).cause;
    }
    if (stop.site.branches && inherits(first.exception, "SkipFrame")) stop.cause = Cause::data_dependent;
    if (stop.site.branches && stop.cause == Cause::data_dependent) stop.subject = stop.site.top;
    return stop;
}

Stop Stops::describe(Handle exception, Handle root_tracer) {
    auto stop = origin(exception);
    const auto first = firstOf(exception).exception;
    const auto last_words = messageOf(exception);
    stop.message = last_words;
    if (const auto first_words = messageOf(first); isBreak(first) && !contains(last_words, first_words)) {
        stop.message = first_words + "\n\n" + last_words;
    }
    stop.exception = typeName(exception);
    stop.traceback = tracebackOf(exception, false);
    if (contains(last_words, "for/while loop")) stop.obstacle = Cause::break_in_loop;
    findObstacle(stop, root_tracer);
    return stop;
}

void Stops::findObstacle(Stop& stop, Handle root_tracer) const {
    const auto blocks = readBlocks(root_tracer);
    if (stop.obstacle == Cause::unknown && blocks.blocked) stop.obstacle = Cause::break_in_block;
    if (stop.obstacle == Cause::unknown) return;

    const auto [code, line] = frames_.rootPosition();
    const auto statements =
        enclosingStatements(capture::Codes::sourceOf(peek(root_tracer, "f_code"_py, "co_filename"_py)), line);
    const auto rank = [&](const Compound& each) {
        if (stop.obstacle == Cause::break_in_loop) return each.keyword == "for" || each.keyword == "while" ? 1 : 0;
        if (each.keyword != "with") return each.keyword == "try" ? 2 : 0;
        const auto holds = [&](int with) { return with >= each.line && with <= each.last_line; };
        return std::ranges::any_of(blocks.generic_with_lines, holds) ? 2 : 1;
    };
    const auto best = std::ranges::max_element(statements, {}, rank);
    if (best == statements.end() || rank(*best) == 0) return;
    stop.block = best->keyword;
    stop.block_line = {code->row.file, best->line};
}

}  // namespace unspool::dynamo
