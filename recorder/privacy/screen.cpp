#include "recorder/privacy/screen.h"

#include <unistd.h>
#include <algorithm>
#include <utility>

#include "recorder/format/backend.h"
#include "recorder/format/changes.h"
#include "recorder/format/sizes.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/format/wire.h"
#include "recorder/privacy/graph_values.h"
#include "recorder/privacy/value_flow.h"

namespace unspool::privacy {

/// What a text that nodes or values refer to says about the texts and arguments that go with it.
enum class TextRole : std::uint8_t { none, holds_names, makes_tensor, fills_tensor };

namespace {

TextRole roleOf(std::string_view text) {
    const auto ends_with_any = [&](std::initializer_list<std::string_view> ends) {
        return std::ranges::any_of(ends, [&](std::string_view each) { return text.ends_with(each); });
    };
    if (ends_with_any({"_modules", "_parameters", "_buffers", "__dict__"})) return TextRole::holds_names;
    if (!text.starts_with(R"({"name":)")) return TextRole::none;
    if (contains(text, ".full") || contains(text, "scalar_tensor")) return TextRole::fills_tensor;
    return contains(text, "ensor\"") && !contains(text, "aten.") ? TextRole::makes_tensor
           : contains(text, "array\"")                           ? TextRole::makes_tensor
                                                                 : TextRole::none;
}

template <class Entry, class Change>
void changeEntries(std::string& bytes, const Change& change) {
    auto entries = takeEntries<Entry>(bytes);
    bytes.clear();
    for (auto& each : entries) {
        change(each);
        appendEntry(bytes, each);
    }
}

/// For entries of any kind. A text that could be one of the format's own words is left.
template <class Change>
void changeTexts(std::string& bytes, const Change& change) {
    std::string out(bytes.size() + longest_varint, '\0');
    std::size_t used = 0;
    std::unordered_map<std::string_view, std::string> changed;  // most guards are like many others
    for (std::string_view rest = bytes; !rest.empty();) {
        auto field = takeField(rest);
        if (!field.text.empty() && !couldBeWord(field.text)) {
            const auto [known, is_new] = changed.try_emplace(field.text, field.text);
            if (is_new) change(known->second);
            field.text = known->second;
        }
        out.resize(std::max(out.size(), used + longest_varint + field.text.size()));
        used = static_cast<std::size_t>(putField(out.data() + used, field) - out.data());
    }
    out.resize(used);
    bytes = std::move(out);
}

template <class Change>
void changeLines(std::string& text, const Change& change) {
    Edits edits(text);
    for (const auto line : split(text, '\n')) {
        std::string changed(line);
        change(changed);
        if (changed != line) edits.replace(line, changed);
    }
    edits.apply();
}

}  // namespace

struct Screen::State {
    State(bool keep_data, std::function<bool(std::string_view)> is_name, std::function<void(const ValueRow&)> store)
        : is_recording(store), redactor(keep_data, std::move(is_name)), values(redactor, std::move(store)) {}

    bool is_recording;
    bool reads_environment = false;
    Redactor redactor;
    ValueFlow values;
    std::unordered_set<std::size_t> variables;
    std::unordered_set<FileId> users_files;
    FlatMap<TextId, TextRole> roles;
    std::unordered_map<GraphId, GraphRow> graphs;
    std::unordered_map<NodeId, Doubted> doubted_nodes;
    std::unordered_set<CompileId> folded;
    CompileId latest{};  // that a node was seen of

    /// The program may set a variable at any time.
    void readEnvironment() {
        for (char** each = environ; reads_environment && each != nullptr && *each != nullptr; ++each) {
            const std::string_view variable = *each;
            const auto equals = variable.find('=');
            if (equals != std::string_view::npos && variables.insert(std::hash<std::string_view>()(variable)).second)
                redactor.noteVariable(variable.substr(0, equals), variable.substr(equals + 1));
        }
    }

