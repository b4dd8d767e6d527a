#include "recorder/html/sources.h"

#include <set>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/text.h"

namespace unspool::html {
namespace {

constexpr std::size_t longest_line = 400;

/// "3–9, 14"
std::string rangesOf(const std::set<int>& lines) {
    std::string out;
    for (const int line : lines) {
        if (!lines.contains(line - 1)) {
            out += formatted("{}{}", out.empty() ? "" : ", ", line);
        } else if (!lines.contains(line + 1)) {
            out += formatted("–{}", line);
        }
    }
    return out;
}

}  // namespace

std::size_t Sources::disclose(const Recording& recording, FileId file, int first, int last) {
    const auto [place, is_new] = indexes_.try_emplace({recording.path(), file}, files_.size());
    if (is_new) files_.push_back({shown(recording.line(file, 0).path), recording.isUsers(file)});
    auto& lines = files_[place->second].lines;
    const auto& text = recording.source(file);
    for (int line = std::max(first, 1); line <= last && line <= std::ssize(text); ++line) {
        if (!lines.contains(line))
            lines[line] = shown(cut(text[static_cast<std::size_t>(line) - 1], longest_line, "…"));
    }
    return place->second;
}

Sources::Count Sources::writeSection(Markup& page, bool keeps_data) const {
    std::map<std::pair<bool, std::string>, std::set<int>> by_path;
    for (const auto& file : files_) {
        for (const auto& [number, text] : file.lines) by_path[{!file.user, file.path}].insert(number);
    }
    Count count{0, std::ssize(by_path)};
    for (const auto& [key, lines] : by_path) count.lines += std::ssize(lines);
    page.add(
        R"(<section id="disclosed"><h2>What this page discloses</h2><p>It holds {} of source from {}, listed below. )"
        "PyTorch's messages{} and the graphs' code may quote further lines. It also holds paths, the names of hosts, "
        "the shapes of tensors, and the strings and numbers that the traced code read. {} Credentials and the "
        "environment are left out. It loads nothing and sends nothing.</p><table>",
        counted(count.lines, "line"), counted(count.files, "file"), shows_fixes ? ", the proved fixes" : "",
        keeps_data ? "It was recorded with --keep-data, so it may also hold the data of inputs and weights."
                   : "It holds no data of tensors or arrays, except the few numbers that a finding quotes.");
    for (const auto& [key, lines] : by_path) {
        page.add(R"(<tr><td class="faint">{}</td><td class="code">{}</td><td>{}</td></tr>)",
                 key.first ? "installed" : "yours", key.second, rangesOf(lines));
    }
    page.add("</table></section>");
    return count;
}

}  // namespace unspool::html
