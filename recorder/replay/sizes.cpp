#include "recorder/replay/sizes.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "recorder/format/formatted.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/replay/bundles.h"
#include "recorder/replay/moment.h"
#include "recorder/replay/plain_name.h"
#include "recorder/replay/size_expression.h"

namespace unspool {

namespace {

/// A name, a quoted string, or one other letter.
std::string_view firstWordOf(std::string_view text) {
    if (text[0] == '\'' || text[0] == '"') return text.substr(0, std::min(text.find(text[0], 1), text.size()) + 1);
    return text.substr(0, std::max<std::size_t>(std::ranges::find_if_not(text, isWordLetter) - text.begin(), 1));
}

std::optional<std::int64_t> integerIn(std::string_view text) {
    // Older versions spell "unbounded" as a number near the largest.
    constexpr std::int64_t largest = std::int64_t{1} << 62;
    std::int64_t number = 0;
    const auto read = std::from_chars(text.data(), text.data() + text.size(), number);
    return read.ec == std::errc() && number < largest && number > -largest ? std::optional(number) : std::nullopt;
}

/// PyTorch may know an input only by its position, as `args[0][1]` or `flat_args[1]`.
std::string withInputNamed(const Recording& recording, const CompileRow& compile, std::string source) {
    constexpr int most_runs = 40;
    if (compile.engine == EngineKind::export_) {
        constexpr std::string_view positional = "args[0][";
        constexpr std::string_view keyword = "args[1]['";
        const auto names = split(recording.code(compile.code).parameters, ',');
        const auto rest = source.find(']', positional.size()) + 1;
        if (source.starts_with(keyword))
            return source.substr(keyword.size(), rest - keyword.size() - 2) + source.substr(rest);
        const auto index = source.starts_with(positional) ? integerIn(source.substr(positional.size())) : std::nullopt;
        const bool is_named =
            index && *index >= 0 && *index + 1 < std::ssize(names) && !names[*index + 1].starts_with('*');
        return is_named ? std::string(names[*index + 1]) + source.substr(rest) : source;
    }
    if (!source.starts_with("flat_args[") && !source.starts_with("args[")) return source;
    for (const auto& run :
         recording.database().all<RunRow>("SELECT * FROM run WHERE first_step BETWEEN ? AND ? LIMIT ?",
                                          compile.first_step, compile.last_step, most_runs)) {
        if (recording.code(recording.get<FrameRow>(run.frame).code).name != "forward") continue;
        for (const auto& each :
             variablesAt(recording, owner(run.frame), SlotKind::local, recording.run(run.id).last_step)) {
            for (const auto& write : historyOf(recording, each.slot, run.first_step, 1)) {
                const auto held = plainName(valueAt(recording, write.value.id, recording.run(run.id).last_step).source);
                if (held.ends_with(']') && source.starts_with(held)) return each.name + source.substr(held.size());
            }
        }
    }
    return source;
}

/// The variable that the instruction's result goes into, or the size of that variable which the symbol is.
std::string variableReadInto(const Recording& recording, const SizeEvent& event) {
    if (!given(event.step) || event.step >= recording.lastStep()) return {};
    const auto next = positionAt(recording, event.step + 1);
    if (next.run.id != recording.step(event.step).run ||
        !(next.opname.starts_with("STORE_FAST") || next.opname == "STORE_DEREF"))
        return {};
    const auto value = valueAt(recording, next.step.top, next.step.id);
    const auto variable = next.instruction.argument.substr(0, next.instruction.argument.find(','));
    if (value.text == event.symbol) return std::string(variable);
    const auto open = value.text.find('[') + 1;
    const auto shape = value.text.substr(open, value.text.find(']') - open);
    const auto sizes = split(shape, ',');
    const auto found = std::ranges::find(sizes, event.symbol, trimmed);
    return value.kind != ValueKind::tensor || found == sizes.end()
               ? ""
               : formatted("{}.size({})", variable, found - sizes.begin());
}

std::string declarationOf(const SizeEvent& event, bool exported) {
    const SizeRange range(event.expression);
    if (!event.name.empty())
        return std::ranges::all_of(event.name, isWordLetter) ? range.asDim(event.name)
                                                             : event.name + ", " + range.words();
    if (event.declared == Declared::unknown) return {};
    if (event.declared == Declared::automatic) return exported ? "Dim.AUTO" : "";
    const std::string how = exported ? "Dim.DYNAMIC" : "mark_dynamic";
    return event.declared == Declared::range ? how + ", " + range.words() : how;
}

bool isExport(const Recording& recording, const CompileRow& compile) {
    const auto caller = recording.find<CallerRow>(compile.caller);
    return compile.engine == EngineKind::export_ ||
           (caller && contains(recording.line(caller->file, 0).path, "/torch/export/"));
}

/// An attempt that Dynamo restarted had an environment of its own.
void dropRestarted(const Recording& recording, const CompileRow& compile, std::vector<SizeEvent>& events) {
    const auto attempt = recording.database().first<AttemptRow>(
        "SELECT * FROM attempt WHERE compile = ? ORDER BY id DESC LIMIT 1", compile.id);
    if (compile.engine != EngineKind::dynamo || !attempt || attempt->number < 2 || !given(attempt->run)) return;
    const auto start = recording.find<RunRow>(attempt->run).value_or(RunRow{}).first_step;
    std::set<int> restarted;
    for (const auto& each : events) {
        if (given(each.step) && each.step < start) restarted.insert(each.environment);
    }
    std::erase_if(events, [&](const SizeEvent& each) { return restarted.contains(each.environment); });
}

class SizeReader {
public:
    SizeReader(const Recording& recording, CompileId id)
        : recording_(recording), compile_(recording.get<CompileRow>(id)) {}