    TextRole role(TextId text) const { return roles.valueOrDefault(text); }

    bool isFolded(CompileId compile) const { return !is_recording || folded.contains(compile); }

    /// A compiler's error quotes the code that it refused.
    void failure(std::string& text, CompileId compile) const {
        if (isFolded(compile) && contains(text, "tmp")) redactor.code(text, true);
        redactor.message(text);
    }

    /// The one value that PyTorch named at a recompile stays, unless it is a secret.
    void change(Change& change, bool is_named) {
        const auto name = credentialName(change.source);
        bool is_secret = contains(change.source, "environ");
        for (const auto* side : {&change.was, &change.now}) {
            if (isString(*side) && isCredential(name, contentsOf(*side))) redactor.noteCredential(contentsOf(*side));
            is_secret |= isString(*side) && !redactor.secretMark(*side).empty();
        }
        for (auto* side : {&change.was, &change.now}) {
            if (isString(*side) && change.aspect != Aspect::keys) {
                if (is_secret) redactor.note(*side, environment);
                if (is_named && is_recording && change.aspect == Aspect::value && !change.was_dynamic &&
                    (redactor.originsOf(*side) & data) == 0)
                    redactor.note(*side, read);
                redactor.items(*side);
            } else if (change.aspect == Aspect::keys) {
                redactor.items(*side, true);
            } else if (!isNumber(*side)) {
                redactor.message(*side);
            } else if (!redactor.secretMark(*side).empty() ||
                       (!is_named && change.aspect == Aspect::value && isDistinctive(*side))) {
                redactor.items(*side);
            }
        }
        redactor.message(change.source);
        redactor.message(change.check);
    }

    void size(SizeEvent& event) {
        if (event.what == SizeChange::made) redactor.noteAllIn(event.expression, read);
        if (contains(event.source, ".size()") || contains(event.source, ".stride()"))
            redactor.noteAllIn(event.example, read);
        // PyTorch looks into a tensor that holds one integer.
        if (event.source.ends_with(".item()") && isNumber(event.example)) {
            redactor.note(event.example, data);
            redactor.items(event.example);
        }
        if (!event.name.empty()) redactor.note("'" + event.name + "'", in_code);
        for (auto* text : {&event.expression, &event.source, &event.example}) redactor.message(*text);
    }

    /// A script needs PyTorch's switches. Any other variable is only named.
    void setting(SettingEntry& setting) {
        if (setting.owner != "environment") return static_cast<void>(redactNode(redactor, setting.value));
        const bool is_switch =
            isString(setting.value) && isNumber(contentsOf(setting.value)) && !isDistinctive(contentsOf(setting.value));
        if (!is_switch) setting.value = R"({"withheld":"str"})";
    }

    void cache(CacheEntry& cache, CompileId compile) const {
        redactor.message(cache.reason);
        redactor.message(cache.guard);
        changeLines(cache.parts, [&](std::string& line) {
            const auto name = std::string_view(line).substr(0, line.find('\t'));
            if (contains(name, "config")) return redactor.secrets(line);
            auto value = line.substr(line.rfind('\t') + 1);
            if (isFolded(compile) && !redactor.keepsData() && contains(name, "example_inputs")) value = "<data>";
            redactor.message(value);
            line.replace(line.rfind('\t') + 1, std::string::npos, value);
        });
    }

