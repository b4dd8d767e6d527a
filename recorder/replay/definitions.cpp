#include "recorder/replay/definitions.h"

#include <utility>

#include "recorder/format/statements.h"
#include "recorder/format/text.h"

namespace unspool {

std::vector<Definition> definitionsIn(const std::vector<std::string>& source) {
    constexpr std::size_t deepest = 100;  // Python's own limit of indentation
    struct Scope {
        std::size_t indent;
        std::string qualname;
        std::size_t definition;  // npos for a class
    };
    std::vector<Definition> all;
    std::vector<Scope> scopes;
    int decorated_from = 0;
    for (const auto& logical : logicalLines({source.begin(), source.end()})) {
        while (!scopes.empty() && scopes.back().indent >= logical.indent) scopes.pop_back();
        for (const auto& scope : scopes) {
            if (scope.definition != std::string::npos) all[scope.definition].last_line = logical.last_line;
        }
        if (decorated_from == 0) decorated_from = logical.line;
        if (logical.code.starts_with('@')) continue;
        const int first_line = std::exchange(decorated_from, 0);
        if ((logical.keyword != "def" && logical.keyword != "class") || scopes.size() >= deepest) continue;
        auto name = trimmed(logical.code.substr(logical.code.find(logical.keyword) + logical.keyword.size()));
        name = name.substr(0, name.find_first_of(" ([:"));
        auto qualname = (scopes.empty() ? "" : scopes.back().qualname + ".") + cut(name, 200, "");
        scopes.push_back({logical.indent, qualname, logical.keyword == "def" ? all.size() : std::string::npos});
        if (logical.keyword == "def")
            all.push_back({std::string(name), std::move(qualname), first_line, logical.line, logical.last_line});
    }
    return all;
}

}  // namespace unspool
