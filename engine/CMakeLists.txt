folder_library(unspool_python python PUBLIC unspool_format pybind11::pybind11 Python::Module)
# Gives the extension a pybind11 registry of its own, so that importing it cannot affect PyTorch's bindings.
target_compile_definitions(unspool_python PUBLIC PYBIND11_COMPILER_TYPE="_unspool")
# Without NDEBUG, pybind11 asks who holds the GIL each time that it counts a reference.
if(NOT UNSPOOL_SANITIZE)
    target_compile_definitions(unspool_python PUBLIC NDEBUG)
endif()
target_compile_options(unspool_python PUBLIC -fno-plt ${UNSPOOL_ENGINE_FLAGS})
folder_library(unspool_capture capture PUBLIC unspool_python unspool_privacy)
folder_library(unspool_backend backend PUBLIC unspool_capture)
folder_library(unspool_dynamo dynamo PUBLIC unspool_backend)
folder_library(unspool_shapes shapes PUBLIC unspool_capture)
folder_library(unspool_export_engine export PUBLIC unspool_shapes unspool_backend)
folder_library(unspool_isolation verify PRIVATE)
# The native engine interprets the bytecode of these versions, on frames whose layout it knows.
if(Python_VERSION VERSION_GREATER_EQUAL 3.11 AND Python_VERSION VERSION_LESS 3.15 AND NOT Python_SOABI MATCHES "[0-9]t-")
    folder_library(unspool_native native PUBLIC unspool_capture)
endif()
install(DIRECTORY native/python/unspool verify/python/unspool DESTINATION . PATTERN __pycache__ EXCLUDE)
