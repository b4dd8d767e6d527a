# The format's SQL, as a string literal for recorder/storage.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS format-1.sql)
file(READ format-1.sql sql)
file(CONFIGURE OUTPUT format-1.sql.inc CONTENT "R\"sql(@sql@)sql\"\n" @ONLY)

add_library(unspool_schemas INTERFACE)
target_include_directories(unspool_schemas INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
