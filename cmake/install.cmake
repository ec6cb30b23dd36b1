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

# The vendor's library names, for clients that link or open them. They are links to the one library,
# so a process has one runtime, and lie apart, so that only a program which asks for them finds them.
set(ascend_dir ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/xishu/ascend)
file(MAKE_DIRECTORY ${ascend_dir})
foreach(name ascendcl nnopbase opapi)
  file(CREATE_LINK ../../libxishu.so.${PROJECT_VERSION_MAJOR} ${ascend_dir}/lib${name}.so SYMBOLIC)
endforeach()
install(DIRECTORY ${ascend_dir} DESTINATION ${CMAKE_INSTALL_LIBDIR}/xishu)
