#include "engine/capture/source_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "engine/capture/outline.h"
#include "recorder/format/limits.h"
#include "recorder/format/text.h"

namespace unspool::capture {

using namespace python;

namespace {

constexpr std::int64_t nanoseconds_a_second = 1'000'000'000;

std::int64_t inNanoseconds(const timespec& time) {
    return time.tv_sec * nanoseconds_a_second + time.tv_nsec;
}

std::int64_t startOfProcess() {
    constexpr std::size_t start_field = 19;  // counting from the state, which follows the name
    std::string status;
    std::getline(std::ifstream("/proc/self/stat"), status);
    const auto fields = split(trimmed(std::string_view(status).substr(status.rfind(')') + 1)), ' ');
    timespec now{};
    timespec uptime{};
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    const auto ticks = fields.size() > start_field ? std::atoll(fields[start_field].data()) : 0;
    return inNanoseconds(now) - inNanoseconds(uptime) + ticks * (nanoseconds_a_second / sysconf(_SC_CLK_TCK));
}

/// When the file was written, if that was after this process began. Otherwise zero.
std::int64_t recentChangeOf(const std::string& path) {
    static const auto start = startOfProcess();
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return 0;
    return inNanoseconds(status.st_ctim) > start ? inNanoseconds(status.st_ctim) : 0;
}

/// Not through linecache, which may hold an earlier text, and whose cache is the program's.
/// In a trial of `unspool fix`, an edited text stands in for the file.
std::string textOnDisk(const std::string& path) {
    if (const auto edited = peek(imported("unspool._fix.inside.sources"_py), "texts"_py)) {
        const auto name = attempt(PyUnicode_DecodeFSDefault(path.c_str()));
        if (const auto found = name ? entry(edited, name) : Handle()) return text(found);
    }
    std::error_code missing;
    const auto size = static_cast<Py_ssize_t>(std::filesystem::file_size(path, missing));
    const auto held = missing ? Object() : attempt(PyBytes_FromStringAndSize(nullptr, size));
    if (!held || !std::ifstream(path, std::ios::binary).read(PyBytes_AS_STRING(held.ptr()), size)) return {};
    return text(call(peek(imported("_frozen_importlib_external"_py), "decode_source"_py), held));
}

bool sameAttribute(Handle left, Handle right, Handle name) {
    const auto one = attribute(left, name);
    const auto other = attribute(right, name);
    return one && other && isTrue(attempt(PyObject_RichCompare(one.ptr(), other.ptr(), Py_EQ)));
}

/// An import hook that rewrites code, as a test runner's does, leaves names that no source could spell.
bool isRewritten(Handle code) {
    const auto names = peek(code, "co_names"_py);
    return std::ranges::any_of(items(names), [](PyObject* each) { return text(each).starts_with('@'); });
}

bool holdsCode(Handle outer, Handle code) {
    if (!outer || !PyCode_Check(outer.ptr())) return false;
    if (sameAttribute(outer, code, "co_firstlineno"_py) && sameAttribute(outer, code, "co_name"_py)) {
        // A module or class may hold functions that were rewritten.
        const bool is_function = (reinterpret_cast<PyCodeObject*>(code.ptr())->co_flags & CO_OPTIMIZED) != 0;
        const auto same = [&](Handle name) { return sameAttribute(outer, code, name); };
        if (isRewritten(code) || (same("co_code"_py) && same("co_names"_py) && same("co_linetable"_py) &&
                                  (!is_function || same("co_consts"_py))))
            return true;
    }
    const auto constants = peek(outer, "co_consts"_py);
    return std::ranges::any_of(items(constants), [&](PyObject* each) { return holdsCode(each, code); });
}

bool wasMadeFrom(Handle code, SourceFile& file) {
    if (!file.module_code && !file.text.empty()) file.module_code = parse(file.text, file.path, true);
    return holdsCode(file.module_code, code);
}

/// The program's own code behind what Dynamo generated from it.
Object beforeDynamo(Handle code) {
    const auto originals = peek(imported("torch._dynamo.utils"_py), "orig_code_map"_py, "values"_py);
    auto found = hold(entry(originals, own(PyLong_FromVoidPtr(code.ptr()))));
    if (!found) found = resumedCode(code);
    return found && !found.is(code) ? beforeDynamo(found) : hold(code);
}

}  // namespace

// A notebook's cell, or a module in an archive, has no file of its own.
std::string textOfFile(Handle path, Handle globals) {
    if (auto found = textOnDisk(text(path)); !found.empty()) return found;
    const auto lines = call(peek(imported("linecache"_py), "getlines"_py), path, globals ? globals : Handle(Py_None));
    return lines ? text(attempt(PyUnicode_Join((""_py).ptr(), lines.ptr()))) : "";
}

Object resumedCode(Handle code) {
    const auto cache = peek(imported("torch._dynamo.resume_execution"_py), "ContinueExecutionCache"_py);
    const auto by_address = peek(attribute(cache, "generated_code_metadata"_py), "values"_py);
    return peek(entry(by_address, own(PyLong_FromVoidPtr(code.ptr()))), "code"_py);
}

std::string folderOf(const char* module) {
    const auto file = text(peek(imported(module), "__file__"_py));
    return file.substr(0, file.rfind('/') + 1);
}

SourceFiles::SourceFiles(RowWriter& writer)
    : writer_(writer), torch_folder_(folderOf("torch")), standard_library_(folderOf("os")) {}

bool SourceFiles::isUsers(const std::string& path) const {
    if (path == "<string>") {  // also what dataclasses and named tuples are made from
        const auto arguments = items(PySys_GetObject("argv"));
        return !arguments.empty() && text(arguments[0]) == "-c";
    }
    if (path.starts_with("<frozen") || path.starts_with("<eval_with_key") || path.starts_with("<__array")) return false;
    const auto under = [&](const std::string& folder) { return !folder.empty() && path.starts_with(folder); };
    return !under(torch_folder_) && !under(standard_library_) && !contains(path, "/site-packages/") &&
           !contains(path, "/dist-packages/");
}

SourceFile& SourceFiles::add(Handle path, bool changed) {
    const auto name = text(path);
    auto& made =
        versions_[name].emplace_back(SourceFile{{writer_.next<FileId>(), name, isUsers(name), changed}, hold(path)});
    writer_.append(made.row);
    return made;
}

SourceFile& SourceFiles::at(Handle path) {
    auto& versions = versions_[text(path)];
    return versions.empty() ? add(path, false) : versions.back();
}

SourceFile& SourceFiles::of(Handle code) {
    const Handle path = reinterpret_cast<PyCodeObject*>(code.ptr())->co_filename;
    const auto name = text(path);
    const auto modified = recentChangeOf(name);
    if (modified == 0) {
        auto& file = at(path);
        if (file.row.user) keepText(file);
        return file;
    }
    const auto original = beforeDynamo(code);
    auto& versions = versions_[name];
    for (auto each = versions.rbegin(); each != versions.rend(); ++each) {
        if (wasMadeFrom(original, *each)) return *each;
    }
    if (std::ranges::count(versions, modified, &SourceFile::modified) == 0) {
        SourceFile now{{}, hold(path), textOnDisk(name)};
        if (wasMadeFrom(original, now)) {
            auto& file = add(path, false);
            file.modified = modified;
            file.module_code = now.module_code;
            store(file, std::move(now.text));
            return file;
        }
    }
    const auto lost = std::ranges::find_if(versions, [](const SourceFile& each) { return each.row.changed; });
    return lost == versions.end() ? add(path, true) : *lost;
}

void SourceFiles::store(SourceFile& file, std::string text) {
    if (text.empty()) return;
    file.stored = true;
    if (file.row.user || file.modified != 0) file.text = text;
    if (text.size() > limits::source_file) text = cut(text, limits::source_file, limits::cut_mark);
    writer_.append(SourceRow{file.row.id, {std::move(text)}});
    // Python 3.10's code has no qualified name, so only the outline can tell a library's `Model.forward`.
    if (file.row.user || PY_VERSION_HEX < 0x030B0000) outline(file);
}

void SourceFiles::keepText(SourceFile& file, Handle globals) {
    if (!file.stored && !file.row.changed) store(file, textOfFile(file.path, globals));
}

const FileOutline& SourceFiles::outline(SourceFile& file) {
    if (file.outline) return *file.outline;
    const auto source = file.text.empty() && file.stored ? textOfFile(file.path, {}) : file.text;
    auto statements =
        source.size() > limits::source_file ? std::vector<SourceStatement>() : statementsOf(source, file.path);
    OutlineRow row{file.row.id};
    for (const auto& each : statements) appendEntry(row.statements.text, each);
    writer_.append(row);
    return file.outline.emplace(std::move(statements));
}

}  // namespace unspool::capture
