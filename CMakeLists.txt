cmake_minimum_required(VERSION 3.20)

file(STRINGS include/xishu/core.h version_line REGEX "define XISHU_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(xishu VERSION ${version} LANGUAGES C
        DESCRIPTION "Sparse and dense matrix operators for CPUs")

option(XISHU_CLI "Build the xishu program (needs libarchive)" ON)
option(XISHU_TESTS "Build the tests (needs cmocka)" OFF)
option(XISHU_DEVICE_TESTS "Also test on an OpenCL device (needs one, and Oclgrind)" OFF)
option(XISHU_FUZZ "Build the fuzzers (needs clang)" OFF)
option(XISHU_BENCH "Build the benchmarks (needs their peers)" OFF)
option(XISHU_PYTHON "Build the Python extension (needs nanobind)" OFF)
option(XISHU_STANDALONE "For the wheel: link libarchive and the C++ runtime statically" OFF)
option(XISHU_WERROR "Treat warnings as errors" OFF)
option(XISHU_EMULATE_AVX512 "For tests: run the AVX-512 kernels on AVX2 (needs SIMDe)" OFF)
set(XISHU_ISAS "" CACHE STRING "Instruction sets to build beside portable, or host (default: all)")
set(XISHU_ONLY_TYPE "" CACHE STRING "For the demo: the one value type that gets kernels, such as f32")
mark_as_advanced(XISHU_ONLY_TYPE)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# No implicit fusing: a kernel rounds where its source says, under every compiler.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow
                    $<$<COMPILE_LANGUAGE:C>:-Wpedantic>
                    $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
                    $<$<BOOL:${XISHU_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

enable_testing()
add_subdirectory(src)
add_subdirectory(blas)
if(XISHU_CLI)
  add_subdirectory(cli)
endif()
add_subdirectory(examples)
include(cmake/install.cmake)

if(XISHU_PYTHON)
  add_subdirectory(python)
endif()
if(XISHU_TESTS)
  add_subdirectory(tests)
endif()
if(XISHU_FUZZ OR XISHU_BENCH)
  add_subdirectory(tests/fuzz)
endif()
if(XISHU_BENCH)
  add_subdirectory(bench)
endif()
