folder_library(unspool_python python PUBLIC unspool_format pybind11::pybind11 Python::Module)
folder_library(unspool_capture capture PUBLIC unspool_python)
folder_library(unspool_dynamo dynamo PUBLIC unspool_capture)
