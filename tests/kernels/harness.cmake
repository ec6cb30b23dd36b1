# Gives test_kernels its cases, and the name of every family of kernels that the library has.
file(GLOB cases CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/cases/*.c)
target_sources(test_kernels PRIVATE kernels/harness.c kernels/operands.c ${cases})

get_property(families GLOBAL PROPERTY xishu_kernel_tables)
list(TRANSFORM families REPLACE "^.*/([a-z0-9_]+)\\.c$" "F(\\1)")
list(JOIN families " " families)
file(CONFIGURE OUTPUT kernel_families.h CONTENT "#define EACH_FAMILY(F) @families@\n" @ONLY)
target_include_directories(test_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
