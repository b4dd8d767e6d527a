#include "app/cli/view.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app/cli/child.h"
#include "recorder/replay/job.h"
#include "recorder/replay/problems.h"

namespace unspool::cli {
namespace {

/// False if the system lacks the libraries that the window was built against.
bool starts(const std::string& program) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const std::vector<std::string> words{program, "--probe"};
    pid_t child = 0;
    int status = posix_spawn(&child, program.c_str(), &actions, nullptr, argumentVector(words).data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status == 0) waitpid(child, &status, 0);
    return status == 0;
}

bool isSet(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && *value != '\0';
}

}  // namespace

int view(const ViewOptions& options, const Installation& installation) {
    // Bad input is named before any window opens, and whether or not one can.
    for (const auto& file : options.files) {
        if (std::error_code ignored; std::filesystem::is_directory(file, ignored)) {
            recordingsIn(file);
        } else if (const Recording recording(file); !options.step.empty() && &file == options.files.data()) {
            stepNamed(recording, options.step);
        }
    }
    const auto window = installation.window().string();
    if (access(window.c_str(), X_OK) != 0) {
        throw Error(
            "this unspool was built without the window. Install Qt's headers (sudo apt-get install qt6-base-dev), "
            "then install unspool again with pip's --force-reinstall --no-cache-dir");
    }
    if (!starts(window)) throw Error("the window needs Qt 6: sudo apt-get install libqt6widgets6 qt6-qpa-plugins");
    if (options.screenshot.empty() && !isSet("DISPLAY") && !isSet("WAYLAND_DISPLAY") && !isSet("QT_QPA_PLATFORM")) {
        throw Error("there is no display: use --screenshot PNG, or copy the recording to a desktop");
    }
    std::vector<std::string> words{window};
    for (const auto& [flag, value] :
         {std::pair("--step=", options.step), {"--rank=", options.rank}, {"--screenshot=", options.screenshot}}) {
        if (!value.empty()) words.push_back(flag + value);
    }
    for (const auto& file : options.files) words.push_back(file.starts_with('-') ? "./" + file : file);
    execv(window.c_str(), argumentVector(words).data());
    throw Error("cannot start the window: " + std::generic_category().message(errno));
}

}  // namespace unspool::cli
