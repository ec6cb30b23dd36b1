include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/xishu)
install(TARGETS xishu xishu_static xishu_blas EXPORT xishu)
if(XISHU_CLI)
  install(TARGETS xishu_cli)
endif()
# include/acl/ at the top belongs to POSIX ACLs.
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/xishu)
install(EXPORT xishu NAMESPACE xishu:: FILE xishu-targets.cmake DESTINATION ${package_dir})

configure_file(cmake/xishu-config.cmake.in xishu-config.cmake @ONLY)
write_basic_package_version_file(xishu-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/xishu-config.cmake ${PROJECT_BINARY_DIR}/xishu-config-version.cmake
        DESTINATION ${package_dir})

# Relative to the file itself, since `cmake --install --prefix` comes after configuring.
set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_include_dir ${pc_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR}/xishu)
configure_file(cmake/xishu.pc.in xishu.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/xishu.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
