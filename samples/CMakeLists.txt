if(TARGET stackreel_shared)
  add_executable(shop shop/server.c shop/routes.c)
  # Handlers are called through pointers, so their tail calls could not be restored.
  target_compile_options(shop PRIVATE -O2 -g -fno-optimize-sibling-calls)
  target_link_libraries(shop PRIVATE stackreel_shared Threads::Threads)
  target_include_directories(shop PRIVATE ${PROJECT_SOURCE_DIR}/recorder/include)
endif()
