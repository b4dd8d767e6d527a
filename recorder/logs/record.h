// One record of a TORCH_TRACE log: a line of JSON, and the lines of text under it.
#pragma once

#include <charconv>
#include <nlohmann/json.hpp>

namespace unspool::logs {

using Json = nlohmann::json;

/// A log may hold any JSON, so these give nothing for a member that is missing or of another type.
inline const Json& memberOf(const Json& object, const char* key) {
    static const Json none;
    const auto found = object.find(key);
    return found == object.end() ? none : *found;
}

inline const Json::array_t& itemsOf(const Json& array) {
    static const Json::array_t none;
    return array.is_array() ? array.get_ref<const Json::array_t&>() : none;
}

/// A string's own text, and a number or a truth as Python prints it.
inline std::string textOf(const Json& value) {
    if (value.is_boolean()) return value == true ? "True" : "False";
    return value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "";
}

inline std::string textOf(const Json& object, const char* key) {
    return textOf(memberOf(object, key));
}

inline double numberOf(const Json& object, const char* key) {
    const auto& value = memberOf(object, key);
    return value.is_number() ? value.get<double>() : 0;
}

/// Zero if the text does not begin with one.
inline int lineNumberIn(std::string_view text) {
    constexpr int last_line = 100'000'000;
    int number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number > 0 && number < last_line ? number : 0;
}

inline Json parsedJson(std::string_view text) {
    return Json::parse(text, nullptr, false);
}

struct Record {
    std::string kind;     // for an artifact, its name
    Json::object_t head;  // all of the JSON
    std::string key;      // of `head`, under which it has its own fields
    std::string process;  // the launcher's prefix, and the process id
    std::string rank;
    std::string label;  // of its compile, as "0/1". Empty outside any
    int attempt = 0;
    std::string payload;

    const Json& at(const std::string& name) const {
        static const Json none;
        const auto found = head.find(name);
        return found == head.end() ? none : found->second;
    }
    const Json& fields() const { return at(key); }
};

}  // namespace unspool::logs