    Sizes read() {
        sizes_.events = bundled<SizeEvent>(recording_.database(), compile_.id, BundleKind::sizes);
        dropRestarted(recording_, compile_, sizes_.events);
        for (auto& each : sizes_.events) {
            if (each.step > recording_.lastStep()) each.step = {};
            if (each.what == SizeChange::made || each.what == SizeChange::constant || each.what == SizeChange::read)
                add(each);
        }
        for (const auto& each : sizes_.events) tell(each);
        // Strides and offsets have symbols too, which matter only if something depends on them.
        std::erase_if(sizes_.all, [](const Size& each) {
            return (contains(each.source, ".stride(") || contains(each.source, ".storage_offset(")) &&
                   each.events.size() < 2;
        });
        return std::move(sizes_);
    }

private:
    std::string sourceOf(const SizeEvent& event) const {
        return withInputNamed(recording_, compile_, plainName(event.source));
    }

    void add(const SizeEvent& event) {
        if (!event.symbol.empty() && !places_.emplace(event.symbol, sizes_.all.size()).second) return;
        Size size{compile_.id, event.symbol, event.name, sourceOf(event), {}, event.example, event};
        if (event.what != SizeChange::read) size.declared = declarationOf(event, isExport(recording_, compile_));
        if (size.name.empty())
            size.name = event.what == SizeChange::read ? variableReadInto(recording_, event) : size.source;
        if (size.name.empty()) size.name = event.symbol;
        if (event.what == SizeChange::constant)
            size.events.push_back({event.what, event.example, modelsLineAt(recording_, event.step), event.step});
        sizes_.all.push_back(std::move(size));
    }

    void tell(const SizeEvent& event) {
        if (event.what == SizeChange::refusal || event.what == SizeChange::constant) return;
        SizeMoment moment{event.what, {}, modelsLineAt(recording_, event.step), event.step};
        if (event.what == SizeChange::made || event.what == SizeChange::read || event.what == SizeChange::narrowed) {
            moment.expression = SizeRange(event.expression).words();
        } else if (event.what == SizeChange::shared) {
            moment.expression = sourceOf(event);
        } else {
            const SizeExpression parsed(event.expression);
            moment.expression =
                (event.example == "False" ? parsed.negated() : parsed).python([&](const std::string& symbol) {
                    return nameOf(symbol);
                });
        }
        for (const auto& symbol :
             event.symbol.empty() ? SizeExpression(event.expression).symbols() : std::vector{event.symbol}) {
            if (const auto place = places_.find(symbol); place != places_.end())
                sizes_.all[place->second].events.push_back(moment);
        }
    }

