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
    # The C++ runtime is linked in and hidden: the interpreter may have loaded an older one.
    target_link_options(_native PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
    install(TARGETS _native DESTINATION unspool)
    if(NOT SKBUILD)
        install(DIRECTORY python/unspool python/unspool_pytest DESTINATION . PATTERN __pycache__ EXCLUDE)
    endif()
endif()

if(TARGET unspool_widgets)
    add_executable(unspool-view viewer/main.cpp)
    target_link_libraries(unspool-view PRIVATE unspool_widgets)
    optimise_lightly(unspool-view)
    target_link_options(unspool-view PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL) # a wheel meets older ones
    install(TARGETS unspool-view DESTINATION unspool)
endif()
