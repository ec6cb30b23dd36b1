if(XISHU_STANDALONE)
  # The shared one would bring an XML parser and Unicode tables along, several times our size.
  find_library(LibArchive_LIBRARY libarchive.a REQUIRED)
endif()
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
if(XISHU_STANDALONE)
  target_link_libraries(xishu_cli PRIVATE -Wl,--as-needed acl bz2 lz4 lzma nettle zstd)
endif()
if(SKBUILD)
  install(TARGETS xishu_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()
