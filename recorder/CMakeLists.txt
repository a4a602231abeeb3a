file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS common/*.c collector/*.c python/*.c
     sources/slots/*.c unwind/*.c ${STACKREEL_ARCH_DIR}/*.c)
list(REMOVE_ITEM portable_sources ${STACKREEL_ARCH_DIR}/decoder.c ${STACKREEL_ARCH_DIR}/detour.c)
file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS sources/jit/*.c sources/perf/*.c
     sources/perf_data/*.c
     sources/remote/*.c sources/tree/*.c sources/wall/*.c launch/*.c)
list(FILTER command_sources EXCLUDE REGEX "/perf_data/unwinder.c$")
# Injecting tries the target's seccomp filters with the library's interpreter.
file(GLOB inject_sources CONFIGURE_DEPENDS inject/*.c)
list(APPEND command_sources ${inject_sources} ${STACKREEL_ARCH_DIR}/detour.c host/seccomp.c
     host/memory.c)
file(GLOB host_sources CONFIGURE_DEPENDS host/*.c host/private_libc/*.c)
file(GLOB interposer_sources CONFIGURE_DEPENDS host/interpose/*.c)
list(FILTER host_sources EXCLUDE REGEX "/linked_in[a-z_]*.c$")

pkg_check_modules(LIBDW REQUIRED libdw) # only for the constants in <dwarf.h>
include_directories(SYSTEM ${LIBDW_INCLUDE_DIRS})

# Interposers rely on tail calls, so this code is optimised in every build type. Lazy binding would
# take kilobytes of a signal stack. The prefix lets the analyzer know a linked-in copy's frames.
set(host_options -O2 -fno-plt -fasynchronous-unwind-tables
                 -ffile-prefix-map=${PROJECT_SOURCE_DIR}=stackreel
                 -fdebug-prefix-map=${PROJECT_BINARY_DIR}=.)
function(add_host_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_compile_options(${name} PRIVATE ${host_options})
  target_include_directories(${name} PRIVATE include)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
endfunction()
add_host_objects(portable_objects ${portable_sources})
add_host_objects(host_objects ${host_sources})
# The compiler must not turn their loops back into calls of themselves.
set_source_files_properties(host/private_libc/strings.c PROPERTIES COMPILE_OPTIONS -ffreestanding)
add_host_objects(interposer_objects ${interposer_sources})
add_host_objects(linked_in_objects host/linked_in.c host/linked_in_hand_over.c)
set(library_objects $<TARGET_OBJECTS:common_host_objects> $<TARGET_OBJECTS:writer_objects>
                    $<TARGET_OBJECTS:portable_objects> $<TARGET_OBJECTS:host_objects>)

# The shared library has its own hidden lz4 and CRC, which cannot clash with the program's.
find_library(LZ4_ARCHIVE liblz4.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)
set(versions ${STACKREEL_ARCH_DIR}/versions.map)
add_library(stackreel_shared SHARED ${library_objects} $<TARGET_OBJECTS:interposer_objects>)
target_link_libraries(stackreel_shared PRIVATE ${LZ4_ARCHIVE} ${ZLIB_ARCHIVE} m)
target_link_options(stackreel_shared PRIVATE
  LINKER:--exclude-libs,ALL,--version-script=${versions},-Bsymbolic-functions,-z,now,-z,nodelete
  LINKER:--hash-style=gnu)
# A collector's thread frees what the C library allocates, perhaps from a malloc of the program's.
foreach(function malloc calloc realloc aligned_alloc posix_memalign free)
  target_link_options(stackreel_shared PRIVATE LINKER:--export-dynamic-symbol=${function})
endforeach()
set_target_properties(stackreel_shared PROPERTIES SOVERSION 1 LINK_DEPENDS ${versions})

# The static library is one object in which only the API is global, so that no other name of ours can
# clash with the program's. ld and objcopy cannot work on LTO objects.
set(static_parts common_host_objects writer_objects portable_objects host_objects linked_in_objects)
foreach(part ${static_parts})
  target_compile_options(${part} PRIVATE -fno-lto)
endforeach()
set(static_objects ${library_objects} $<TARGET_OBJECTS:linked_in_objects>)
add_custom_command(OUTPUT stackreel.o
                   COMMAND ${CMAKE_LINKER} -r -o stackreel.o ${static_objects}
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden stackreel.o
                   DEPENDS ${static_parts} ${static_objects} COMMAND_EXPAND_LISTS VERBATIM)
add_library(stackreel_static STATIC stackreel.o)
set_target_properties(stackreel_static PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(stackreel_static INTERFACE lz4 z m)

# Valgrind 3.19 gives up on a program if it cannot read a library's DWARF 5, as it cannot clang's.
foreach(part ${static_parts} interposer_objects)
  target_compile_options(${part} PRIVATE $<$<C_COMPILER_ID:Clang>:-fdebug-default-version=4>)
endforeach()

foreach(library stackreel_shared stackreel_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME stackreel)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
install(TARGETS stackreel_shared stackreel_static EXPORT stackreel)
install(FILES include/stackreel.h TYPE INCLUDE)

# What `stackreel record` runs.
file(RELATIVE_PATH library_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
add_library(collector STATIC $<TARGET_OBJECTS:portable_objects> ${command_sources})
include(sources/perf_data/unwinder.cmake)
target_compile_definitions(collector PRIVATE
  STACKREEL_LIBRARY_FROM_PROGRAM="${library_from_program}/libstackreel.so.1")
# The names of the system calls, as the C library's headers have them.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include sys/syscall.h -x c /dev/null
                OUTPUT_VARIABLE macros)
string(REGEX MATCHALL "#define SYS_[a-z0-9_]+" system_calls "${macros}")
list(SORT system_calls)
list(TRANSFORM system_calls REPLACE "#define SYS_(.*)" "CALL(\\1)")
list(JOIN system_calls "\n" system_calls)
file(CONFIGURE OUTPUT system_calls.inc CONTENT "${system_calls}\n")
target_include_directories(collector PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(collector PUBLIC format Threads::Threads)
if(NOT STACKREEL_SANITIZE)
  add_dependencies(collector stackreel_shared stackreel_static)
endif()
