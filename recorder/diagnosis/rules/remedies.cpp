#include "recorder/diagnosis/rules/remedies.h"

#include <algorithm>

#include "recorder/diagnosis/facts/obstacle.h"
#include "recorder/diagnosis/facts/whole_parts.h"
#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

Edit editAt(const Code& code, const Span& span, std::string text) {
    return {{code.span().path, span}, std::move(text)};
}

Code topStatementOf(const Code& code) {
    const auto* node = &*code;
    while (node->parent != nullptr && node->parent->parent != nullptr) node = node->parent;
    return code.to(node);
}

/// A line break, and the indentation of a statement. Empty if something else stands before it on its line.
std::string newLineAt(const Code& statement) {
    const auto& span = statement->span;
    const auto indent = statement.tree().textOf({span.line, 0, span.line, span.column});
    return statement.isKnown() && trimmed(indent).empty() ? "\n" + indent : "";
}

/// With `new_line` in place of each line break. An empty line gets no indentation.
std::string withLineBreaks(std::string_view text, const std::string& new_line) {
    std::string out;
    for (std::size_t at = 0; at < text.size(); ++at)
        out += text[at] != '\n' || text.substr(at).starts_with("\n\n") ? std::string(1, text[at]) : new_line;
    return out;
}

void importFor(Suggestion& suggestion, const Code& code, std::string_view module) {
    const auto top = topStatementOf(code);
    const auto text = formatted("import {}\n", module);
    const auto is_same = [&](const Edit& each) { return each.text == text && each.at.path == top.span().path; };
    if (!module.empty() && !code.tree().imports(module, top->span.line) &&
        std::ranges::none_of(suggestion.edits, is_same))
        suggestion.edits.push_back(editAt(top, top->span.before(), text));
}

/// `model` for `model.forward`, too.
Code moduleIn(const Code& subject) {
    return subject->is(Syntax::attribute, "forward") ? subject.part(0) : subject;
}

/// The variable that the call of torch.compile is assigned to.
Code variableOf(const CompileCall& call) {
    const auto outer = call.call.to(call.call->parent);
    return outer->is(Syntax::assignment) && isStored(*outer->part(0)) ? outer.part(0) : Code();
}

/// The options of the call of torch.compile, as they would be passed again.
std::string optionsOf(const FindingTeller& teller) {
    std::string options;
    const auto add = [&](const std::string& each) { options += (options.empty() ? "" : ", ") + each; };
    const auto& call = teller.call.call;
    for (const auto* each : call->parts) {
        if (each->is(Syntax::keyword) || each->is(Syntax::starred, "**")) add(call.to(each).text());
    }
    const auto backend = teller.settings.value("backend");
    if (options.empty() && isOneOf(backend, {"eager", "aot_eager", "cudagraphs"}))
        add(formatted("backend=\"{}\"", backend));
    return options;
}

std::string statementFor(const WholePart& part, const std::string& root, const std::string& options) {
    if (!part.container.empty())
        return formatted("for block in {}: block.compile({})", expressionOfModule(root, part.container), options);
    if (!part.repeats) return formatted("{}.compile({})", expressionOfModule(root, part.paths.front()), options);
    const auto holder = root.empty() ? std::string(between(part.paths.front(), "", ".")) : root;
    return formatted("[each.compile({}) for each in {}.modules() if type(each).__name__ == \"{}\"]", options, holder,
                     part.type);
}

/// Takes the call of torch.compile away, and runs these statements in its place.
void compileInstead(Suggestion& suggestion, const CompileCall& call, const std::vector<std::string>& statements) {
    const auto statement = call.call.statement();
    const auto new_line = newLineAt(statement);
    if (!call.is_users || new_line.empty()) return;
    std::string lines;
    for (const auto& each : statements) lines += each + new_line;
    auto& edits = suggestion.edits;
    if (call.decorator.isKnown()) {
        const auto& span = call.decorator->span;
        if (statement->parent->parent != nullptr) return;
        edits.push_back(editAt(statement, statement->span.before(), lines));
        edits.push_back(editAt(statement, {span.line, 0, span.end_line + 1, 0}, {}));
    } else if (call.subject.isKnown() && isStored(*call.subject)) {
        edits.push_back(editAt(statement, statement->span.before(), lines));
        edits.push_back({call.call.span(), call.subject.text()});
    } else if (call.subject.isKnown() && variableOf(call).isKnown()) {
        edits.push_back({call.call.span(),
                         "(" + call.subject.text() + ")" + new_line + lines.substr(0, lines.size() - new_line.size())});
    }
}

}  // namespace

