#include "recorder/logs/source_folder.h"

#include <iconv.h>
#include <fstream>
#include <regex>

#include "recorder/format/error.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::logs {
namespace {

namespace fs = std::filesystem;

/// What one of the first two lines declares, under the name that iconv has for it.
std::string codingOf(std::string_view bytes) {
    static const std::regex declaration(R"(^(?:[^\n]*\n)??[ \t]*#[^\n]*?coding[:=][ \t]*([-\w.]+))");
    std::smatch match;
    const auto start = std::string(bytes.substr(0, 2 * limits::value_text));
    if (!std::regex_search(start, match, declaration)) return "utf-8";
    auto name = lowered(match.str(1));
    std::ranges::replace(name, '_', '-');
    return name == "latin-1" ? "latin1" : name.starts_with("utf-8") ? "utf-8" : name;
}

/// Empty if Python could not have read it either.
std::string decoded(std::string bytes) {
    if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
    auto* converter = iconv_open("utf-8", codingOf(bytes).c_str());
    if (reinterpret_cast<std::intptr_t>(converter) == -1) return {};
    std::string text(4 * bytes.size(), '\0');
    auto *in = bytes.data(), *out = text.data();
    auto left = bytes.size(), room = text.size();
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    text.resize(left == 0 ? text.size() - room : 0);
    std::string lines;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] != '\r' || text[at + 1] != '\n') lines += text[at] == '\r' ? '\n' : text[at];
    }
    return lines;
}

/// The file with the longest ending of `path`. An installed file must at least be in a folder of its package's name.
fs::path fileFor(const fs::path& folder, std::string_view path) {
    const bool is_users = isUsersPath(path);
    const auto package = path.rfind("-packages/");
    const auto last = is_users || package == std::string_view::npos ? path.size() : path.find('/', package) + 1;
    for (std::size_t at = 0; at <= last && at < path.size(); at = std::min(path.find('/', at), path.size()) + 1) {
        const fs::path ending(path.substr(at));
        if (ending.is_absolute() || contains(ending.native(), "../") || (!is_users && !ending.has_parent_path()))
            continue;
        if (std::error_code ignored; fs::is_regular_file(folder / ending, ignored))
            return (folder / ending).lexically_normal();
    }
    return {};
}

}  // namespace

SourceText::SourceText(fs::path file, std::string text)
    : file(std::move(file)),
      text(std::move(text)),
      outline(outlineByIndentation(this->text)),
      lines_(split(this->text, '\n')) {
    for (const auto& each : outline.statements()) {
        if (each.keyword == "def" || each.keyword == "class")
            definitions_.emplace(each.name.substr(each.name.rfind('.') + 1), &each);
    }
}

std::string_view SourceText::line(int number) const {
    return number >= 1 && number <= std::ssize(lines_) ? lines_[static_cast<std::size_t>(number) - 1] : "";
}

const SourceStatement* SourceText::definitionOf(const Frame& frame) const {
    const SourceStatement* innermost = nullptr;
    for (auto [each, end] = definitions_.equal_range(originalName(frame.function)); each != end; ++each) {
        if (each->second->line <= frame.line && frame.line <= each->second->last_line) innermost = each->second;
    }
    return innermost;
}

std::string SourceText::functionAt(int line) const {
    std::string name = "<module>";
    for (const auto& each : outline.statements()) {
        if (each.keyword == "def" && each.line <= line && line <= each.last_line)
            name = each.name.substr(each.name.rfind('.') + 1);
    }
    return name;
}

std::string SourceText::parametersOf(const SourceStatement& definition) const {
    if (!tree_) tree_ = std::make_unique<SyntaxTree>(std::vector<std::string>(lines_.begin(), lines_.end()));
    const auto* function = tree_->statementAt(definition.line);
    if (function == nullptr) return {};
    std::string names;
    for (const auto* each : function->parts) {
        if (each->is(Syntax::parameter)) names += (names.empty() ? "" : ",") + each->text;
    }
    return names;
}

// A log that quotes no line still says which function each line is in.
void SourceText::compareWith(const Frame& frame) {
    if (frame.line == 0) return;
    if (!frame.text.empty()) {
        (trimmed(line(frame.line)) == frame.text ? confirmed_ : refuted_) = true;
    } else if (definitions_.contains(originalName(frame.function))) {
        (definitionOf(frame) != nullptr ? confirmed_ : refuted_) = true;
    }
    refuted_ |= frame.line > std::ssize(lines_);
}

SourceFolder::SourceFolder(const fs::path& folder) {
    if (folder.empty()) return;
    if (std::error_code ignored; !fs::is_directory(folder, ignored))
        throw Error("--source needs a folder, and " + folder.string() + " is none");
    folder_ = fs::absolute(folder);
}

SourceText* SourceFolder::find(const std::string& path) {
    if (folder_.empty() || !path.ends_with(".py")) return nullptr;
    const auto [entry, is_new] = entries_.try_emplace(path);
    const auto file = is_new ? fileFor(folder_, path) : fs::path();
    if (std::error_code ignored; !file.empty() && fs::file_size(file, ignored) <= limits::source_file) {
        std::ifstream stream(file, std::ios::binary);
        entry->second.text = std::make_unique<SourceText>(file, decoded({std::istreambuf_iterator<char>(stream), {}}));
    }
    return entry->second.text.get();
}

bool SourceFolder::hasRefused(const std::string& path) const {
    const auto found = entries_.find(path);
    return found != entries_.end() && found->second.refused;
}

bool SourceFolder::refuseMismatches() {
    bool any = false;
    for (auto& [path, entry] : entries_) {
        if (!entry.text || entry.text->matches()) continue;
        entry = {nullptr, true};
        any = true;
    }
    return any;
}

}  // namespace unspool::logs
