#include "recorder/format/wrapper_calls.h"

#include <map>
#include <utility>

#include "recorder/format/spelling.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

using Definitions = std::map<std::string, std::pair<int, int>, std::less<>>;

/// A kernel is a string that `async_compile` is given, or since PyTorch 2.16 a function under `triton.jit`.
Definitions kernelsDefinedIn(const std::vector<std::string_view>& lines) {
    constexpr std::string_view quoted = " = async_compile.";
    Definitions defined;
    for (std::size_t first = 0; first < lines.size(); ++first) {
        const auto line = lines[first];
        auto last = first;
        std::string_view name;
        if (contains(line, quoted) && !line.starts_with(' ')) {
            name = line.substr(0, line.find(quoted));
            while (!line.ends_with(')') && last + 1 < lines.size() && !startsWithAny(lines[last], {"'''", "])"}))
                ++last;
        } else if (line.starts_with("def ") && first > 0 && lines[first - 1].starts_with("@triton.jit")) {
            name = line.substr(4, line.find('(') - 4);
            for (auto next = first + 1; next < lines.size(); ++next) {
                if (trimmed(lines[next]).empty()) continue;
                if (!startsWithAny(lines[next], {" ", "\t", ")"})) break;
                last = next;
            }
        } else {
            continue;
        }
        defined[std::string(name)] = {static_cast<int>(first + 1), static_cast<int>(last + 1)};
        first = last;
    }
    return defined;
}

/// "f" for `f(…)` and for `buf0 = f(…)`.
std::string_view calleeOnLine(std::string_view line) {
    if (!contains(line, "(")) return {};
    line = trimmed(line.substr(0, line.find('(')));
    if (const auto equals = line.find(" = "); equals != std::string_view::npos) line.remove_prefix(equals + 3);
    return std::ranges::all_of(line, [](char letter) { return isWordLetter(letter) || letter == '.'; }) ? line : "";
}

}  // namespace

std::vector<WrapperCall> callsInWrapper(std::string_view code) {
    constexpr std::string_view sources = "Source Nodes: [";
    const auto lines = split(code, '\n');
    const auto defined = kernelsDefinedIn(lines);
    std::map<int, int> bodies;
    for (const auto& [name, extent] : defined) bodies.insert(extent);

    std::vector<WrapperCall> calls;
    std::vector<std::string> commented;
    for (int number = 1; number <= std::ssize(lines); ++number) {
        const auto line = lines[static_cast<std::size_t>(number - 1)];
        if (const auto body = bodies.find(number); body != bodies.end()) number = body->second;
        if (!line.starts_with(' ')) continue;
        if (trimmed(line).starts_with('#')) {
            if (!contains(line, sources)) continue;
            const auto names = line.substr(line.find(sources) + sources.size());
            commented.clear();
            for (const auto name : split(names.substr(0, names.find(']')), ',')) commented.emplace_back(trimmed(name));
            continue;
        }
        auto callee = calleeOnLine(line);
        const bool launches = callee.ends_with(".run");
        if (launches) callee.remove_suffix(4);
        const auto known = defined.find(callee);
        const bool is_operator = startsWithAny(callee, {"extern_kernels.", "torch.ops.", "aten."});
        if (known == defined.end() && !is_operator && !(launches && contains(line, "stream="))) continue;
        const auto [first, last] = known == defined.end() ? std::pair(0, 0) : known->second;
        calls.push_back({std::string(callee), is_operator, first, last, number, std::exchange(commented, {})});
    }
    return calls;
}

}  // namespace unspool
