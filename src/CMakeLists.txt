add_library(xishu_internal INTERFACE)
target_include_directories(xishu_internal INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_compile_options(xishu_internal INTERFACE -fvisibility=hidden)

set(system_libraries Threads::Threads ZLIB::ZLIB m ${CMAKE_DL_LIBS})

include(${PROJECT_SOURCE_DIR}/cmake/kernels.cmake)
# Each folder of kernels says what they are built for.
file(GLOB_RECURSE kernel_lists CONFIGURE_DEPENDS kernels.cmake)
foreach(list IN LISTS kernel_lists)
  include(${list})
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
get_property(kernel_sources GLOBAL PROPERTY xishu_kernel_sources)
get_property(kernel_tables GLOBAL PROPERTY xishu_kernel_tables)
list(REMOVE_ITEM sources ${kernel_sources})

# The device's kernels are kept as text, which its driver builds when they are first used.
file(GLOB_RECURSE device_kernels CONFIGURE_DEPENDS device/*.cl)
file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS device/*.h)
foreach(kernel IN LISTS device_kernels)
  get_filename_component(name ${kernel} NAME_WE)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed_kernel.cmake)
  set(embedded ${CMAKE_CURRENT_BINARY_DIR}/${name}_source.c)
  add_custom_command(OUTPUT ${embedded} DEPENDS ${kernel} ${device_headers} ${script}
                     COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} -DSOURCE=${kernel}
                             -DOUTPUT=${embedded} -P ${script})
  list(APPEND sources ${embedded})
endforeach()

add_library(xishu_objects OBJECT ${sources} ${kernel_tables})
target_link_libraries(xishu_objects PRIVATE xishu_internal ${system_libraries})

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
