# Gives the sources of a folder, to be compiled as one unit. Parsing the headers and instantiating the same templates
# again for each file would take three quarters of the build. Files in UNSPOOL_APART stay units of their own.
function(folder_sources result name folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.h)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.cpp)
    set(includes "")
    foreach(file IN LISTS files)
        if(file IN_LIST UNSPOOL_APART)
            list(APPEND sources ${PROJECT_SOURCE_DIR}/${file})
        else()
            string(APPEND includes "#include \"${file}\"\n") # relative, so that clones share ccache's objects
        endif()
    endforeach()
    file(CONFIGURE OUTPUT ${name}.unit.cpp CONTENT "@includes@" @ONLY)
    set(${result} ${sources} ${CMAKE_CURRENT_BINARY_DIR}/${name}.unit.cpp PARENT_SCOPE)
endfunction()

# Makes one folder a static library that links only what it names.
function(folder_library name folder)
    folder_sources(sources ${name} ${folder})
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} ${ARGN})
endfunction()

# For code that leaves its work to SQLite or Qt, or only makes text: optimising it further only slows the build.
function(optimise_lightly)
    if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT UNSPOOL_SANITIZE)
        foreach(target IN LISTS ARGN)
            target_compile_options(${target} PRIVATE -O1)
        endforeach()
    endif()
endfunction()
