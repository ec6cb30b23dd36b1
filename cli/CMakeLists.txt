file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(xishu_cli ${sources})
# Static, so that the program runs wherever it is copied.
target_link_libraries(xishu_cli PRIVATE xishu::xishu_static m)
set_target_properties(xishu_cli PROPERTIES OUTPUT_NAME xishu)
