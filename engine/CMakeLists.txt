folder_library(unspool_python python PUBLIC unspool_format pybind11::pybind11 Python::Module)
folder_library(unspool_capture capture PUBLIC unspool_python)
folder_library(unspool_dynamo dynamo PUBLIC unspool_capture)
# The native engine interprets the bytecode of these versions, on frames whose layout it knows.
if(Python_VERSION VERSION_GREATER_EQUAL 3.11 AND Python_VERSION VERSION_LESS 3.15 AND NOT Python_SOABI MATCHES "[0-9]t-")
    folder_library(unspool_native native PUBLIC unspool_capture)
endif()
