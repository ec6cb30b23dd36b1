xishu_add_kernels(activation TYPES f32 f64 f16 bf16 FLAGS $<$<CONFIG:Release>:-O2>)
