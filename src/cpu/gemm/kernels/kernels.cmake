xishu_add_kernels(gemm TYPES f32 f64)
xishu_add_kernels(gemm_pairs VARIANT_OF gemm TYPES f32 ISAS avx512 FLAGS -mavx512bf16 -DMULTIPLY_PAIRS)
xishu_add_kernels(gemm_panel SOURCE panel TYPES f32 f64 f16 bf16 c64 c128)
xishu_add_kernels(gemv TYPES f32 f64 f16 bf16 c64 c128)
