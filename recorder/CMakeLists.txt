folder_library(unspool_format format PUBLIC fmt::fmt-header-only)
target_include_directories(unspool_format SYSTEM PRIVATE
                           $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(unspool_format PRIVATE SPDLOG_FMT_EXTERNAL)

folder_library(unspool_privacy privacy PUBLIC unspool_format)
folder_library(unspool_storage storage PUBLIC unspool_format PRIVATE unspool_schemas SQLite::SQLite3 ${ZSTD_LIBRARY})
folder_library(unspool_writer writer PUBLIC unspool_storage Threads::Threads)
target_compile_definitions(unspool_writer PUBLIC UNSPOOL_VERSION="${PROJECT_VERSION}")
folder_library(unspool_replay replay PUBLIC unspool_storage PRIVATE unspool_writer unspool_privacy)
folder_library(unspool_diagnosis diagnosis PUBLIC unspool_replay)
folder_library(unspool_logs logs PUBLIC unspool_format
               PRIVATE unspool_diagnosis unspool_writer unspool_privacy nlohmann_json::nlohmann_json ZLIB::ZLIB)
# glibc has iconv, but in a conda environment the header of a separate library comes first.
find_library(ICONV_LIBRARY iconv)
if(ICONV_LIBRARY)
    target_link_libraries(unspool_logs PRIVATE ${ICONV_LIBRARY})
endif()
folder_library(unspool_export export PUBLIC unspool_replay PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
folder_library(unspool_report report PUBLIC unspool_diagnosis unspool_export
               PRIVATE unspool_writer nlohmann_json::nlohmann_json)

embed_text(html/report.css)
embed_text(html/report.js)
folder_library(unspool_html html PUBLIC unspool_report unspool_export PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(unspool_html PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

optimise_lightly(unspool_diagnosis unspool_logs unspool_report unspool_export unspool_html)
