find_package(LibArchive)
if(NOT LibArchive_FOUND)
  message(FATAL_ERROR "The xishu program needs libarchive (libarchive-dev on Debian). "
                      "To build only the libraries, pass -DXISHU_CLI=OFF.")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(xishu_cli ${sources})
# Static, so that the program runs without an installed libxishu.
target_link_libraries(xishu_cli PRIVATE xishu::xishu_static LibArchive::LibArchive ZLIB::ZLIB m)
set_target_properties(xishu_cli PROPERTIES OUTPUT_NAME xishu)
