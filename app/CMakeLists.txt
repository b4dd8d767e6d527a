if(UNSPOOL_PYTHON)
    folder_library(unspool_cli cli PUBLIC unspool_report unspool_export unspool_writer PRIVATE CLI11::CLI11)

    pybind11_add_module(_native NO_EXTRAS bindings/module.cpp bindings/recorder.cpp)
    target_link_libraries(_native PRIVATE unspool_cli unspool_dynamo)
    # Gives this module a pybind11 registry of its own, so that importing it cannot affect PyTorch's bindings.
    target_compile_definitions(_native PRIVATE PYBIND11_COMPILER_TYPE="_unspool")
    # The C++ runtime is linked in and hidden: the interpreter may have loaded an older one.
    target_link_options(_native PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
    install(TARGETS _native DESTINATION unspool)
    if(NOT SKBUILD)
        install(DIRECTORY python/unspool DESTINATION . PATTERN __pycache__ EXCLUDE)
    endif()
endif()

if(TARGET unspool_widgets)
    add_executable(unspool-view viewer/main.cpp)
    target_link_libraries(unspool-view PRIVATE unspool_widgets)
    install(TARGETS unspool-view DESTINATION unspool)
endif()
