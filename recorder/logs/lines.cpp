#include "recorder/logs/lines.h"

#include <zlib.h>

#include "recorder/format/error.h"
#include "recorder/format/files.h"
#include "recorder/format/formatted.h"
#include "recorder/logs/limits.h"

namespace unspool::logs {

Lines::Lines(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (!file_) throwSystemError();
    fill();
    if (buffer_.starts_with(byte_order_mark)) start_ = byte_order_mark.size();
}

bool Lines::fill() {
    constexpr unsigned chunk = 256 << 10;
    buffer_.erase(0, std::exchange(start_, 0));
    const auto kept = buffer_.size();
    if (kept > longest_line) throw Error(formatted("a line is longer than the limit of {} MiB", longest_line >> 20U));
    buffer_.resize(kept + chunk);
    const auto got = static_cast<std::size_t>(std::max(gzread(file_.get(), buffer_.data() + kept, chunk), 0));
    buffer_.resize(kept + got);
    read_ += got;
    int code = Z_OK;
    gzerror(file_.get(), &code);
    broken_ |= code != Z_OK;
    return got > 0;
}

bool Lines::isBinary() const {
    return std::string_view(buffer_).substr(0, 256).find('\0') != std::string_view::npos;
}

std::optional<std::string_view> Lines::next() {
    auto end = buffer_.find('\n', start_);
    while (end == std::string::npos) {
        const auto searched = buffer_.size() - start_;
        if (!fill()) break;
        end = buffer_.find('\n', searched);
    }
    if (start_ >= buffer_.size()) return std::nullopt;
    auto line = std::string_view(buffer_).substr(start_, end - start_);
    start_ = std::min(start_ + line.size() + 1, buffer_.size());
    while (line.ends_with('\r')) line.remove_suffix(1);
    return line;
}

}  // namespace unspool::logs
