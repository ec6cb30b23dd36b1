xishu_add_kernels(block_index)
xishu_add_kernels(block_copy TYPES f32 f64 f16 bf16)
xishu_add_kernels(block_sum TYPES f32 f64 f16 bf16)
xishu_add_kernels(block_activation TYPES f32 f64)
