xishu_add_kernels(spmm TYPES f32 f64 f16 bf16 i8)
