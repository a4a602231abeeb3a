pkg_check_modules(BINARY_LIBRARIES REQUIRED IMPORTED_TARGET libelf libdeflate libzstd)

# The part that libstackreel has too.
add_library(common_host_objects OBJECT array.c error.c secrets.c table.c units.c)
set_target_properties(common_host_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                     C_VISIBILITY_PRESET hidden)

file(GLOB sources CONFIGURE_DEPENDS interner.c memory.c arch/*/decoder.c binary/*.c text/*.c)
add_library(common STATIC $<TARGET_OBJECTS:common_host_objects> ${sources})
target_link_libraries(common PUBLIC PkgConfig::BINARY_LIBRARIES ZLIB::ZLIB m)
