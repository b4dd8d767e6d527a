#include "recorder/replay/likeness.h"

#include <algorithm>
#include <array>

#include "recorder/format/text.h"
#include "recorder/replay/problems.h"

namespace unspool {
namespace {

constexpr int most_depth = 2;
constexpr std::int64_t most_items = 16;
constexpr std::array scalar_types{"NoneType", "bool", "int", "float", "complex", "str", "bytes", "torch.dtype"};

/// One whose text was left out of the recording reads "<int>", and could be anything.
bool isScalar(const Value& value) {
    return !value.text.starts_with('<') && (value.kind == ValueKind::constant || value.kind == ValueKind::lazy) &&
           std::ranges::count(scalar_types, value.type) > 0;
}

/// Dynamo also keeps NumPy arrays and some numbers as tensors.
bool isTensor(const Value& value) {
    return (value.kind == ValueKind::tensor || value.kind == ValueKind::lazy) &&
           (value.type.ends_with("Tensor") || value.type == "Parameter") && contains(value.text, "[") &&
           !contains(value.tracker, "Unspecialized");
}

/// Both read "f32[2, s0] cpu".
bool tensorsContradict(std::string_view left, std::string_view right) {
    const auto dtype = [](std::string_view text) { return text.substr(0, text.find('[')); };
    const auto device = [](std::string_view text) { return text.substr(text.rfind(']') + 1); };
    const auto inside = [](std::string_view text) {
        return text.substr(0, text.rfind(']')).substr(text.find('[') + 1);
    };
    if (dtype(left) != dtype(right) || device(left) != device(right)) return true;
    // A size such as Max(1, s0) has a comma of its own.
    if (contains(left, "(") || contains(right, "(")) return false;
    const auto fit = [](std::string_view one, std::string_view other) {
        const auto symbolic = [](std::string_view size) {
            return size.find_first_not_of(" 0123456789") != std::string_view::npos;
        };
        return one == other || symbolic(one) || symbolic(other);
    };
    return !std::ranges::equal(split(inside(left), ','), split(inside(right), ','), fit);
}

bool isCompared(const Value& value) {
    return value.type == "list" || value.type == "tuple" || value.type == "dict" || value.type == "torch.Size";
}

bool contradict(const Sighting& left, const Sighting& right, Accidents accidents, int depth) {
    const auto& one = left.value;
    const auto& other = right.value;
    if (isScalar(one) && isScalar(other)) {
        return one.text != other.text && (accidents == Accidents::counted || one.type == "float" ||
                                          withoutAccidents(one.text) != withoutAccidents(other.text));
    }
    if (isTensor(one) && isTensor(other)) return tensorsContradict(one.text, other.text);
    const bool holds_items = one.kind == ValueKind::sequence || one.kind == ValueKind::mapping;
    if (!holds_items || one.kind != other.kind || !isCompared(one) || !isCompared(other)) return false;
    if (one.length != other.length) return true;
    for (std::int64_t index = 0; depth < most_depth && index < std::min(one.length, most_items); ++index) {
        const auto item = [&](const Sighting& whole) {
            const auto slot = whole.value.slotOf(SlotKind::item, index);
            return Sighting{whole.recording, variableAt(whole.recording, {}, slot, whole.at).value, whole.at};
        };
        if (contradict(item(left), item(right), accidents, depth + 1)) return true;
    }
    return false;
}

}  // namespace

bool isWithheld(const Value& value) {
    return value.text == "<int>" || value.text == "<float>" || value.text == "<environment>" ||
           value.text == "<credential>";
}

bool contradict(const Sighting& left, const Sighting& right, Accidents accidents) {
    return contradict(left, right, accidents, 0);
}

}  // namespace unspool
