pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET liblz4)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(reel_objects OBJECT ${sources})
set_target_properties(reel_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                              C_VISIBILITY_PRESET hidden)

add_library(reel STATIC $<TARGET_OBJECTS:reel_objects>)
target_link_libraries(reel PUBLIC PkgConfig::LZ4 ZLIB::ZLIB m)
