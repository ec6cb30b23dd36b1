# Three libraries have the same function names, so two of them are opened at run time.
file(GLOB openblas ${MKL_INCLUDE_DIR}/../lib/python*/site-packages/scipy_openblas32/lib/libscipy_openblas.so)
target_compile_definitions(bench_gemm PRIVATE OPENBLAS_LIBRARY="${openblas}"
                           XISHU_BLAS_LIBRARY="$<TARGET_FILE:xishu_blas>")
target_link_libraries(bench_gemm PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(bench_gemm xishu_blas)
