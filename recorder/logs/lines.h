// The lines of a file, which may be compressed with gzip, without holding more than one.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

struct gzFile_s;

namespace unspool::logs {

class Lines {
public:
    explicit Lines(const std::filesystem::path& path);

    /// Without its LF or CRLF. Valid until the next call.
    std::optional<std::string_view> next();
    bool isBinary() const;
    /// Whether the compressed stream ended early, or was damaged.
    bool isBroken() const { return broken_; }
    std::size_t bytesRead() const { return read_; }

private:
    bool fill();

    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
    std::string buffer_;
    std::size_t start_ = 0, read_ = 0;
    bool broken_ = false;
};

}  // namespace unspool::logs
