pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS unit/support/*.c)
add_library(unit_support OBJECT ${support_sources})
target_link_libraries(unit_support PRIVATE analyzer collector PkgConfig::CMOCKA)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
# These hold one processor's code or tables. On another they get a copy of its unwinder.
set(processor_of_test_frameless x86_64)
set(processor_of_test_unwind_tables x86_64)
set(processor_of_test_aarch64_frames aarch64)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  set(processor ${processor_of_${name}})
  if(processor AND NOT processor STREQUAL CMAKE_SYSTEM_PROCESSOR)
    set(unwinder cfi cfi_program chain expression rules step)
    list(TRANSFORM unwinder REPLACE ".+" ../recorder/unwind/\\0.c)
    set(arch ../common/arch/${processor})
    add_executable(${name} ${source} ${unwinder} ${arch}/code.c ${arch}/exit_path.c ${arch}/frameless.c)
    target_compile_definitions(${name} PRIVATE SR_UNWOUND_REGISTERS="common/arch/${processor}/registers.h")
  else()
    add_executable(${name} ${source} $<TARGET_OBJECTS:unit_support>)
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE analyzer collector PkgConfig::CMOCKA)
  add_test(NAME unit/${name} COMMAND ${name})
  set_tests_properties(unit/${name} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

set(environment STACKREEL_BUILD=${PROJECT_BINARY_DIR}
                STACKREEL_PROGRAM_CACHE=${PROJECT_BINARY_DIR}/programs)
file(GLOB scenario_files CONFIGURE_DEPENDS e2e/test_*.py)
# A browser takes seconds to start, so these run in the process of another file, which has one.
set(with_test_report test_report_function test_report_managed test_report_view test_report_wall)
set(with_test_explore test_report_firefox)
foreach(file ${scenario_files})
  get_filename_component(name ${file} NAME_WE)
  if(name IN_LIST with_test_report OR name IN_LIST with_test_explore)
    continue()
  endif()
  add_test(NAME e2e/${name} COMMAND ${PYTHON} -B -m unittest -v ${name} ${with_${name}}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
  set_tests_properties(e2e/${name} PROPERTIES LABELS e2e TIMEOUT 600
                       ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(e2e/test_timing e2e/test_wall e2e/test_wall_accuracy e2e/test_python_attached
                     PROPERTIES RUN_SERIAL TRUE)
# They try many programs, compilers or settings, and would take the usual run past ten minutes.
set_property(TEST e2e/test_hosts_checkers e2e/test_hosts_cpython e2e/test_hosts_go
                  e2e/test_hosts_limits e2e/test_stacks_matrix e2e/test_analyze_faults
                  e2e/test_explore e2e/test_hosts_differential e2e/test_hosts_outside_limits
                  e2e/test_hosts_signal_calls e2e/test_inject_kills APPEND PROPERTY LABELS long)
# The slowest start first, so that none is left to run alone at the end.
set_tests_properties(e2e/test_hosts_cpython e2e/test_hosts_limits e2e/test_hosts_signal_calls
                     PROPERTIES COST 100)
