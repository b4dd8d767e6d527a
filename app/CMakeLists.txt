# The C++ runtime is linked in and hidden, since a wheel or the interpreter may meet an older one. A sanitizer has to
# replace that runtime's new and delete, which it cannot do to hidden ones.
if(NOT UNSPOOL_SANITIZE)
    add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL)
endif()

if(UNSPOOL_PYTHON)
    folder_library(unspool_cli cli PUBLIC unspool_logs unspool_html unspool_report unspool_export unspool_writer
                   PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
    optimise_lightly(unspool_cli)

    folder_sources(bindings _native bindings)
    pybind11_add_module(_native NO_EXTRAS ${bindings})
    target_link_libraries(_native PRIVATE unspool_cli unspool_dynamo unspool_export_engine unspool_isolation)
    optimise_lightly(_native)
    if(TARGET unspool_native)
        target_link_libraries(_native PRIVATE unspool_native)
        target_compile_definitions(_native PRIVATE UNSPOOL_NATIVE)
    endif()
    install(TARGETS _native DESTINATION unspool)
    if(NOT SKBUILD)
        install(DIRECTORY python/unspool python/unspool_pytest DESTINATION . PATTERN __pycache__ EXCLUDE)
    endif()
endif()

if(TARGET unspool_widgets)
    add_executable(unspool-view viewer/main.cpp)
    target_link_libraries(unspool-view PRIVATE unspool_widgets)
    optimise_lightly(unspool-view)
    install(TARGETS unspool-view DESTINATION unspool)
endif()
