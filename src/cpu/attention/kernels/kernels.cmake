# -O3 would copy each loop for every width of index, and gain nothing.
xishu_add_kernels(attention TYPES f32 f64 f16 bf16 c64 c128 FLAGS $<$<CONFIG:Release>:-O2>)
xishu_add_kernels(fused TYPES f32 f64 f16 bf16 FLAGS $<$<CONFIG:Release>:-O2>)
