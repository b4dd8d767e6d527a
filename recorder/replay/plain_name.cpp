#include "recorder/replay/plain_name.h"

#include <regex>
#include <vector>

#include "recorder/format/text.h"

namespace unspool {

std::string plainName(std::string source) {
    constexpr std::size_t longest_name = 1000;  // std::regex recurses once for each letter
    static const std::vector<std::pair<std::regex, const char*>> rewrites{
        {std::regex(R"(\b[LG]\['(\w+)'\])"), "$1"},
        {std::regex(R"(\.__dict__\['(_modules|_parameters|_buffers)'\])"), ".$1"},
        {std::regex(R"(\.(?:_modules|_parameters|_buffers|__dict__)\['(\d+)'\])"), "[$1]"},
        {std::regex(R"(\.(?:_modules|_parameters|_buffers|__dict__)\['(\w+)'\])"), ".$1"},
        {std::regex(R"(\._orig_mod\b)"), ""},
        {std::regex(R"(\b(?:___from_numpy|___as_tensor|___normalize_range_iter)\(([^()]*)\))"), "$1"},
        {std::regex(R"(\blist\((?:dict\.keys\(([^()]*)\)|([^()]*)\.keys\(\))\)\[(\d+)\])"), "list($1$2)[$3]"},
        {std::regex(R"(\bdict\.__getitem__\(([^(),]*), ([^()]*)\))"), "$1[$2]"},
        {std::regex(R"((^|[^.\w])kwargs\['(\w+)'\])"), "$1$2"},
        {std::regex(R"(\.(size|stride)\(\)\[(\d+)\])"), ".$1($2)"},
        {std::regex(R"(\b__import_)"), ""},
        {std::regex(R"(_dot_)"), "."},
    };
    source = cut(source, longest_name, "…");
    for (const auto& [pattern, replacement] : rewrites) source = std::regex_replace(source, pattern, replacement);
    return source;
}

}  // namespace unspool