    std::string nameOf(const std::string& symbol) const { return sizes_.python(symbol); }

    const Recording& recording_;
    CompileRow compile_;
    Sizes sizes_;
    std::map<std::string, std::size_t> places_;
};

struct KnownSizes {
    explicit KnownSizes(const Recording& /*recording*/) {}
    mutable std::map<CompileId, Sizes> by_compile;
};

}  // namespace

SizeRange::SizeRange(std::string_view printed) {
    const auto ends = split(printed.substr(std::min<std::size_t>(printed.size(), 1)), ',');
    if (ends.size() != 2) return;
    low = integerIn(trimmed(ends[0]));
    high = integerIn(trimmed(ends[1]));
}

std::string SizeRange::words() const {
    if (low && high) return *low == *high ? formatted("exactly {}", *low) : formatted("{} to {}", *low, *high);
    return low ? formatted("at least {}", *low) : high ? formatted("at most {}", *high) : "any value";
}

std::string SizeRange::asDim(const std::string& name) const {
    return formatted("Dim('{}'{}{})", name, low && *low > 0 ? formatted(", min={}", *low) : "",
                     high ? formatted(", max={}", *high) : "");
}

SourceLine modelsLineAt(const Recording& recording, StepId step) {
    if (!given(step) || step > recording.lastStep()) return {};
    const auto frames = framesAt(recording, step);
    const auto found = std::ranges::find_if(
        frames, [](const FramePosition& each) { return each.user || !contains(each.line.path, "/torch/"); });
    return found == frames.end() ? frames.front().line : found->line;
}

const Size* Sizes::find(std::string_view symbol) const {
    const auto found = std::ranges::find(all, symbol, &Size::symbol);
    return symbol.empty() || found == all.end() ? nullptr : &*found;
}

std::string Sizes::renamed(std::string_view text) const {
    if (all.empty()) return std::string(text);
    std::string out;
    while (!text.empty()) {
        const auto word = firstWordOf(text);
        const auto* size =
            word.size() > 1 && std::isdigit(static_cast<unsigned char>(word.back())) != 0 ? find(word) : nullptr;
        out += size == nullptr ? std::string(word) : python(word);
        text.remove_prefix(word.size());
    }
    return out;
}

std::string Sizes::textOf(const Value& value) const {
    return value.kind == ValueKind::constant || value.kind == ValueKind::function ? value.text : renamed(value.text);
}

std::string Sizes::python(std::string_view expression) const {
    return SizeExpression(expression).python([this](const std::string& symbol) {
        const auto* size = find(symbol);
        if (size == nullptr) return symbol;
        // A derived Dim's name is an expression.
        return size->origin.name.find_first_of("*+-") == std::string::npos ? size->name : "(" + size->name + ")";
    });
}

const Sizes& sizesOf(const Recording& recording, CompileId compile) {
    auto& known = recording.derived<KnownSizes>().by_compile;
    if (const auto found = known.find(compile); found != known.end()) return found->second;
    return known[compile] = given(compile) ? SizeReader(recording, compile).read() : Sizes{};
}

std::vector<const Size*> sizesNamed(const Recording& recording, std::string_view name) {
    constexpr std::size_t most_listed = 12;
    name = trimmed(name);
    std::vector<const Size*> found;
    std::set<std::string> others;
    for (const auto compile : recording.database().all<CompileId>(
             "SELECT DISTINCT compile FROM bundle WHERE kind = ? ORDER BY compile", BundleKind::sizes)) {
        for (const auto& each : sizesOf(recording, compile).all) {
            if (name.empty() || name == each.name || name == each.source || name == each.symbol) found.push_back(&each);
            if (others.size() < most_listed) others.insert(each.name);
        }
    }
    if (name.empty() || !found.empty()) return found;
    std::string list;
    for (const auto& each : others) list += (list.empty() ? ": try " : ", ") + each;
    throw Error(
        formatted("there is no size '{}'{}", name, list.empty() ? ": the recording has no symbolic size" : list));
}

}  // namespace unspool
