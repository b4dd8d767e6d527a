// Verdicts, problems and guards.
#include <fmt/format.h>

#include "engine/capture/bundle.h"
#include "engine/native/recording/scribe.h"
#include "recorder/format/limits.h"
#include "recorder/format/statements.h"
#include "recorder/format/text.h"

namespace unspool::native {
namespace {

ProblemRow guardProblem(ProblemKind kind, Cause cause, const capture::Code& code, const Mismatch& mismatch) {
    ProblemRow made{.kind = kind, .cause = cause, .code = code.row.id, .file = code.row.file, .line = code.row.line};
    made.title = made.guard = mismatch.subject;
    made.was = mismatch.was;
    made.now = mismatch.now;
    made.message.text = fmt::format("{} was {}, and is now {}", mismatch.subject, mismatch.was, mismatch.now);
    return made;
}

}  // namespace

TrailId Scribe::trailOf(Handle function, bool inlined, const Ruling& ruling) {
    const Untraced scope;
    if (PyUnicode_Check(ruling.trail.ptr()))
        return journal_->trails.of(codeOf(function), function, inlined, {ruling.skipped, python::text(ruling.trail)});
    std::vector<RuleRow> rows;
    for (PyObject* each : items(ruling.trail)) {
        const auto row = items(each);
        rows.push_back({{},
                        0,
                        python::text(row[0]),
                        fromWord<RuleEffect>(view(row[1])).value(),
                        fromWord<RuleResult>(view(row[2])).value(),
                        python::text(row[3]),
                        python::isTrue(row[4])});
    }
    return journal_->trails.ofRows(rows);
}

TrailId Scribe::trailOfMark(const std::string& list, RuleEffect effect, const std::string& entry) {
    return journal_->trails.ofMark(list, effect, entry);
}

VerdictId Scribe::verdict(const capture::Code& code, Place place, Outcome outcome, Cause cause, TrailId trail) {
    VerdictRow row{{}, code.row.id, place, outcome, cause, {}, code.row.file, code.row.line};
    if (!frames_.empty()) {
        const auto& blamed = *frames_.back()->blamed;
        row.step = frames_.back()->step;
        row.file = blamed.code->row.file;
        row.line = blamed.code->instructions[static_cast<std::size_t>(blamed.at)].line;
    }
    row.persists = outcome == Outcome::skipped && given(trail);
    row.trail = trail;
    row.compile = compile_.id;
    return ledger_.count(std::move(row)).id;
}

ProblemRow Scribe::problem(ProblemKind kind, const Obstacle& obstacle, bool with_block) {
    const Untraced scope;
    ProblemRow made{.kind = kind,
                    .cause = obstacle.cause,
                    .code = subject_.row.id,
                    .compile = compile_.id,
                    .file = subject_.row.file,
                    .line = subject_.row.line};
    made.title = cut(obstacle.type, limits::value_text, "…");
    made.message.text = cut(obstacle.message(), limits::message, limits::cut_mark);
    made.verdict = obstacle.verdict;
    made.subject = obstacle.subject;
    if (ledger_.lastStep() >= compile_.first_step) made.step = ledger_.lastStep();
    if (frames_.empty()) return made;
    const auto& blamed = *frames_.back()->blamed;
    made.step = frames_.back()->step;
    made.code = blamed.code->row.id;
    made.file = blamed.code->row.file;
    made.line = blamed.code->instructions[static_cast<std::size_t>(blamed.at)].line;
    if (!with_block) return made;
    const auto source = capture::Codes::sourceOf(blamed.live.code()->co_filename, blamed.live.globals());
    for (const auto& each : enclosingStatements(source, made.line)) {
        if (each.keyword != "for" && each.keyword != "while" && each.keyword != "try" && each.keyword != "with")
            continue;
        // What a statement's own header computes is not yet inside it.
        if (each.keyword != "while" && made.line <= each.last_line) continue;
        if (made.block.empty() || made.block == "with")
            std::tie(made.block, made.block_file, made.block_line) = std::tie(each.keyword, made.file, each.line);
    }
    return made;
}

void Scribe::storeRecompile() {
    auto made = guardProblem(ProblemKind::recompile, Cause::guard_failed, subject_, *recompile_);
    made.compile = compile_.id;
    made.earlier = earlier_;
    made.step = compile_.first_step;
    if (given(earlier_) && given(recompile_->step) && recompile_->step < compile_.first_step)
        std::tie(made.step, made.file, made.line) =
            std::tie(recompile_->step, recompile_->line.file, recompile_->line.number);
    ledger_.count(std::move(made));
}

void Scribe::conclude(std::vector<ProblemRow> problems, std::size_t guard_count) {
    const Untraced scope;
    const bool stepped = ledger_.lastStep() >= compile_.first_step;
    compile_.last_step = stepped ? ledger_.lastStep() : StepId{};
    if (!stepped) compile_.first_step = {};
    if (recompile_) storeRecompile();

    VerdictRow verdict{{},
                       subject_.row.id,
                       Place::frame_entry,
                       Outcome::compiled,
                       Cause::traced,
                       compile_.first_step,
                       subject_.row.file,
                       subject_.row.line};
    verdict.compile = compile_.id;
    for (auto& each : problems) {
        each.id = ledger_.count(each);
        if (given(verdict.problem) && each.kind != ProblemKind::error) continue;
        verdict.outcome = each.kind == ProblemKind::error ? Outcome::failed : Outcome::partly_compiled;
        verdict.cause = each.kind == ProblemKind::break_ ? Cause::graph_break : each.cause;
        std::tie(verdict.problem, verdict.step, verdict.file, verdict.line) =
            std::tie(each.id, each.step, each.file, each.line);
    }
    const bool failed = verdict.outcome == Outcome::failed;
    compile_.state = !failed                               ? (stepped ? CompileState::compiled : CompileState::skipped)
                     : verdict.cause == Cause::interrupted ? CompileState::interrupted
                                                           : CompileState::failed;
    attempt_.ending = failed ? AttemptEnding::abandoned : AttemptEnding::finished;
    if (stepped || failed) ledger_.count(std::move(verdict));

    capture::storeBundle(ledger_, compile_.id, BundleKind::guards,
                         outside_.guards().describe(failed ? 0 : guard_count));
    ledger_.append(attempt_);
    ledger_.append(compile_);
    ledger_.storeCounts();
}

void recordRefusal(Journal& journal, Handle subject, const Mismatch& mismatch, int limit) {
    const auto& code = journal.codes.ofCallable(subject);
    auto problem = guardProblem(ProblemKind::skip, Cause::recompile_limit, code, mismatch);
    problem.title = fmt::format("Traced {} times", limit);
    VerdictRow verdict{{}, code.row.id,   Place::frame_entry, Outcome::skipped, Cause::recompile_limit,
                       {}, code.row.file, code.row.line};
    verdict.persists = true;
    verdict.problem = journal.ledger.count(std::move(problem));
    journal.ledger.count(std::move(verdict));
}

}  // namespace unspool::native
