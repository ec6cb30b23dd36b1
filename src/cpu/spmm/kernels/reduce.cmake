# -O3 would copy each loop for every width of index, and gain nothing.
xishu_add_kernels(reduce TYPES f32 f64 f16 bf16 c64 c128 FLAGS $<$<CONFIG:Release>:-O2>)
