pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET liblz4)

# libstackreel writes logs, and reads none.
file(GLOB writer_sources CONFIGURE_DEPENDS *.c write/*.c)
add_library(writer_objects OBJECT ${writer_sources})
set_target_properties(writer_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                C_VISIBILITY_PRESET hidden)

file(GLOB reader_sources CONFIGURE_DEPENDS read/*.c)
add_library(format STATIC $<TARGET_OBJECTS:writer_objects> ${reader_sources})
target_link_libraries(format PUBLIC common PkgConfig::LZ4)
