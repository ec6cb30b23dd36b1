# Each fuzz_<name>.c is a libFuzzer target. A folder <name> beside it holds its seeds.
set(XISHU_FUZZ_SECONDS 5 CACHE STRING "How long the tests run each fuzzer")

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS targets)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} input.c)
  target_link_libraries(${name} PRIVATE xishu::xishu_static)
  if(NOT XISHU_FUZZ)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON) # Declared only for the linter.
    continue()
  endif()

  string(REPLACE fuzz_ ${CMAKE_CURRENT_SOURCE_DIR}/ seeds ${name})
  file(GLOB seeds ${seeds}/*)
  file(COPY ${seeds} DESTINATION ${name}_corpus)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name}_corpus)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME ${name} COMMAND ${name} -seed=1 -max_len=600 -len_control=0 -timeout=60
                                -max_total_time=${XISHU_FUZZ_SECONDS} ${name}_corpus)
  set_tests_properties(${name} PROPERTIES
                       ENVIRONMENT "XISHU_NUM_THREADS=1;ASAN_OPTIONS=allocator_may_return_null=1")
endforeach()
