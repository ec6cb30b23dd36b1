find_package(OpenCL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CLBLAST REQUIRED IMPORTED_TARGET clblast)
find_path(VIENNACL_INCLUDE_DIR viennacl/version.hpp REQUIRED)

add_executable(bench_device_traffic accelerator/traffic_cases.c accelerator/xishu_entrants.c)
target_link_libraries(bench_device_traffic PRIVATE bench_harness)
add_dependencies(bench_device bench_device_traffic)

target_sources(bench_device PRIVATE accelerator/xishu_entrants.c accelerator/opencl_entrants.cpp accelerator/traffic.c)
target_include_directories(bench_device SYSTEM PRIVATE ${VIENNACL_INCLUDE_DIR})
target_link_libraries(bench_device PRIVATE OpenCL::OpenCL PkgConfig::CLBLAST)
set_source_files_properties(accelerator/opencl_entrants.cpp PROPERTIES COMPILE_DEFINITIONS
  "VIENNACL_WITH_OPENCL;CL_TARGET_OPENCL_VERSION=120;CLBLAST_PACKAGE_VERSION=\"${CLBLAST_VERSION}\"")
set_source_files_properties(accelerator/traffic.c PROPERTIES COMPILE_DEFINITIONS
  TRAFFIC_CASES="$<TARGET_FILE:bench_device_traffic>")

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_sources(bench_device PRIVATE accelerator/nvidia_entrants.c)
  target_compile_definitions(bench_device PRIVATE WITH_CUDA)
  target_link_libraries(bench_device PRIVATE CUDA::cudart CUDA::cusparse CUDA::cublas)
endif()
