cmake_minimum_required(VERSION 3.18)
project(stackreel VERSION 0.1.0 LANGUAGES C)

option(STACKREEL_WERROR "Treat warnings as errors" OFF)
option(STACKREEL_TESTS "Build the tests" OFF)
set(STACKREEL_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(STACKREEL_ARCH_DIR ${PROJECT_SOURCE_DIR}/common/arch/${CMAKE_SYSTEM_PROCESSOR})
if(NOT EXISTS ${STACKREEL_ARCH_DIR}/processor.h)
  message(FATAL_ERROR "Stackreel does not support the processor '${CMAKE_SYSTEM_PROCESSOR}': "
                      "common/arch/ has no folder for it")
endif()

include(GNUInstallDirs)
# The build tree has the layout of an installation, so the command finds its library in one way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

add_compile_definitions(_GNU_SOURCE STACKREEL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wconversion)
# Every processor must give the same answers, and a fused multiply-add rounds in another way.
add_compile_options(-fsigned-char -ffp-contract=off)
add_link_options(LINKER:--build-id) # not every toolchain's default
if(STACKREEL_WERROR)
  add_compile_options(-Werror)
endif()
if(STACKREEL_SANITIZE)
  add_compile_options(-fsanitize=${STACKREEL_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${STACKREEL_SANITIZE})
endif()
include(${STACKREEL_ARCH_DIR}/options.cmake OPTIONAL)
include_directories(${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

if(STACKREEL_TESTS)
  enable_testing()
endif()
foreach(part common format recorder schema analyzer cli samples packaging)
  add_subdirectory(${part})
endforeach()
if(STACKREEL_TESTS)
  add_subdirectory(tests)
endif()
