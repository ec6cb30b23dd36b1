xishu_add_kernels(table_index SOURCE index)
xishu_add_kernels(table_copy SOURCE copy TYPES f32 f64 f16 bf16)
xishu_add_kernels(table_sum SOURCE sum TYPES f32 f64 f16 bf16)
xishu_add_kernels(table_int8 SOURCE int8 TYPES f32)
xishu_add_kernels(table_layer SOURCE layer TYPES f32 f64)
# Without errno, square roots become vector instructions.
xishu_add_kernels(table_step SOURCE step TYPES f32 f64 f16 bf16 FLAGS -fno-math-errno)