Suggestion replacing(Suggestion suggestion, const Code& code, const std::string& text) {
    if (!code.isKnown()) return suggestion;
    suggestion.at = code.span();
    if (text.empty()) return suggestion;
    if (contains(text, "torch.") && !contains(code.text(), "torch.")) importFor(suggestion, code, "torch");
    suggestion.edits.push_back({code.span(), text});
    return suggestion;
}

Suggestion runningFirst(const FindingTeller& teller, Suggestion suggestion, const std::string& statement,
                        std::string_view module) {
    const auto* own = usersIn(teller.path);
    auto top = topStatementOf(statementOn(teller.recording, teller.call.is_users ? teller.call.at
                                                            : own == nullptr     ? SourceLine()
                                                                                 : own->at));
    if (!top.isKnown()) return suggestion;
    // Without the call, only the place right after the import of torch is sure to be early enough.
    if (!teller.call.is_users) {
        const auto& all = top.tree().root().parts;
        const auto early =
            std::ranges::find_if(all, [&](auto* each) { return top.tree().imports("torch", each->span.line); });
        if (early == all.end()) return suggestion;
        top = top.to(*early);
    }
    importFor(suggestion, top, "torch");
    importFor(suggestion, top, module);
    suggestion.at = {top.span().path, top->span.before()};
    suggestion.edits.push_back({suggestion.at, statement + "\n"});
    return suggestion;
}

Suggestion runningBefore(Suggestion suggestion, const Code& code, const std::string& statements) {
    const auto statement = code.statement();
    const auto new_line = newLineAt(statement);
    if (new_line.empty() || statement->is(Syntax::if_, "elif")) return suggestion;
    importFor(suggestion, statement, "torch");
    suggestion.at = code.span();
    suggestion.edits.push_back(
        editAt(statement, statement->span.before(), withLineBreaks(statements + "\n", new_line)));
    return suggestion;
}

Suggestion runningAfter(Suggestion suggestion, const Code& code, const std::string& statements) {
    const auto statement = code.statement();
    const auto new_line = newLineAt(statement);
    if (new_line.empty()) return suggestion;
    importFor(suggestion, statement, "torch");
    suggestion.at = code.span();
    // A comment may follow on its last line.
    const int last = statement->span.end_line;
    const int end = static_cast<int>(statement.tree().textOf({last, 0, last, INT32_MAX}).size());
    suggestion.edits.push_back(editAt(statement, {last, end, last, end}, withLineBreaks("\n" + statements, new_line)));
    return suggestion;
}

Suggestion runningUnder(Suggestion suggestion, const Code& code, const std::string& manager, std::string_view module) {
    const auto statement = code.statement();
    const auto new_line = newLineAt(statement);
    const auto text = statement.text();
    if (new_line.empty() || containsAny(text, {"\"\"\"", "'''"}) || statement->kind <= Syntax::try_) return suggestion;
    const std::string indent = contains(new_line, "\t") ? "\t" : "    ";
    importFor(suggestion, statement, module);
    suggestion.at = statement.span();
    suggestion.edits.push_back(
        {statement.span(), "with " + manager + ":" + new_line + indent + withLineBreaks(text, "\n" + indent)});
    return suggestion;
}

Suggestion withOption(const FindingTeller& teller, Suggestion suggestion, std::string_view keyword,
                      const std::string& value) {
    return withKeyword(std::move(suggestion), teller.call.is_users ? teller.call.call : Code(), keyword, value);
}

