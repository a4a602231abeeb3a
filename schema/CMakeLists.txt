find_program(PROTOC_C protoc-c REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)

add_custom_command(OUTPUT profile.pb-c.c profile.pb-c.h
                   COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} profile.proto
                   DEPENDS profile.proto VERBATIM)

add_library(schema STATIC profile.pb-c.c)
target_include_directories(schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(schema PUBLIC PkgConfig::PROTOBUF_C)
