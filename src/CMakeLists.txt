add_library(xishu_internal INTERFACE)
target_include_directories(xishu_internal INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_compile_options(xishu_internal INTERFACE -fvisibility=hidden)

set(system_libraries Threads::Threads ZLIB::ZLIB m)
if(OpenMP_C_FOUND)
  list(APPEND system_libraries OpenMP::OpenMP_C)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS api/*.c ops/*.c io/*.c formats/*.c runtime/*.c)
add_library(xishu_objects OBJECT ${sources})
target_link_libraries(xishu_objects PRIVATE xishu_internal ${system_libraries})

include(${PROJECT_SOURCE_DIR}/cmake/kernels.cmake)
# Each family of kernels says beside its source what it is built for.
file(GLOB kernel_lists CONFIGURE_DEPENDS kernels/*.cmake)
foreach(list IN LISTS kernel_lists)
  include(${list})
endforeach()

get_property(kernel_objects GLOBAL PROPERTY xishu_kernel_objects)
add_library(xishu SHARED $<TARGET_OBJECTS:xishu_objects> ${kernel_objects})
add_library(xishu_static STATIC $<TARGET_OBJECTS:xishu_objects> ${kernel_objects})
foreach(library xishu xishu_static)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/xishu>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
  add_library(xishu::${library} ALIAS ${library})
endforeach()
set_target_properties(xishu PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(xishu_static PROPERTIES OUTPUT_NAME xishu)
# Our threads and fork handlers outlive a dlclose, so the code must too.
target_link_options(xishu PRIVATE LINKER:-z,nodelete)
