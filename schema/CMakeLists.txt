find_program(PROTOC_C protoc-c REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)

add_custom_command(OUTPUT profile.pb-c.c profile.pb-c.h
                   COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} profile.proto
                   DEPENDS profile.proto VERBATIM)

# The program carries its data files, so it needs none at run time. See embedded.h.
file(GLOB_RECURSE data_files CONFIGURE_DEPENDS *.sql *.rules
     ${PROJECT_SOURCE_DIR}/analyzer/*.html ${PROJECT_SOURCE_DIR}/analyzer/*.css
     ${PROJECT_SOURCE_DIR}/analyzer/*.js)
add_custom_command(OUTPUT embedded_files.c
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${data_files}"
                           -DOUTPUT=embedded_files.c -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
                   DEPENDS embed.cmake ${data_files} VERBATIM)

add_library(schema STATIC embedded.c embedded_files.c profile.pb-c.c)
target_include_directories(schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(schema PUBLIC PkgConfig::PROTOBUF_C)