Suggestion withKeyword(Suggestion suggestion, const Code& call, std::string_view keyword, const std::string& value) {
    if (!call.isKnown()) return suggestion;
    const auto text = formatted("{}={}", keyword, value);
    const auto option = call.to(call.to(call->argument(keyword))->parent);
    suggestion.at = call.span();
    auto& edits = suggestion.edits;
    if (option.isKnown() && !value.empty()) return replacing(std::move(suggestion), option, text);
    if (option.isKnown()) {
        // It takes a comma with it.
        const auto place = std::ranges::find(call->parts, &*option);
        auto span = option->span;
        if (place + 1 != call->parts.end()) {
            std::tie(span.end_line, span.end_column) = place[1]->span.start();
        } else {
            span.end_line = call->span.end_line;
            span.end_column = call->span.end_column - 1;
            if (place - 1 != call->parts.begin() &&
                trimmed(call.tree().textOf(
                    {place[-1]->span.end_line, place[-1]->span.end_column, span.line, span.column})) == ",")
                std::tie(span.line, span.column) = place[-1]->span.end();
        }
        suggestion.at = option.span();
        edits.push_back(editAt(call, span, {}));
    } else if (value.empty()) {
        return suggestion;  // it is passed in some way that the line does not show
    } else if (!call->is(Syntax::call)) {
        edits.push_back(editAt(call, call->span.after(), "(" + text + ")"));
    } else if (const auto& last = *call->parts.back(); !last.is(Syntax::starred, "**")) {
        const auto& end = call->span;
        const auto tail = call.tree().textOf({last.span.end_line, last.span.end_column, end.end_line, end.end_column});
        const auto* comma = call->parts.size() == 1 || contains(tail, ",") ? "" : ", ";
        edits.push_back(
            editAt(call, {end.end_line, end.end_column - 1, end.end_line, end.end_column - 1}, comma + text));
    }
    return suggestion;
}

Suggestion bySetting(const FindingTeller& teller, std::string_view name, bool on, std::string_view effect,
                     std::string changes) {
    const auto statement = teller.settings.toSet(name, on);
    if (statement.empty()) return {};
    return runningFirst(
        teller,
        {SuggestionKind::setting, std::string(name), formatted("Set {}, {}.", statement, effect), std::move(changes)},
        statement);
}

Suggestion withBackend(const FindingTeller& teller, const std::string& backend, std::string_view effect) {
    const auto title = formatted("Compile with backend=\"{}\", {}.", backend, effect);
    auto suggestion =
        withOption(teller, safe(SuggestionKind::option, "backend", title), "backend", '"' + backend + '"');
    // Only Inductor takes these.
    if (teller.call.option("mode").isKnown() || teller.call.option("options").isKnown()) suggestion.edits.clear();
    return asStopgap(std::move(suggestion));
}

Suggestion allowingDynamicSizes(const FindingTeller& teller) {
    return withOption(teller, safe(SuggestionKind::option, "dynamic", "Remove dynamic=False."), "dynamic", {});
}

Suggestion withoutFullgraph(const FindingTeller& teller) {
    if (!teller.fails() || !compileOf(teller.recording, teller.lead.compile).fullgraph || isInExport(teller.path))
        return {};
    const auto* title = "Drop fullgraph=True, and let the graph break there.";
    const auto suggestion = asStopgap(safe(SuggestionKind::option, "fullgraph", title));
    return withOption(teller, suggestion, "fullgraph", teller.call.option("fullgraph").isKnown() ? "" : "False");
}

Suggestion skippedWhenCompiling(const Code& statement, std::string changes) {
    const auto suggestion = unsafe(SuggestionKind::rewrite, "skip_when_compiling",
                                   "Put it under `if not torch.compiler.is_compiling():`.", std::move(changes));
    if (statement->is(Syntax::if_)) {
        const auto test = testOf(statement);
        const bool is_loose = test->is(Syntax::logic, "or") || test->is(Syntax::choice) || test->is(Syntax::named) ||
                              contains(test.text(), "\n");
        return replacing(
            suggestion, test,
            formatted("not torch.compiler.is_compiling() and {}", is_loose ? "(" + test.text() + ")" : test.text()));
    }
    const auto new_line = newLineAt(statement);
    const auto* indent = contains(new_line, "\t") ? "\t" : "    ";
    const bool stands_alone = !new_line.empty() && statement->kind > Syntax::try_;
    return replacing(
        suggestion, statement,
        stands_alone ? "if not torch.compiler.is_compiling():" + new_line + indent + statement.text() : "");
}

