xishu_add_kernels(bsr_spmm TYPES f32 f64 f16 bf16)