    /// Its numbers are the few that its finding needs. Its texts of several lines are a script, and a list of paths.
    void comparison(std::string& text) const {
        if (contains(text, "\nimport ")) return redactor.code(text, false);
        if (isString(text)) return redactor.items(text);
        if (!isNumber(text) && !contains(text, ".py")) redactor.message(text);
    }
};

Screen::Screen(bool keep_data, std::function<bool(std::string_view)> is_name,
               std::function<void(const ValueRow&)> store_again, Environment environment)
    : state_(std::make_unique<State>(keep_data, std::move(is_name), std::move(store_again))) {
    state_->reads_environment = state_->is_recording && environment == Environment::of_program;
    state_->readEnvironment();
}

Screen::~Screen() = default;

void Screen::see(const StepRow& row) {
    state_->values.see(row);
}

void Screen::see(const LinkRow& row) {
    state_->values.see(row);
}

void Screen::see(const SlotRow& row) {
    state_->values.see(row);
}

void Screen::see(const FirstItemsRow& row) {
    state_->values.see(row);
}

void Screen::see(const TrackerRow& row) {
    state_->values.see(row);
}

void Screen::see(const FileRow& row) {
    if (row.user) state_->users_files.insert(row.id);
}

void Screen::see(const GraphRow& row) {
    state_->graphs[row.id] = row;
}

void Screen::redactField(std::string& text) {
    state_->redactor.message(text);
}

void Screen::redact(MetaRow& row) {
    if (row.key != "died_of") return;
    state_->readEnvironment();
    redactField(row.value);
}

void Screen::redact(TextRow& row) {
    auto& state = *state_;
    state.values.see(row);
    const auto role = roleOf(row.body);
    if (role != TextRole::none) state.roles[row.id] = role;
    if (row.body.starts_with(R"({"name":)")) return;
    if (startsWithAny(row.body, {"{\"", "[{\"", "\""}) || isNumber(row.body)) {
        redactNode(state.redactor, row.body, {.strings = true, .distinctive = true});
    } else if (state.role(row.prefix) != TextRole::holds_names && row.body.find_first_of("'\"") != std::string::npos) {
        redactField(row.body);
    }
}

void Screen::redact(SourceRow& row) {
    if (state_->users_files.contains(row.file)) state_->redactor.source(row.source.text);
}

void Screen::redact(InstructionRow& row) {
    state_->values.see(row);
    if (row.argument.find_first_of("'\"") == std::string::npos) return;
    const auto mark = isString(row.argument) ? state_->redactor.secretMark(row.argument) : "";
    if (!mark.empty()) row.argument = mark;
    state_->redactor.secrets(row.argument);
}

void Screen::redact(CompileRow& /*row*/) {
    state_->readEnvironment();
}

void Screen::redact(ValueRow& row) {
    state_->values.redact(row);
}

void Screen::redact(ProblemRow& row) {
    auto& state = *state_;
    state.readEnvironment();
    Change named{Aspect::value, row.guard, 0, row.was, row.now};
    bool is_first = true;
    changeEntries<Change>(row.changes.text, [&](Change& each) {
        if (is_first) std::tie(named.aspect, named.was_dynamic) = std::tie(each.aspect, each.was_dynamic);
        state.change(each, std::exchange(is_first, false));
    });
    state.change(named, true);
    std::tie(row.guard, row.was, row.now) = std::tie(named.source, named.was, named.now);

    // Where PyTorch cannot take an array, it prints it, with nothing to mark it as one.
    if (contains(row.title, "ndarray to Tensor") && !row.context.empty() && !state.redactor.keepsData()) {
        if (const auto at = row.message.text.rfind(row.context); at != std::string::npos)
            row.message.text.replace(at, row.context.size(), "<data>");
        row.context = "<data>";
    }
    state.failure(row.message.text, row.compile);
    for (auto* text : {&row.title, &row.explanation, &row.context, &row.hints}) redactField(*text);
    changeLines(row.traceback.text, [&](std::string& line) {
        line.starts_with("  ") ? state.redactor.secrets(line) : state.redactor.message(line);
    });
}

void Screen::redact(NodeRow& row) {
    auto& state = *state_;
    const auto& graph = state.graphs[row.graph];
    const auto role = state.role(row.target);
    const bool is_folded = graph.stage == Stage::optimised && state.isFolded(graph.compile);
    const Doubted doubted{role == TextRole::makes_tensor, is_folded, is_folded && role == TextRole::fills_tensor,
                          row.op == NodeOp::output, row.op == NodeOp::output};
    if (doubted.listed || doubted.floats || doubted.strings) state.doubted_nodes[row.id] = doubted;
    state.latest = graph.compile;
    if (redactNode(state.redactor, row.arguments, doubted)) state.folded.insert(graph.compile);
}

void Screen::redact(MemberRow& row) {
    auto& state = *state_;
    state.redactor.nodeName(row.name, row.position);
    if (row.arguments.empty()) return;
    if (!state.is_recording) state.doubted_nodes.try_emplace(row.node, Doubted{true});
    const auto found = state.doubted_nodes.find(row.node);
    if (redactNode(state.redactor, row.arguments, found == state.doubted_nodes.end() ? Doubted{} : found->second))
        state.folded.insert(state.graphs[row.graph].compile);
}

void Screen::redact(AttributeRow& row) {
    if (redactNode(state_->redactor, row.description.text, {.strings = true})) state_->folded.insert(state_->latest);
}

void Screen::redact(BundleRow& row) {
    auto& state = *state_;
    auto& bytes = row.entries.text;
    switch (row.kind) {
        case BundleKind::quotes:
        case BundleKind::tensors:
        case BundleKind::phases:
        case BundleKind::kernels:
        case BundleKind::timings:
        case BundleKind::kernel_times:
        case BundleKind::profile: return;
        case BundleKind::sizes: return changeEntries<SizeEvent>(bytes, [&](auto& each) { state.size(each); });
        case BundleKind::settings: return changeEntries<SettingEntry>(bytes, [&](auto& each) { state.setting(each); });
        case BundleKind::caches:
            return changeEntries<CacheEntry>(bytes, [&](auto& each) { state.cache(each, row.compile); });
        case BundleKind::code:
            return changeEntries<ListingEntry>(bytes, [&](auto& each) {
                state.redactor.code(each.text, each.stage >= Stage::optimised && state.isFolded(row.compile));
            });
        case BundleKind::failures:
            return changeTexts(bytes, [&](std::string& text) {
                if (text.find_first_not_of("0123456789,") != std::string::npos) state.failure(text, row.compile);
            });
        case BundleKind::comparisons: return changeTexts(bytes, [&](std::string& text) { state.comparison(text); });
        case BundleKind::bytecode:
            return changeEntries<BytecodeEntry>(bytes, [&](auto& each) {
                if (contains(each.opname, "_CONST")) state.redactor.items(each.argument, !isString(each.argument));
            });
        default: return changeTexts(bytes, [&](std::string& text) { redactField(text); });
    }
}

void Screen::redactRead(const std::any& row) {
    const auto attempt = [&]<class... Rows>(std::tuple<Rows*...> /*kinds*/) {
        return ((row.type() == typeid(Rows*) && (redact(*std::any_cast<Rows*>(row)), true)) || ...);
    };
    attempt(std::tuple<ValueRow*, TextRow*, InstructionRow*, NodeRow*, MemberRow*, AttributeRow*, ProblemRow*,
                       BundleRow*, SourceRow*, MetaRow*, AttemptRow*, VerdictRow*, SymbolRow*>());
}

void Screen::noteCode(std::string& text) {
    state_->redactor.source(text);
    for (const auto line : split(text, '\n')) {
        if (!line.empty()) state_->redactor.noteAllIn(line, in_code);
    }
}

void Screen::noteData(std::string_view literal) {
    if (isNumber(literal) || isString(literal)) state_->redactor.note(literal, data);
}

void Screen::givesData(StepId step) {
    state_->values.givesData(step);
}

void Screen::holdsData(ValueId value) {
    state_->values.holdsData(value);
}

bool Screen::isData(ValueId value) {
    return state_->values.isData(value);
}

void Screen::foldsWeights(CompileId compile) {
    state_->folded.insert(compile);
}

}  // namespace unspool::privacy
