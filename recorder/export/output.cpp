#include "recorder/export/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "recorder/format/files.h"
#include "recorder/format/formatted.h"
#include "recorder/format/text.h"
#include "recorder/storage/schema.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view stamp_words = "Written by unspool, checksum ";
constexpr std::size_t checksum_digits = 16;

/// Of all but the checksum's own digits. Line ends and a byte order mark may change without being an edit.
std::string checksumOf(std::string_view before, std::string_view after) {
    if (before.starts_with("\xef\xbb\xbf")) before.remove_prefix(3);
    auto text = std::string(before).append(after);
    std::erase(text, '\r');
    return formatted("{:016x}", stableHash(text));
}

std::string lastBytesOf(const fs::path& path, std::uintmax_t most) {
    const auto size = fs::file_size(path);
    std::string bytes(std::min(size, most), '\0');
    std::ifstream file(path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(size - bytes.size())).read(bytes.data(), std::ssize(bytes));
    return bytes;
}

/// Empty if the file is stamped and unchanged. The user's file may be huge, so its end is read first.
std::string_view whyNotOwn(const fs::path& path) {
    if (lastBytesOf(path, 4096).find(stamp_words) == std::string::npos)
        return "it exists, and unspool did not write it";
    const auto whole = lastBytesOf(path, UINTMAX_MAX);
    const std::string_view text = whole;
    const auto digits = std::min(text.rfind(stamp_words) + stamp_words.size(), text.size());
    const auto rest = text.substr(std::min(digits + checksum_digits, text.size()));
    const bool unchanged = text.substr(digits, checksum_digits) == checksumOf(text.substr(0, digits), rest);
    return unchanged ? "" : "it has been changed since unspool wrote it";
}

[[noreturn]] void refuseToWrite(const fs::path& path, const std::string& why = std::generic_category().message(errno)) {
    throw Error(formatted("cannot write {}: {}", path.string(), why));
}

}  // namespace

std::string stamped(std::string contents, Remark remark) {
    std::string_view after = remark == Remark::zip ? "" : "\n";
    switch (remark) {
        case Remark::python: contents += "\n# "; break;
        case Remark::dot: contents += "// "; break;
        case Remark::markup:
            contents += "<!-- ";
            after = " -->\n";
            break;
        case Remark::json:  // as the last member of the outermost object
            contents.resize(contents.find_last_not_of(" \n", contents.rfind('}') - 1) + 1);
            contents += ",\n \"stamp\": \"";
            after = "\"\n}\n";
            break;
        case Remark::zip:  // an archive ends with the length of its comment
            if (contents.ends_with(std::string_view("\0\0", 2)))
                contents[contents.size() - 2] = static_cast<char>(stamp_words.size() + checksum_digits);
            break;
        case Remark::png: break;  // readers stop at a picture's last chunk
    }
    contents += stamp_words;
    contents += checksumOf(contents, after);
    return contents.append(after);
}

void requireReplaceable(const fs::path& path, Replace replace) {
    if (looksLikeRecording(path)) refuseToWrite(path, "it is a recording, so it was left as it is");
    std::error_code ignored;
    if (replace == Replace::any || !fs::is_regular_file(path, ignored) || fs::is_empty(path, ignored)) return;
    if (const auto why = whyNotOwn(path); !why.empty())
        refuseToWrite(path,
                      formatted("{}. Give another name, or replace it with --force (in Python, force=True)", why));
}

Draft::Draft(const fs::path& path, std::string_view text, Replace replace) : shown_(path) {
    std::error_code ignored;
    const auto status = fs::status(path, ignored);
    // A device or pipe, such as /dev/stdout, is written to, never replaced.
    const bool direct = fs::exists(status) && !fs::is_regular_file(status);
    if (!direct) {
        if (fs::exists(status) && access(path.c_str(), W_OK) != 0) refuseToWrite(path);
        requireReplaceable(path, replace);
        target_ = resolved(path);
        draft_ =
            target_.parent_path() / formatted(".{}.{}.draft", target_.filename().string().substr(0, 100), getpid());
    }
    const int descriptor = direct ? open(path.c_str(), O_WRONLY | O_CLOEXEC)
                                  : open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) refuseToWrite(path);
    for (ssize_t written = 0; !text.empty() && written >= 0;) {
        written = write(descriptor, text.data(), text.size());
        text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
    }
    const int code = errno;
    if (close(descriptor) != 0 || !text.empty()) {
        unlink(draft_.c_str());
        refuseToWrite(path, std::generic_category().message(code));
    }
    if (!direct && fs::exists(status)) fs::permissions(draft_, status.permissions(), ignored);
}

Draft::~Draft() {
    unlink(draft_.c_str());
}

void Draft::publish() {
    if (!draft_.empty() && rename(draft_.c_str(), target_.c_str()) != 0) refuseToWrite(shown_);
}

void writeWhole(const fs::path& path, std::string_view text, Replace replace) {
    Draft(path, text, replace).publish();
}

}  // namespace unspool
