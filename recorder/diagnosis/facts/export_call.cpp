#include "recorder/diagnosis/facts/export_call.h"

#include <algorithm>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/replay/violations.h"

namespace unspool {

InputSize::InputSize(std::string_view source) {
    const auto end = source.rfind(".size(");
    if (end == std::string_view::npos) return;
    dimension = between(source.substr(end), "(", ")");
    const auto parts = split(source.substr(0, end), '[');
    if (parts.empty() || contains(parts.front(), ".")) return;
    input = parts.front();
    for (const auto each : std::span(parts).subspan(1)) keys.emplace_back(between(each, "", "]"));
    if (input != "args" || keys.empty()) return;
    input = formatted("args[{}]", keys.front());
    keys.erase(keys.begin());
}

ExportCall::ExportCall(const Recording& recording, CompileId compile, const CompileCall& call)
    : call(call.is_users ? call.call : Code()) {
    const auto& node = *this->call;
    model = this->call.to(node.argument("mod", 0) != nullptr ? node.argument("mod", 0) : node.argument("model"));
    examples = this->call.to(node.argument("args", 1));
    const auto& row = compileOf(recording, compile);
    if (const auto* refusal = refusalOf(recording, compile)) {
        for (const auto each : split(refusal->source, ',')) inputs.emplace_back(each);
    } else if (row.engine == EngineKind::export_) {
        for (const auto each : split(recording.code(row.code).parameters, ',')) {
            if (each.starts_with('*')) break;
            if (each != "/") inputs.emplace_back(each);
        }
        if (!inputs.empty()) inputs.erase(inputs.begin());
    }
}

std::optional<std::size_t> ExportCall::positionOf(const InputSize& size) const {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        if (inputs[index] == size.input || size.input == formatted("args[{}]", index)) return index;
    }
    return std::nullopt;
}

Code ExportCall::entryOf(std::string_view source) const {
    const InputSize size(source);
    const auto position = positionOf(size);
    if (!position) return {};
    const auto shapes = valueBehind(call.to(call->argument("dynamic_shapes")));
    auto entry = itemOf(shapes, shapes->text == "{" ? "'" + inputs[*position] + "'" : std::to_string(*position));
    for (const auto& each : size.keys) entry = itemOf(entry, each);
    return itemOf(entry, size.dimension);
}

Code usersDim(const Recording& recording, FileId near, const std::string& name) {
    const auto is_name = [&](const SyntaxNode* each) {
        return each->is(Syntax::constant, '"' + name + '"') || each->is(Syntax::constant, "'" + name + "'");
    };
    const auto declares = [&](const Code& call) {
        return isOneOf(call->lastName(), {"Dim", "dims"}) && std::ranges::any_of(call->parts, is_name);
    };
    const auto calls = usersCalls(recording, near, declares, 1);
    return calls.empty() ? Code() : calls.front();
}

CompileId onlyExport(const Recording& recording) {
    const auto all = recording.database().all<CompileId>(
        "SELECT id FROM compile WHERE engine = ? AND state = ? LIMIT 2", EngineKind::export_, CompileState::compiled);
    return all.size() == 1 ? all.front() : CompileId{};
}

}  // namespace unspool
