file(GLOB_RECURSE unwind_sources CONFIGURE_DEPENDS unwind/*.c)
file(GLOB collector_sources CONFIGURE_DEPENDS collector/*.c common/*.c)
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS attach/*.c launch/*.c)

if(unwind_sources OR collector_sources)
  pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
  add_library(collector STATIC ${unwind_sources} ${collector_sources} ${command_sources})
  target_link_libraries(collector PUBLIC reel PkgConfig::LIBELF Threads::Threads)
endif()
