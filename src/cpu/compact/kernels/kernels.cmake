xishu_add_kernels(compact TYPES f32 f16 bf16)