Suggestion disablingFunctionOf(const Code& code, std::string_view reason) {
    const auto function = code.to(code->inside(Syntax::function));
    if (!function.isKnown()) return {};
    auto suggestion = safe(SuggestionKind::boundary, "disable",
                           formatted("Put @torch.compiler.disable on {}, {}.", function->text, reason));
    suggestion.at = function.span();
    // It goes under any other decorator, which may make something that is no function.
    const auto last = std::find_if(function->parts.rbegin(), function->parts.rend(),
                                   [](auto* each) { return each->is(Syntax::decorator); });
    const auto new_line = newLineAt(function);
    importFor(suggestion, function, "torch");
    suggestion.edits.push_back(last == function->parts.rend()
                                   ? editAt(function, function->span.before(), "@torch.compiler.disable" + new_line)
                                   : editAt(function, (*last)->span.after(), new_line + "@torch.compiler.disable"));
    return suggestion;
}

Suggestion compilingOnly(const FindingTeller& teller, Suggestion suggestion, const Code& function) {
    const auto& call = teller.call;
    const bool is_plain = function->is(Syntax::function) && !function.part(0)->is(Syntax::decorator);
    // The options may name variables, which are known only where they were written.
    const auto is_constant = [](const SyntaxNode* each) {
        return !each->is(Syntax::keyword) || each->part(0)->is(Syntax::constant);
    };
    if (!is_plain || !call.is_users || newLineAt(function).empty() ||
        !std::ranges::all_of(call.call->parts, is_constant) || !(call.decorator.isKnown() || call.subject.isKnown()) ||
        call.call.resolved().empty())
        return suggestion;
    const auto options = optionsOf(teller);
    importFor(suggestion, function, "torch");
    suggestion.at = function.span();
    suggestion.edits.push_back(
        editAt(function, function->span.before(),
               "@torch.compile" + (options.empty() ? "" : "(" + options + ")") + newLineAt(function)));
    const auto& span = call.decorator->span;
    suggestion.edits.push_back(call.decorator.isKnown()
                                   ? editAt(call.decorator, {span.line, 0, span.end_line + 1, 0}, {})
                                   : Edit{call.call.span(), call.subject.text()});
    return suggestion;
}

std::string nameOfModel(const FindingTeller& teller) {
    const auto& subject = teller.call.subject;
    if (!teller.call.is_users) return "model";
    if (subject.isKnown() && isStored(*subject)) {
        const bool is_method = subject->is(Syntax::attribute) && teller.entry().ends_with("." + subject->text);
        return (is_method ? subject.part(0) : moduleIn(subject)).text();
    }
    return variableOf(teller.call).isKnown() ? variableOf(teller.call).text() : "model";
}

Suggestion compilingWholeParts(const FindingTeller& teller, const CallPath& path, const Site& site) {
    constexpr std::size_t most_parts = 2;
    constexpr std::int64_t least_share = 5;
    const auto& recording = teller.recording;
    if (isInExport(path) || !recording.facts().byDynamo()) return {};
    const auto [in_module, parts] = wholePartsOf(
        recording, teller.finding.entry, pathWithin(recording, teller.finding.entry, moduleOf(recording, path, site)));
    const auto root = in_module ? nameOfModel(teller) : "";
    std::vector<std::string> shown;
    std::vector<std::string> statements;
    for (const auto& each : parts) {
        if (statements.size() == most_parts || each.operations * least_share < parts.front().operations) break;
        // Many modules of one operation each would be many graphs, and none would gain anything.
        const auto statement = statementFor(each, root, {});
        if (each.repeats && each.operations < 3 * std::ssize(each.paths)) continue;
        shown.push_back("`" + statement + "`");
        statements.push_back(statementFor(each, root, optionsOf(teller)));
    }
    if (statements.empty()) return {};
    const auto frames = framesUnder(recording, path, teller.finding.entry);
    const auto outer = frames.size() > 1 && frames.back().owner == Owner::user
                           ? callIn(codeAt(recording, frames.back()), {}).part(0).brief("")
                           : "";
    const bool holds_part = parts.front().paths.front().starts_with(outer + ".");
    const auto left = outer.empty() || in_module || holds_part ? nameOfFunction(recording, path, site) : outer;
    auto suggestion =
        safe(SuggestionKind::boundary, "compile_parts",
             formatted("Compile only the parts that trace whole, with {}, and leave {} outside the compiled code.",
                       listed(shown), left));
    // A few scattered modules are seldom most of a model.
    suggestion.stopgap = in_module && parts.front().container.empty() && parts.front().repeats;
    // A function's own variables mean nothing where it is compiled.
    const auto is_global = [&](const WholePart& each) {
        const auto name = between(each.paths.front(), "", ".");
        const auto found = usersAssignments(recording, teller.call.at.file, name);
        return !found.empty() && found.back()->inside(Syntax::function) == nullptr &&
               found.back()->span.line < teller.call.at.line;
    };
    if (in_module ? !teller.call.decorator.isKnown() : std::ranges::all_of(parts, is_global))
        compileInstead(suggestion, teller.call, statements);
    return suggestion;
}

