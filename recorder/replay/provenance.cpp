#include "recorder/replay/provenance.h"

#include <algorithm>

#include "recorder/format/text.h"
#include "recorder/replay/graphs.h"
#include "recorder/replay/moment.h"

namespace unspool {
namespace {

constexpr std::size_t most_symbols = 8;

std::vector<SymbolRow> symbolsOf(const Recording& recording, CompileId compile) {
    return recording.database().all<SymbolRow>(
        "SELECT * FROM symbol WHERE attempt = (SELECT max(id) FROM attempt WHERE compile = ?) ORDER BY step LIMIT 1000",
        compile);
}

Provenance ofSymbol(const SymbolRow& symbol) {
    return {symbol.source.empty() ? symbol.name : symbol.source, symbol.step, symbol.fixed_step, symbol.value};
}

bool mentions(std::string_view text, const std::string& symbol) {
    const auto is_letter = [&](std::size_t at) {
        return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
    };
    for (auto at = text.find(symbol); at != std::string_view::npos; at = text.find(symbol, at + 1)) {
        if (!is_letter(at - 1) && !is_letter(at + symbol.size())) return true;
    }
    return false;
}

/// The comparison in `if peak > 1` is made on the branch's own line. The user wants the line that made `peak`.
std::optional<Provenance> ofTensor(const Recording& recording, const Value& value, const SourceLine& branch) {
    auto node = recording.get<NodeRow>(value.node);
    while (usersLineAt(recording, node.step) == branch) {
        const auto inputs = nodesIn(node.arguments);
        if (inputs.empty() || *std::ranges::max_element(inputs) >= node.id) break;
        node = recording.get<NodeRow>(*std::ranges::max_element(inputs));
    }
    const auto source = recording.text(node.source);
    if (node.op == NodeOp::placeholder && source.empty()) return std::nullopt;  // an earlier graph's output
    return Provenance{source.empty() ? briefOf(recording.text(node.result)) : source,
                      node.op == NodeOp::placeholder ? StepId{} : node.step,
                      {},
                      {}};
}

}  // namespace

SourceLine usersLineAt(const Recording& recording, StepId step) {
    if (!given(step) || step > recording.lastStep()) return {};
    const auto frames = framesAt(recording, step);
    const auto users = std::ranges::find(frames, true, &FramePosition::user);
    return users == frames.end() ? frames.front().line : users->line;
}

std::vector<Provenance> specialisationsOf(const Recording& recording, CompileId compile) {
    std::vector<Provenance> all;
    for (const auto& symbol : symbolsOf(recording, compile)) {
        if (given(symbol.fixed_step) && all.size() < most_symbols) all.push_back(ofSymbol(symbol));
    }
    return all;
}

std::vector<Provenance> provenanceOf(const Recording& recording, const ProblemRow& problem) {
    std::vector<Provenance> all;
    const bool on_data = problem.cause == Cause::data_dependent || problem.trigger == Cause::data_dependent;
    if (!given(problem.step) || (!on_data && problem.cause != Cause::constraint)) return all;
    const auto subject = valueAt(recording, problem.subject, problem.step);
    const auto mentioned = problem.cause == Cause::constraint  ? problem.guard
                           : subject.kind == ValueKind::symbol ? subject.text
                                                               : std::string(firstLine(problem.message.text));
    const auto symbols = recording.database().all<SymbolRow>(
        "SELECT * FROM symbol WHERE attempt = ? ORDER BY step LIMIT 1000", attemptAt(recording, problem.step).id);
    for (const auto& symbol : symbols) {
        const bool read_from_data = symbol.name.starts_with('u') || symbol.name.starts_with("zuf");
        if ((read_from_data || !on_data) && mentions(mentioned, symbol.name) && all.size() < most_symbols)
            all.push_back(ofSymbol(symbol));
    }
    if (!all.empty() || !given(subject.node)) return all;
    if (auto made = ofTensor(recording, subject, usersLineAt(recording, problem.step))) all.push_back(*std::move(made));
    return all;
}

}  // namespace unspool
