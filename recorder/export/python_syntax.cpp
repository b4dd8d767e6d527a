#include "recorder/export/python_syntax.h"

#include <algorithm>

#include "recorder/format/formatted.h"
#include "recorder/format/text.h"

namespace unspool {
namespace {

bool isKeyword(std::string_view name) {
    static const auto keywords = split(
        "False None True and as assert async await break class continue def del elif else except finally for from "
        "global if import in is lambda nonlocal not or pass raise return try while with yield __debug__",
        ' ');
    return std::ranges::count(keywords, name) > 0;
}

bool isNameLetter(char letter) {
    return letter == '_' || (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
           (letter >= 'A' && letter <= 'Z');
}

std::string numeral(const std::string& digits, std::string_view allowed) {
    if (digits.empty() || digits.find_first_not_of(allowed) != std::string::npos) throw Damaged("a number is not one");
    return digits;
}

std::string real(const std::string& text) {
    if (text == "inf" || text == "-inf" || text == "nan") return formatted("float(\"{}\")", text);
    return numeral(text, "0123456789.e+-") + (text.find_first_of(".e") == std::string::npos ? ".0" : "");
}

}  // namespace

std::string pythonString(std::string_view text) {
    // A JSON string is a Python one, but for the surrogate pairs that ASCII output would need.
    return oneLine(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

// Inside a class, Python rewrites a name that starts with two underscores and does not end with them.
bool isPlainIdentifier(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, isNameLetter) && (name[0] < '0' || name[0] > '9') &&
           !isKeyword(name) && (!name.starts_with("__") || name.ends_with("__"));
}

std::string pythonAttribute(const std::string& object, std::string_view name) {
    return isPlainIdentifier(name) ? formatted("{}.{}", object, name)
                                   : formatted("getattr({}, {})", object, pythonString(name));
}

std::string Identifiers::take(std::string_view wanted) {
    std::string base(wanted.substr(0, 200));
    std::ranges::replace_if(
        base, [](char letter) { return !isNameLetter(letter); }, '_');
    if (!isPlainIdentifier(base) || base.starts_with("__")) base = "v_" + base;
    auto name = base;
    for (auto suffix = taken_.size(); !taken_.insert(name).second; ++suffix) name = formatted("{}_{}", base, suffix);
    return name;
}

std::string Expressions::refuse(const std::string& what, const std::string& why) const {
    if (!lenient_) throw NotExportable(formatted("cannot export as Python: {} {}", what, why));
    return formatted("unavailable({})", pythonString(what));
}

std::string Expressions::named(const Json& json) {
    const auto name = json.at("name").get<std::string>();
    const auto module = json.value("import", "");
    if (module.empty()) {
        if (name.starts_with("torch._"))
            return refuse(name, "is made by PyTorch as it runs, and has no name to import");
        return refuse(name, "is not defined in a module that can be imported; move it into one, and record again");
    }
    const auto path = split(name, '.');
    if (path.empty() || !isPlainIdentifier(path[0]) || !std::ranges::all_of(split(module, '.'), isPlainIdentifier)) {
        return refuse(name, "is in a module whose name Python cannot import");
    }
    imports.insert(module);
    std::string out(path[0]);
    for (std::size_t index = 1; index < path.size(); ++index) out = pythonAttribute(out, path[index]);
    return json.contains("of") ? out + "(" + value(json["of"]) + ")" : out;
}

std::string Expressions::list(const Json& items) {
    std::string out;
    for (const auto& each : items.get_ref<const Json::array_t&>()) out += (out.empty() ? "" : ", ") + value(each);
    return out;
}

std::string Expressions::value(const Json& json) {
    if (json.is_null()) return "None";
    if (json.is_boolean()) return json.get<bool>() ? "True" : "False";
    if (json.is_number()) return json.dump();
    if (json.is_string()) return pythonString(json.get<std::string>());
    if (json.is_array()) return "[" + list(json) + "]";
    if (json.contains("node")) return node(NodeId{json["node"].get<std::int64_t>()});
    if (json.contains("name")) return named(json);
    if (json.contains("float")) return real(json["float"].get<std::string>());
    if (json.contains("int")) return numeral(json["int"].get<std::string>(), "0123456789-");
    if (json.contains("withheld")) {
        made_up = true;
        return json["withheld"] == "str"   ? R"(withheld(""))"
               : json["withheld"] == "int" ? "withheld(1)"
                                           : "withheld(1.0)";
    }
    if (json.contains("ellipsis")) return "...";
    if (json.contains("device")) return formatted("torch.device({})", pythonString(json["device"].get<std::string>()));
    if (json.contains("tuple")) return "(" + list(json["tuple"]) + (json["tuple"].size() == 1 ? ",)" : ")");
    if (json.contains("size")) return "torch.Size([" + list(json["size"]) + "])";
    if (json.contains("dict")) return "dict([" + list(json["dict"]) + "])";
    for (const auto* type : {"slice", "range", "complex"}) {
        if (json.contains(type)) return formatted("{}({})", type, list(json[type]));
    }
    return refuse(json.value("opaque", "a value"), "is an argument that has no Python spelling");
}

std::string Expressions::arguments(const Json& arguments, std::size_t skip) {
    std::vector<std::string> all;
    const auto& positional = arguments.at(0);
    for (auto index = skip; index < positional.size(); ++index) all.push_back(value(positional.at(index)));
    if (arguments.size() > 1) {
        for (const auto& [name, each] : arguments[1].get_ref<const Json::object_t&>()) {
            all.push_back(isPlainIdentifier(name) ? name + "=" + value(each)
                                                  : formatted("**{{{}: {}}}", pythonString(name), value(each)));
        }
    }
    return formatted("{}", fmt::join(all, ", "));
}

std::string Expressions::index(const Json& json) {
    const auto one = [&](const Json& each) {
        if (!each.contains("slice")) return value(each);
        const auto part = [&](std::size_t at) {
            return each["slice"].at(at).is_null() ? "" : value(each["slice"][at]);
        };
        return part(0) + ":" + part(1) + (part(2).empty() ? "" : ":" + part(2));
    };
    if (!json.contains("tuple") || json["tuple"].size() < 2) return one(json);
    std::string out;
    for (const auto& each : json["tuple"]) out += (out.empty() ? "" : ", ") + one(each);
    return out;
}

}  // namespace unspool
