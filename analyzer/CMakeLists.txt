pkg_check_modules(ANALYZER_LIBRARIES REQUIRED IMPORTED_TARGET libdw libdeflate liblzma sqlite3)
pkg_check_modules(CURL REQUIRED libcurl>=7.66) # only its headers; see store/clickhouse/libcurl.h
find_library(IBERTY_LIBRARY iberty REQUIRED)

# The program carries its data files, so it needs none at run time. See embedded.h.
file(GLOB_RECURSE data_files CONFIGURE_DEPENDS *.html *.css *.js
     ${PROJECT_SOURCE_DIR}/schema/*.sql ${PROJECT_SOURCE_DIR}/schema/*.rules)
add_custom_command(OUTPUT embedded_files.c
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${data_files}"
                           -DOUTPUT=embedded_files.c -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
                   DEPENDS embed.cmake ${data_files} VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(analyzer STATIC ${sources} embedded_files.c)
target_include_directories(analyzer SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
target_link_libraries(analyzer PUBLIC format schema PkgConfig::ANALYZER_LIBRARIES ${IBERTY_LIBRARY}
                      Threads::Threads ${CMAKE_DL_LIBS})
