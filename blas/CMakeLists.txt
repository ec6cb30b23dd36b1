add_library(xishu_blas_objects OBJECT cblas.c fortran.c products.c report.c)
target_include_directories(xishu_blas_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(xishu_blas_objects PRIVATE -fvisibility=hidden)

add_library(xishu_blas SHARED $<TARGET_OBJECTS:xishu_blas_objects>)
add_library(xishu::xishu_blas ALIAS xishu_blas)
target_link_libraries(xishu_blas PUBLIC xishu)
# It finds libxishu beside itself, so that it can be preloaded from anywhere.
set_target_properties(xishu_blas PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)
