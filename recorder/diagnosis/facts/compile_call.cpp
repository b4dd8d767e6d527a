#include "recorder/diagnosis/facts/compile_call.h"

#include <algorithm>

#include "recorder/diagnosis/facts/settings.h"
#include "recorder/diagnosis/wording.h"

namespace unspool {

Code CompileCall::option(std::string_view name) const {
    const auto* value = call->argument(name);
    return call.to(value == nullptr ? nullptr : value->parent);
}

CompileCall compileCallOf(const Recording& recording, CompileId compile) {
    const auto place = Settings(recording, compile).value("compile_call");
    const FileId file{std::atoll(place.c_str())};
    if (!given(file) || !recording.find<FileRow>(file)) return {};
    CompileCall found;
    found.at = recording.line(file, std::atoi(place.c_str() + place.find(':') + 1));
    found.is_users = ownerOf(recording, found.at) == Owner::user;
    const auto statement = statementOn(recording, found.at);
    std::vector<Code> calls;
    for (const auto* each : statement->all()) {
        if (each->statement() != &*statement && each->span.line != found.at.line)
            continue;  // a block may be on the line
        const auto code = statement.to(each);
        if (each->is(Syntax::decorator) && code.part(0).resolved() == "torch.compile") {
            found.decorator = code;
            found.call = code.part(0);
            return found;
        }
        const auto name = each->is(Syntax::call) ? code.resolved() : "?";
        if (name == "torch.compile" || (name.empty() && each->lastName() == "compile")) calls.push_back(code);
    }
    if (calls.size() > 1) std::erase_if(calls, [&](const Code& each) { return each->span.line != found.at.line; });
    if (calls.size() != 1) return found;
    found.call = calls.front();
    found.subject =
        found.call.resolved().empty() ? found.call.part(0).part(0) : found.call.to(found.call->argument("model", 0));
    return found;
}

CompileCall exportCallOn(const Recording& recording, const CallPath& path) {
    const auto outermost =
        std::find_if(path.rbegin(), path.rend(), [](const Site& each) { return isInExport({each}); });
    if (outermost == path.rend()) return {};
    const auto caller = std::find_if(outermost.base(), path.end(), [](const Site& each) { return each.isModels(); });
    if (caller == path.end()) return {};
    CompileCall found;
    found.at = caller->at;
    found.is_users = caller->owner == Owner::user;
    const auto statement = statementOn(recording, caller->at);
    for (const auto* each : statement->header()) {
        if (each->is(Syntax::call) &&
            isOneOf(statement.to(each).resolved(),
                    {"torch.export.export", "torch.export.draft_export", "torch.onnx.export"}))
            found.call = statement.to(each);
    }
    return found;
}

}  // namespace unspool