Suggestion disablingModuleOf(const FindingTeller& teller, const CallPath& path, const Site& site) {
    const auto& recording = teller.recording;
    const auto module = pathWithin(recording, teller.finding.entry, moduleOf(recording, path, site));
    // Under a loop or a block, the frame above would still be lost, and the same advice would follow for that.
    if (module.empty() || teller.fails() || !teller.finding.cost.uncompiled.empty() || !given(teller.finding.entry) ||
        !wholePartsOf(recording, teller.finding.entry, {}).in_module ||
        hasSubmodules(recording, teller.finding.entry, module))
        return {};
    const auto statement =
        formatted("{0}.forward = torch.compiler.disable({0}.forward)", expressionOfModule(nameOfModel(teller), module));
    auto suggestion = asStopgap(
        safe(SuggestionKind::boundary, "disable", formatted("Leave that module uncompiled, with `{}`.", statement)));
    const auto compiling = teller.call.call.statement();
    if (teller.call.is_users && isStored(*teller.call.subject) && !newLineAt(compiling).empty()) {
        importFor(suggestion, compiling, "torch");
        suggestion.edits.push_back(editAt(compiling, compiling->span.before(), statement + newLineAt(compiling)));
    }
    return suggestion;
}

Suggestion settingUpFirst(const FindingTeller& teller, StepId step) {
    const auto& recording = teller.recording;
    auto path = given(step) ? tracedPath(recording, step) : CallPath();
    std::erase_if(path, [](const Site& each) { return !each.isModels(); });
    if (path.size() < 2 || !given(teller.finding.entry) || !teller.entry().ends_with(".forward")) return {};
    const auto call = codeAt(recording, path[1]);
    if (!call->is(Syntax::call) || call->parts.size() != 1 || call.statement().text() != call.text() ||
        call.part(0).text() != "self." + std::string(call->lastName()))
        return {};
    const auto module = pathWithin(recording, teller.finding.entry, moduleOf(recording, path, path[1]));
    const auto statement = formatted("{}.{}()", expressionOfModule(nameOfModel(teller), module), call->lastName());
    auto suggestion =
        unsafe(SuggestionKind::rewrite, "set_up_first",
               formatted("To save the second graph, call `{}` before the first compiled call.", statement),
               "It then sees the mode, the device and the weights that the model has where it is compiled.");
    if (!teller.call.is_users || teller.call.decorator.isKnown()) return suggestion;
    if (isStored(*teller.call.subject)) return runningBefore(std::move(suggestion), teller.call.call, statement);
    return variableOf(teller.call).isKnown() ? runningAfter(std::move(suggestion), teller.call.call, statement)
                                             : suggestion;
}

void suggestOtherChoices(FindingTeller& teller) {
    for (const auto& each : teller.choices) {
        auto suggestion = unsafe(SuggestionKind::rewrite, "configuration",
                                 formatted("Choose another {}, if the model can do without this one.", each.name),
                                 "That changes what the model computes.");
        teller.suggest(asStopgap(replacing(std::move(suggestion), each.code, {})));
    }
}

}  // namespace unspool
