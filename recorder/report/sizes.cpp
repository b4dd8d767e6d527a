#include "recorder/report/sizes.h"

#include <algorithm>
#include <span>
#include <utility>

#include "recorder/diagnosis/names.h"
#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"
#include "recorder/report/page.h"

namespace unspool {

std::string_view phraseFor(SizeChange what) {
    switch (what) {
        case SizeChange::made: return "an input's size:";
        case SizeChange::shared: return "also stands for";
        case SizeChange::constant: return "a constant, since its example is";
        case SizeChange::read: return "read from data:";
        case SizeChange::guard: return "guard:";
        case SizeChange::assertion: return "checked when run:";
        case SizeChange::narrowed: return "narrowed:";
        case SizeChange::replaced: return "replaced by";
        case SizeChange::undecided: return "cannot be decided:";
        case SizeChange::assumed: return "taken from the example:";
        case SizeChange::refusal:
        case SizeChange::unknown: break;
    }
    return "unknown:";
}

std::string sizesText(const Recording& recording, std::string_view name) {
    constexpr std::size_t most_events = 8;
    constexpr std::size_t longest_expression = 200;
    const auto all = sizesNamed(recording, name);
    Page page;
    if (all.empty())
        page.line("The recording has no symbolic size.{}",
                  recording.facts().byNative() ? " The native engine makes none." : "");
    CompileId compile{};
    for (const auto* size : all) {
        if (std::exchange(compile, size->compile) != size->compile)
            page.line("{} ({})", nameOfCompiled(recording, compile), compileOf(recording, compile).label);
        std::vector<std::string> facts;
        for (const auto& each : {size->source, size->declared,
                                 size->example.empty() ? "" : size->example + " in this trace", size->symbol}) {
            if (each != size->name) addOnce(facts, each);
        }
        std::string joined;
        for (const auto& each : facts) joined += (joined.empty() ? ": " : "; ") + each;
        page.line("  {}{}", size->name, joined);
        const auto shown = name.empty() ? std::min(size->events.size(), most_events) : size->events.size();
        for (const auto& each : std::span(size->events).first(shown)) {
            page.line("    {:<11} {:<26} {} {}",
                      given(recording.shown(each.step)) ? formatted("step {}", raw(each.step)) : "", each.at.brief(),
                      phraseFor(each.what),
                      name.empty() ? cut(each.expression, longest_expression, "…") : each.expression);
        }
        if (shown < size->events.size())
            page.line("    {} more: unspool sizes {} {}", size->events.size() - shown,
                      shellWord(recording.name().string()), shellWord(size->name));
        page.line("");
    }
    return page.text;
}

}  // namespace unspool
