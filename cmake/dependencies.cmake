# Finds the libraries. fmt and spdlog are used as headers: the extension shares a process with PyTorch,
# and with interpreters from conda, which bring builds of their own.

find_package(Threads REQUIRED)
find_package(SQLite3 QUIET)
find_package(ZLIB QUIET)
find_package(fmt CONFIG QUIET)
find_package(spdlog CONFIG QUIET)
find_package(nlohmann_json 3.10 CONFIG QUIET)
find_package(CLI11 CONFIG QUIET)
find_library(ZSTD_LIBRARY zstd)
if(NOT (SQLite3_FOUND AND ZLIB_FOUND AND fmt_FOUND AND spdlog_FOUND AND nlohmann_json_FOUND AND CLI11_FOUND
        AND ZSTD_LIBRARY))
    message(FATAL_ERROR "A library is missing. On Debian or Ubuntu:\n  sudo apt-get install libsqlite3-dev "
                        "libzstd-dev zlib1g-dev libfmt-dev libspdlog-dev nlohmann-json3-dev libcli11-dev")
endif()

if(UNSPOOL_PYTHON)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
    if(NOT pybind11_DIR AND NOT SKBUILD)
        execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
                        OUTPUT_VARIABLE pybind11_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
    endif()
    find_package(pybind11 CONFIG REQUIRED)
endif()

if(UNSPOOL_WINDOW)
    find_package(Qt6 6.2 QUIET COMPONENTS Widgets)
    if(NOT Qt6_FOUND)
        message(WARNING "Building without the window, which needs Qt 6.2 or newer with OpenGL's headers. On Debian or "
                        "Ubuntu:\n  sudo apt-get install qt6-base-dev qt6-qpa-plugins libgl-dev")
    endif()
endif()
