xishu_add_kernels(sparse_vector TYPES f32 f64 f16 bf16 c64 c128 ISAS portable)
target_sources(xishu_objects PRIVATE kernels/scatter.c)
