# Each C file here is one suite, bench_<name>, and so is each python*.py. harness/ is what they share.
enable_language(CXX)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED)
find_path(MKL_INCLUDE_DIR mkl.h REQUIRED)
file(GLOB mkl_library ${MKL_INCLUDE_DIR}/../lib/libmkl_rt.so*)
list(GET mkl_library 0 mkl_library)

file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.c harness/*.cpp)
add_library(bench_harness OBJECT ${harness_sources})
target_include_directories(bench_harness SYSTEM PUBLIC ${MKL_INCLUDE_DIR})
target_link_libraries(bench_harness PUBLIC xishu::xishu ${mkl_library} OpenMP::OpenMP_C m
                                    PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)
# Eigen and the roofline get every instruction of this machine. The product never does.
target_compile_options(bench_harness PRIVATE -march=native -ffp-contract=fast)

add_library(mkl_on_amd MODULE harness/mkl_on_amd.c)

file(GLOB suites CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS suites)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE bench_harness)
  set_target_properties(bench_${name} PROPERTIES ENABLE_EXPORTS ON) # See harness/mkl_on_amd.c.
  include(${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake OPTIONAL) # Its own further peers and sources.
endforeach()
