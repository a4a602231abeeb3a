include(CMakePackageConfigHelpers)

if(TARGET stackreel_shared)
  set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stackreel)

  # Relative paths keep the file right for any --prefix, and after the tree is moved.
  file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  string(REGEX REPLACE "/$" "" to_prefix ${to_prefix})
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  file(RELATIVE_PATH includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(stackreel.pc.in stackreel.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stackreel.pc DESTINATION ${pkgconfig_dir})

  set_target_properties(stackreel_shared PROPERTIES EXPORT_NAME stackreel)
  set_target_properties(stackreel_static PROPERTIES EXPORT_NAME static)
  install(EXPORT stackreel NAMESPACE stackreel:: FILE stackreel-targets.cmake
          DESTINATION ${package_dir})
  write_basic_package_version_file(stackreel-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES stackreel-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/stackreel-config-version.cmake
          DESTINATION ${package_dir})
endif()

# The manual page is made from --help, which a cross-build can run only in an emulator.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT stackreel.1.gz
                     COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:stackreel> stackreel.1
                             ${CMAKE_CROSSCOMPILING_EMULATOR}
                     COMMAND gzip -9nf stackreel.1
                     DEPENDS stackreel manual.sh manual.awk VERBATIM)
  add_custom_target(manual ALL DEPENDS stackreel.1.gz)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stackreel.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES completion.bash RENAME stackreel
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The Stackreel project" CACHE STRING "The .deb's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler for native programs that answers in SQL")
set(CPACK_PACKAGE_DESCRIPTION "\
Stackreel records CPU, heap, lock and wait profiles of unmodified programs.
It shows stacks as the source reads, in SQLite, pprof or an HTML report.
This package has the command, the library and its header.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4") # loaded only for a ClickHouse address
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, libdebuginfod1, liblz4-dev, sqlite3, zlib1g-dev")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
