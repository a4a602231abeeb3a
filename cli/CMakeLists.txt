file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(stackreel ${sources})
target_link_libraries(stackreel PRIVATE analyzer collector)
install(TARGETS stackreel)
