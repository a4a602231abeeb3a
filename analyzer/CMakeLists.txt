pkg_check_modules(ANALYZER_LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libdeflate libzstd
                  sqlite3 libprotobuf-c)
find_library(IBERTY_LIBRARY iberty REQUIRED)

file(GLOB_RECURSE stage_sources CONFIGURE_DEPENDS *.c)
list(FILTER stage_sources EXCLUDE REGEX "/analyzer/cli/")
add_library(analyzer STATIC ${stage_sources})
target_link_libraries(analyzer PUBLIC reel schema
                      PkgConfig::ANALYZER_LIBRARIES ${IBERTY_LIBRARY} Threads::Threads
                      ${CMAKE_DL_LIBS})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(stackreel ${cli_sources})
target_link_libraries(stackreel PRIVATE analyzer collector)
install(TARGETS stackreel)
