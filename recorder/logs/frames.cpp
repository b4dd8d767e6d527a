#include "recorder/logs/frames.h"

#include "recorder/diagnosis/wording.h"
#include "recorder/format/limits.h"
#include "recorder/format/spelling.h"
#include "recorder/format/text.h"
#include "recorder/logs/limits.h"

namespace unspool::logs {
namespace {

Frame frameOf(std::string_view path, std::string_view function, int line, std::string_view text) {
    constexpr std::size_t longest = 1000;
    Frame frame{cut(path, longest, ""), cut(trimmed(function), limits::value_text, ""), line};
    std::ranges::replace(frame.path, '\\', '/');
    if (text.size() <= longest) frame.text = trimmed(firstLine(trimmed(text)));
    return frame;
}

/// Carets count letters, and a recording's columns count bytes.
void readCarets(Frame& frame, std::size_t indent, std::string_view carets) {
    const auto first = carets.find_first_not_of(' ');
    const auto end = carets.find_last_not_of(' ') + 1;
    const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
    if (first < indent || end > indent + frame.text.size() || !std::ranges::all_of(frame.text, is_ascii)) return;
    frame.column = static_cast<int>(first - indent);
    frame.end_column = static_cast<int>(end - indent);
}

}  // namespace

Frames framesInJson(const Json& stack, const Paths& paths) {
    Frames frames;
    for (const auto& each : itemsOf(stack)) {
        if (frames.size() == most_frames) break;
        const auto& file = memberOf(each, "filename");
        const auto known = paths.find(textOf(file));
        const auto path = file.is_string() ? textOf(file) : known == paths.end() ? "" : known->second;
        frames.push_back(frameOf(path, textOf(each, "name"), lineNumberIn(textOf(each, "line")), textOf(each, "loc")));
    }
    return frames;
}

Frames framesPrintedIn(std::string_view text) {
    Frames frames;
    int under = 0;  // lines since the last frame began
    std::size_t indent = 0;
    for (; !text.empty() && frames.size() < most_frames;
         text.remove_prefix(std::min(firstLine(text).size() + 1, text.size()))) {
        const auto line = firstLine(text);
        const auto words = trimmed(line);
        if (words.starts_with("File \"") && contains(words, ", in ")) {
            frames.push_back(frameOf(between(words, "\"", "\", line "), words.substr(words.rfind(", in ") + 5),
                                     lineNumberIn(between(words, "\", line ", ",")), {}));
            under = 0;
        } else if (!frames.empty() && (words.empty() || !line.starts_with("  "))) {
            break;
        } else if (!frames.empty() && ++under == 1 && !words.starts_with("[Previous line repeated")) {
            frames.back().text = frameOf({}, {}, 0, words).text;
            indent = line.find_first_not_of(' ');
        } else if (under == 2 && words.find_first_not_of("~^") == std::string_view::npos) {
            readCarets(frames.back(), indent, line);
        }
    }
    return frames;
}

std::optional<Frame> frameInComment(std::string_view comment) {
    constexpr std::string_view before_code = ", code: ";
    const auto place = between(comment, "File: ", before_code);
    const auto in = place.rfind(" in ");
    const auto colon = place.rfind(':', in);
    if (in == std::string_view::npos || colon == std::string_view::npos) return std::nullopt;
    return frameOf(place.substr(0, colon), place.substr(in + 4), lineNumberIn(place.substr(colon + 1)),
                   between(comment, before_code, "\n"));
}

std::string_view originalName(std::string_view function) {
    constexpr std::string_view resumed = "torch_dynamo_resume_in_";
    if (!function.starts_with(resumed)) return function;
    function.remove_prefix(resumed.size());
    return function.substr(0, function.rfind("_at_"));
}

// A folder of the user's may be called torch too.
bool isInPyTorch(std::string_view path) {
    constexpr std::string_view folder = "/torch/";
    const auto at = path.rfind(folder);
    return contains(path, "-packages/torch/") ||
           (at != std::string_view::npos &&
            startsWithAny(path.substr(at + folder.size()),
                          {"_", "amp/", "autograd/", "compiler/", "cuda/", "distributed/", "export/", "fx/", "nn/",
                           "onnx/", "optim/", "testing/_", "utils/_", "utils/checkpoint.py", "functional.py",
                           "library.py", "overrides.py"}));
}

bool isUsersPath(std::string_view path) {
    return !path.empty() && !isInPyTorch(path) && !startsWithAny(path, {"<frozen", "<eval_with_key", "<__array"}) &&
           !containsAny(path, {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"});
}

}  // namespace unspool::logs
