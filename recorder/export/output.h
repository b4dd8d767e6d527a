// Writes the files that a user asks for, without destroying one of the user's own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace unspool {

/// What a write may take the place of. It never takes the place of a recording.
enum class Replace : std::uint8_t {
    own,  // an empty file, or a stamped one that nobody has changed
    any,  // --force
};

inline Replace replaceAnyIf(bool force) {
    return force ? Replace::any : Replace::own;
}

/// Where a kind of file has room for a remark.
enum class Remark : std::uint8_t { python, dot, markup, json, zip, png };

/// The contents, ending in a remark that holds their checksum. It tells unspool's file from one that was edited.
std::string stamped(std::string contents, Remark remark);

/// Throws if writing to `path` would destroy what `replace` does not allow.
void requireReplaceable(const std::filesystem::path& path, Replace replace);

/// Written beside its final place, and removed again unless it is put there.
class Draft {
public:
    Draft(const std::filesystem::path& path, std::string_view text, Replace replace);
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    void publish();

private:
    std::filesystem::path shown_, target_, draft_;
};

/// The file appears whole or not at all.
void writeWhole(const std::filesystem::path& path, std::string_view text, Replace replace);

}  // namespace unspool
