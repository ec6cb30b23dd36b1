xishu_add_kernels(sparse_vector TYPES f32 f64 f16 bf16 c64 c128 ISAS portable)
