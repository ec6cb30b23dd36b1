xishu_add_kernels(table_index SOURCE index)
xishu_add_kernels(table_copy SOURCE copy TYPES f32 f64 f16 bf16)
xishu_add_kernels(table_sum SOURCE sum TYPES f32 f64 f16 bf16)
