xishu_add_kernels(spmv TYPES f32 f64 f16 bf16 c64 c128)
