find_package(Qt6 6.2 REQUIRED COMPONENTS Widgets Test)
set(CMAKE_AUTOMOC ON)
add_compile_options(-O0)

set(stored ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/format-1.unspool)

function(qt_test source recording)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE Qt6::Test unspool_writer ${ARGN})
    target_compile_definitions(${name} PRIVATE RECORDING="${recording}")
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT
                         "QT_QPA_PLATFORM=offscreen;QTEST_DISABLE_STACK_DUMP=1;QT_LOGGING_RULES=default.warning=false;LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp")
endfunction()

qt_test(recorder/test_text.cpp ${stored} unspool_replay)
qt_test(recorder/test_flat_map.cpp ${stored})
qt_test(recorder/test_writer.cpp ${stored} unspool_replay)
qt_test(recorder/test_syntax.cpp ${stored} unspool_diagnosis)
qt_test(recorder/test_fuzz.cpp ${stored} unspool_report unspool_export)

# The window is tested on a fresh recording of the installed PyTorch, unless this build has no engine.
if(UNSPOOL_PYTHON)
    set(fresh ${CMAKE_CURRENT_BINARY_DIR}/tour.unspool)
    add_test(NAME record_tour
             COMMAND ${Python_EXECUTABLE} -m unspool record -o ${fresh} ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/tour.py)
    set(logs ${CMAKE_CURRENT_BINARY_DIR}/tour-logs)
    set_tests_properties(record_tour PROPERTIES FIXTURES_SETUP tour ENVIRONMENT TORCH_TRACE=${logs})
    qt_test(logs/test_log_fuzz.cpp ${logs} unspool_logs unspool_report unspool_export)
    target_compile_definitions(test_log_fuzz PRIVATE SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
    qt_test(ui/test_window.cpp ${fresh} unspool_widgets)
    set_tests_properties(test_window test_log_fuzz PROPERTIES FIXTURES_REQUIRED tour)

    if(NOT UNSPOOL_SANITIZE)
        set(models ${CMAKE_CURRENT_BINARY_DIR}/models)
        add_test(NAME record_models
                 COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/ui/record_models.py ${models})
        set_tests_properties(record_models PROPERTIES FIXTURES_SETUP models)
        qt_test(ui/test_models.cpp ${models} unspool_widgets)
        set_tests_properties(test_models PROPERTIES FIXTURES_REQUIRED models)
    endif()

    add_executable(bench_window bench/bench_window.cpp)
    target_link_libraries(bench_window PRIVATE unspool_widgets)
else()
    qt_test(ui/test_window.cpp ${stored} unspool_widgets)
endif()
