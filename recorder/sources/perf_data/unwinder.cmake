# A copy of the unwinder for each processor, for the stacks in its perf.data: see unwinder.h.
foreach(processor x86_64 aarch64)
  set(folder ${PROJECT_SOURCE_DIR}/common/arch/${processor})
  set(name ${processor}_unwinder)
  add_library(${name} OBJECT sources/perf_data/unwinder.c
    ${folder}/code.c ${folder}/exit_path.c ${folder}/frameless.c
    unwind/cfi.c unwind/cfi_program.c unwind/chain.c unwind/expression.c unwind/step.c
    sources/remote/frame_pointer.c sources/remote/go_frames.c sources/remote/link_register.c
    sources/remote/mapped_file.c sources/remote/native_frames.c sources/remote/tables.c
    sources/remote/walk.c)
  target_compile_definitions(${name} PRIVATE RECORDED_UNWINDER=${name}
                             SR_UNWOUND_REGISTERS="common/arch/${processor}/registers.h")
  target_compile_options(${name} PRIVATE -fno-lto) # ld and objcopy cannot work on LTO objects
  add_custom_command(OUTPUT ${name}.o
                     COMMAND ${CMAKE_LINKER} -r -o ${name}.o $<TARGET_OBJECTS:${name}>
                     COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=${name} ${name}.o
                     DEPENDS ${name} $<TARGET_OBJECTS:${name}> COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(collector PRIVATE ${name}.o)
endforeach()
