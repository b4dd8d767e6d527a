#include "recorder/format/words.h"

#include "recorder/format/text.h"

namespace unspool {

std::vector<std::string_view> splitWords(std::string_view list) {
    auto all = split(list, ',');
    for (auto& each : all) {
        each = trimmed(each);
        if (each.ends_with('_')) each.remove_suffix(1);
    }
    return all;
}

}  // namespace unspool
