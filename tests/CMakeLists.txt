# Each test_*.c is one cmocka program. Those of api/ are built, like the support code, without src/
# on their include path. Those of ops/ and kernels/ reach inside.
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)

add_library(test_settings INTERFACE)
target_include_directories(test_settings SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
target_include_directories(test_settings INTERFACE .)
target_link_libraries(test_settings INTERFACE xishu_static ${CMOCKA_LIBRARY} Threads::Threads
                                              ZLIB::ZLIB m)
# Tests gain little from more optimisation, and take twice as long to build with it.
target_compile_options(test_settings INTERFACE -O1 -Wno-unused-parameter)
target_compile_definitions(test_settings INTERFACE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")

add_library(test_inside OBJECT support/inside.c)
target_link_libraries(test_inside PRIVATE test_settings xishu_internal)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
list(FILTER support_sources EXCLUDE REGEX "/inside\\.c$")
add_library(test_support STATIC ${support_sources} $<TARGET_OBJECTS:test_inside>)
target_link_libraries(test_support PUBLIC test_settings)

set(environment XISHU_ISA= XISHU_STRICT= XISHU_DEVICE= XISHU_NUM_THREADS=
    ASAN_OPTIONS=allocator_may_return_null=1
    TSAN_OPTIONS=halt_on_error=1:die_after_fork=0:allocator_may_return_null=1)

if(CMAKE_CROSSCOMPILING)
  list(APPEND environment THREADS_AFTER_FORK_BREAK=qemu-user)
elseif(CMAKE_C_FLAGS MATCHES "sanitize=thread")
  list(APPEND environment THREADS_AFTER_FORK_BREAK=ThreadSanitizer)
endif()

# A locale with a decimal comma, for test_files.
add_custom_command(OUTPUT locales/de_DE/LC_NUMERIC
                   COMMAND ${CMAKE_COMMAND} -E make_directory locales
                   COMMAND localedef -i de_DE -f ISO-8859-1 locales/de_DE)
add_custom_target(test_locale DEPENDS locales/de_DE/LC_NUMERIC)

file(GLOB_RECURSE programs RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(source MATCHES "^(ops|kernels)/")
    target_link_libraries(${name} PRIVATE xishu_internal)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900)
endforeach()
# For this test alone, since glibc's newlocale leaks when the variable is set.
set_property(TEST test_files APPEND PROPERTY ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR}/locales)
add_dependencies(test_files test_locale)
target_sources(test_blas PRIVATE $<TARGET_OBJECTS:xishu_blas_objects>)
target_link_options(test_teamwork PRIVATE LINKER:--wrap=xs_parallel_for_team)
include(kernels/harness.cmake)
include(snippets.cmake)
if(XISHU_DEVICE_TESTS)
  include(device/device.cmake)
endif()

add_executable(huge_matrix EXCLUDE_FROM_ALL by_hand/huge_matrix.c)
target_link_libraries(huge_matrix PRIVATE test_support)

# Each scripts/test_*.py tests the built product from outside, on this machine.
if(NOT CMAKE_CROSSCOMPILING)
  find_package(Python3 REQUIRED)
  file(GLOB scripts CONFIGURE_DEPENDS scripts/test_*.py)
  foreach(script IN LISTS scripts)
    get_filename_component(name ${script} NAME_WE)
    add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT
      "${environment};BUILD_DIR=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER};CFLAGS=${CMAKE_C_FLAGS}")
  endforeach()
endif()
