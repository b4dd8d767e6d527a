// Rows as bytes, for the ring and for bundles. Each field is a varint of (number << 2 | type), then any text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "recorder/format/error.h"
#include "recorder/format/row.h"
#include "recorder/format/words.h"

namespace unspool {

/// One column of a row, between its C++ type and its stored form.
struct Field {
    enum class Type : std::uint8_t { null, integer, text, packed };
    Type type = Type::null;
    std::int64_t integer = 0;
    std::string_view text;
};

template <class T>
[[gnu::always_inline]] inline Field toField(const T& value) {
    if constexpr (Id<T>) {
        return given(value) ? Field{Field::Type::integer, raw(value), {}} : Field{};
    } else if constexpr (Worded<T>) {
        return {Field::Type::text, 0, word(value)};
    } else if constexpr (std::is_same_v<T, Packed>) {
        return value.text.empty() ? Field{} : Field{Field::Type::packed, 0, value.text};
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
        return {Field::Type::text, 0, value};
    } else {
        return {Field::Type::integer, static_cast<std::int64_t>(value), {}};
    }
}

/// Numbers are clamped, so that arithmetic on those of a damaged file cannot overflow.
template <class T>
void fromField(const Field& field, T& value) {
    if constexpr (Worded<T>) {
        const auto known = fromWord<T>(field.text);
        if (!known && !couldBeWord(field.text)) throw Damaged("it holds something else where a word belongs");
        value = known.value_or(T::unknown);
    } else if constexpr (std::is_same_v<T, Packed>) {
        value.text = field.text;
    } else if constexpr (std::is_same_v<T, std::string>) {
        value = field.text;
    } else {
        constexpr std::int64_t largest = sizeof(T) == 8 ? std::int64_t{1} << 48 : 1 << 28;
        value = static_cast<T>(field.integer < 0 ? 0 : std::min(field.integer, largest));
    }
}

inline constexpr std::size_t longest_varint = 10;

[[gnu::always_inline]] inline char* putField(char* out, const Field& field) {
    const auto number =
        field.type == Field::Type::integer ? static_cast<std::uint64_t>(field.integer) : field.text.size();
    std::uint64_t head = number << 2U | static_cast<std::uint64_t>(field.type);
    for (; head >= 0x80; head >>= 7U) *out++ = static_cast<char>(head | 0x80U);
    *out++ = static_cast<char>(head);
    return out + field.text.copy(out, field.text.size());
}

template <class Row>
std::size_t roomFor(const Row& row) {
    const auto add = [](const auto&... members) { return ((longest_varint + toField(members).text.size()) + ...); };
    return std::apply(add, row.fields());
}

template <class Row>
char* putRow(char* out, const Row& row) {
    auto put = [out](const auto&... members) mutable { return ((out = putField(out, toField(members))), ...); };
    return std::apply(put, row.fields());
}

/// These take one field off the front of `bytes`. Most are small numbers.
Field takeLongField(std::string_view& bytes);
inline void takeField(std::string_view& bytes, Field& field) {
    std::uint64_t head = 0;
    for (std::size_t at = 0; bytes.size() >= 4 && (bytes[0] & 2) == 0 && at < 4; ++at) {
        head |= static_cast<std::uint64_t>(bytes[at] & 0x7F) << (7 * at);
        if ((bytes[at] & 0x80) != 0) continue;
        bytes.remove_prefix(at + 1);
        field.type = static_cast<Field::Type>(head & 3U);
        field.integer = static_cast<std::int64_t>(head >> 2U);
        field.text = {};
        return;
    }
    field = takeLongField(bytes);
}
inline Field takeField(std::string_view& bytes) {
    Field field;
    takeField(bytes, field);
    return field;
}

template <class Entry>
void appendEntry(std::string& bytes, const Entry& entry) {
    const auto start = bytes.size();
    bytes.resize(start + roomFor(entry));
    bytes.resize(static_cast<std::size_t>(putRow(bytes.data() + start, entry) - bytes.data()));
}

template <class Entry>
Entry takeEntry(std::string_view& bytes) {
    Entry entry;
    std::apply([&](auto&... members) { (fromField(takeField(bytes), members), ...); }, entry.fields());
    return entry;
}

template <class Entry>
std::vector<Entry> takeEntries(std::string_view bytes) {
    std::vector<Entry> entries;
    while (!bytes.empty()) entries.push_back(takeEntry<Entry>(bytes));
    return entries;
}

/// The byte that begins a row of this table in the ring.
char tagOf(std::string_view table);

struct TableShape {
    std::string_view name;
    std::size_t columns;
};

/// Indexed by tag.
const std::vector<TableShape>& tableShapes();

}  // namespace unspool
