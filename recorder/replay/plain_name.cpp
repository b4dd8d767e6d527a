#include "recorder/replay/plain_name.h"

#include <vector>

#include "recorder/format/text.h"
#include "recorder/replay/rewrite.h"

namespace unspool {

std::string plainName(std::string source) {
    constexpr std::size_t longest_name = 1000;  // std::regex recurses once for each letter
    static const std::vector<Rewrite> rewrites{
        {"['", R"(\b[LG]\['(\w+)'\])", "$1"},
        {".__dict__[", R"(\.__dict__\['(_modules|_parameters|_buffers)'\])", ".$1"},
        {"._", R"(\.(?:_modules|_parameters|_buffers|__dict__)\['(\d+)'\])", "[$1]"},
        {"._", R"(\.(?:_modules|_parameters|_buffers|__dict__)\['(\w+)'\])", ".$1"},
        {"._orig_mod", R"(\._orig_mod\b)", ""},
        {"___", R"(\b(?:___from_numpy|___as_tensor|___normalize_range_iter)\(([^()]*)\))", "$1"},
        {"list(", R"(\blist\((?:dict\.keys\(([^()]*)\)|([^()]*)\.keys\(\))\)\[(\d+)\])", "list($1$2)[$3]"},
        {"dict.__getitem__(", R"(\bdict\.__getitem__\(([^(),]*), ([^()]*)\))", "$1[$2]"},
        {"kwargs['", R"((^|[^.\w])kwargs\['(\w+)'\])", "$1$2"},
        {"()[", R"(\.(size|stride)\(\)\[(\d+)\])", ".$1($2)"},
        {"__import_", R"(\b__import_)", ""},
        {"_dot_", R"(_dot_)", "."},
    };
    source = cut(source, longest_name, "…");
    for (const auto& each : rewrites) each.applyTo(source);
    return source;
}

}  // namespace unspool
