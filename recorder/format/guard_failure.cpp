#include "recorder/format/guard_failure.h"

#include <regex>

#include "recorder/format/text.h"

namespace unspool {

namespace {

constexpr std::size_t longest_check = 2000;

Change ofTensor(const std::string& source, const std::string& words) {
    static const std::regex sized(R"(^(size|stride) mismatch at index (\d{1,3})\. expected (\d+), actual (\d+).*)");
    static const std::regex property(R"(^(dtype|rank|dispatch key set|device) mismatch\. expected (.*), actual (.*))");
    std::smatch match;
    if (std::regex_match(words, match, sized))
        return {match[1] == "size" ? Aspect::size : Aspect::stride, source, std::stoi(match[2]), match[3], match[4]};
    if (words.starts_with("requires_grad")) {
        const bool was = contains(words, "requires_grad=1");
        return {Aspect::requires_grad, source, 0, was ? "True" : "False", was ? "False" : "True"};
    }
    if (!std::regex_match(words, match, property)) return {Aspect::condition, source};
    if (const auto aspect = fromWord<Aspect>(match.str(1))) return {*aspect, source, 0, match[2], match[3]};
    // A tensor that was made under inference_mode has no autograd keys.
    const bool was = !contains(match.str(2), "ADInplaceOrView");
    const bool now = !contains(match.str(3), "ADInplaceOrView");
    if (was == now) return {Aspect::condition, source};
    return {Aspect::inference, source, 0, was ? "True" : "False", now ? "True" : "False"};
}

Change ofCheck(const std::string& check) {
    static const std::string name = R"([A-Za-z_][\w.\[\]']*)";
    static const std::regex tensor(R"(^tensor '(.*)' (\w[\w ]* mismatch.*))");
    static const std::regex state(R"(^GLOBAL_STATE changed: ?(.*))");
    static const std::regex freed(R"(^Cache line invalidated because (.*) got deallocated.*)");
    static const std::regex length(R"(^len\((.*)\) [=!]= (\d+)$)");
    static const std::regex equal("^(" + name + R"() (?:==|is) (-?[\d.]+(?:e-?\d+)?|'.*'|True|False|None)$)");
    static const std::regex same("^(" + name + ") is (" + name + ")$");
    static const std::regex checked(R"(^___check_(type|obj)_id\(()" + name + ").*");
    static const std::regex typed(R"(^expected type of '(.*)' to be a tensor type.*)");
    static const std::regex mentioned(R"((?:^|[ (])(?!not |len\(|___|hasattr\(|type\(|list\(|dict\.))" +
                                      ("(" + name + ")"));
    std::smatch match;
    if (std::regex_match(check, match, tensor)) return ofTensor(match[1], match[2]);
    if (std::regex_match(check, match, state)) return {Aspect::mode, std::string(trimmed(match.str(1)))};
    if (check.starts_with("___check_global_state")) return {Aspect::mode};
    if (check.starts_with("___check_torch_function_mode")) return {Aspect::mode, "torch_function_modes"};
    if (check.starts_with("BACKEND_MATCH") || contains(check, "___check_current_backend")) return {Aspect::backend};
    if (check.starts_with("Duplicate tensor"))
        return {Aspect::aliasing, {}, 0, "apart", std::string(trimmed(check.substr(check.find(':') + 1)))};
    if (std::regex_match(check, match, freed)) return {Aspect::identity, match[1]};
    if (std::regex_match(check, match, length)) return {Aspect::length, match[1], 0, match[2]};
    if (std::regex_match(check, match, equal)) return {Aspect::value, match[1], 0, match[2]};
    if (std::regex_match(check, match, same)) return {Aspect::aliasing, match[1], 0, match[2], "apart"};
    if (std::regex_match(check, match, checked))
        return {match[1] == "type" ? Aspect::type : Aspect::identity, match[2]};
    if (std::regex_match(check, match, typed)) return {Aspect::type, match[1], 0, "a tensor"};
    return {Aspect::condition, std::regex_search(check, match, mentioned) ? match.str(1) : ""};
}

}  // namespace

std::string withoutScope(std::string name) {
    for (auto at = name.find("L['"); at != std::string::npos; at = name.find("L['", at)) {
        const auto end = name.find("']", at);
        if (end == std::string::npos) break;
        name.erase(end, 2).erase(at, 3);
    }
    return name;
}

Change readGuardFailure(std::string_view reason) {
    static const std::regex label(R"(^!?(\d+/)+\d+: )");
    static const std::regex place(R"(([^/ #]+:\d+) in )");
    const auto line = std::regex_replace(withoutScope(cut(firstLine(reason), longest_check, "")), label, "");
    const auto end = std::min({line.find("  #"), line.find(" (HINT"), line.size()});
    const std::string check(trimmed(std::string_view(line).substr(0, end)));
    auto change = ofCheck(check);
    change.check = check;
    const auto remark = line.substr(end);
    if (std::smatch match; std::regex_search(remark, match, place)) change.place = match[1];
    return change;
}

bool checkMentions(std::string_view check, std::string_view source) {
    const auto continues = [&](std::size_t at) {
        return at < check.size() && (std::isalnum(static_cast<unsigned char>(check[at])) != 0 || check[at] == '_');
    };
    for (auto at = check.find(source); !source.empty() && at != std::string_view::npos;
         at = check.find(source, at + 1)) {
        if (!continues(at - 1) && (at == 0 || check[at - 1] != '.') && !continues(at + source.size())) return true;
    }
    return false;
}

}  // namespace unspool
