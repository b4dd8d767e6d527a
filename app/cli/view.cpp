#include "app/cli/view.h"

#include <fcntl.h>
#include <unistd.h>
#include <array>

#include "recorder/diagnosis/wording.h"
#include "recorder/format/files.h"
#include "recorder/format/formatted.h"
#include "recorder/format/process.h"
#include "recorder/format/text.h"
#include "recorder/logs/input.h"
#include "recorder/replay/job.h"
#include "recorder/replay/problems.h"

namespace unspool::cli {
namespace {

namespace fs = std::filesystem;

/// What the loader says of a library that the window, or this plugin of Qt's, needs. Empty if it has them all.
std::string loaderComplaint(const std::string& program, const fs::path& plugin) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throwSystemError();
    const Descriptor reading(ends[0]);
    Descriptor writing(ends[1]);
    ProcessOptions options{.descriptors = {{STDERR_FILENO, writing.get()}}};
    // By a name that is found along a path, since LD_PRELOAD cannot hold a space.
    if (!plugin.empty())
        options.variables = {{"LD_PRELOAD", plugin.filename().string()},
                             {"LD_LIBRARY_PATH", plugin.parent_path().string()}};
    Process probe({program, "--probe"}, options);
    writing = Descriptor();
    std::string said;
    std::array<char, 1024> buffer{};
    for (ssize_t size = 0; (size = read(reading.get(), buffer.data(), buffer.size())) > 0;)
        said.append(buffer.data(), static_cast<std::size_t>(size));
    const auto ending = probe.wait();
    if (!ending.failed()) return {};
    if (said.starts_with(program + ": ")) said.erase(0, program.size() + 2);
    return said.empty() ? ending.described() : std::string(firstLine(said));
}

void requireLibraries(const std::string& program, const fs::path& plugin = {}) {
    const auto complaint = loaderComplaint(program, plugin);
    if (complaint.empty()) return;
    const std::string missing(between(complaint, "shared libraries: ", ": cannot open shared object"));
    if (!contains(complaint, "cannot open shared object")) throw Error("the window cannot start: " + complaint);
    throw Error(formatted(
        "the window cannot start: this system lacks {}. Install {}, or use `unspool report`, which needs no library",
        missing,
        missing.starts_with("libQt6") ? "Qt 6 (sudo apt-get install libqt6widgets6 qt6-qpa-plugins)"
                                      : "the package that has it"));
}

bool isSet(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && *value != '\0';
}

}  // namespace

int view(const ViewOptions& options, const Installation& installation) {
    // Bad input is named before any window opens, and whether or not one can.
    for (const auto& file : options.files) {
        if (logs::mayBeLog(file)) {
            logs::requireLog(file);
            if (!options.step.empty()) throw Error("a log holds no steps: `unspool record` records them");
        } else if (std::error_code ignored; std::filesystem::is_directory(file, ignored)) {
            recordingsIn(file);
        } else if (const Recording recording(file); !options.step.empty() && &file == options.files.data()) {
            stepNamed(recording, options.step);
        }
    }
    const auto window = installation.window().string();
    if (access(window.c_str(), X_OK) != 0) {
        throw Error(
            "this unspool was built without the window, since Qt 6.2 or newer was not found. Use `unspool report`, or "
            "install Qt's headers (sudo apt-get install qt6-base-dev libgl-dev), "
            "then install unspool again with pip's --force-reinstall --no-cache-dir");
    }
    const auto plugins = installation.package / "_bundled/qt/platforms";
    const bool has_own_qt = access(plugins.c_str(), X_OK) == 0;
    // PyQt, OpenCV and conda point these at the plugins of their own Qt, which cannot work with ours.
    if (has_own_qt) {
        for (const auto* each : {"QT_PLUGIN_PATH", "QT_QPA_PLATFORM_PLUGIN_PATH"}) unsetenv(each);
        // Our own libxkbcommon and fontconfig would look for their data where they were built.
        setenv("XLOCALEDIR", "/usr/share/X11/locale", 0);
        setenv("FONTCONFIG_PATH", "/etc/fonts", 0);
        setenv("FONTCONFIG_FILE", "/etc/fonts/fonts.conf", 0);
    }
    requireLibraries(window);
    if (options.screenshot.empty() && !isSet("DISPLAY") && !isSet("WAYLAND_DISPLAY") && !isSet("QT_QPA_PLATFORM")) {
        throw Error(
            "there is no display: use `unspool report` or --screenshot PNG, or copy the recording to a desktop");
    }
    if (has_own_qt && options.screenshot.empty() && !isSet("WAYLAND_DISPLAY") && !isSet("QT_QPA_PLATFORM"))
        requireLibraries(window, plugins / "libqxcb.so");
    std::vector<std::string> words{window};
    for (const auto& [flag, value] : {std::pair("--step=", options.step),
                                      {"--rank=", options.rank},
                                      {"--screenshot=", options.screenshot},
                                      {"--source=", options.source}}) {
        if (!value.empty()) words.push_back(flag + value);
    }
    if (options.force) words.emplace_back("--force");
    for (const auto& file : options.files) words.push_back(file.starts_with('-') ? "./" + file : file);
    execv(window.c_str(), argumentVector(words).data());
    throw Error("cannot start the window: " + std::generic_category().message(errno));
}

}  // namespace unspool::cli
