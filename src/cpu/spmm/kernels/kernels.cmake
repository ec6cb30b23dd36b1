xishu_add_kernels(spmm TYPES f32 f64 f16 bf16 i8 FLAGS -falign-loops=32)
xishu_add_kernels(spmm_vnni VARIANT_OF spmm TYPES i8 ISAS avx512 FLAGS -mavx512vnni)
xishu_add_kernels(spmm_slice SOURCE slices TYPES f32 f64 f16 bf16 i8
                  FLAGS -falign-loops=32 $<$<CONFIG:Release>:-O2>)
xishu_add_kernels(bsr_spmm SOURCE blocks TYPES f32 f64 f16 bf16)
# -O3 would copy each loop for every width of index, and gain nothing.
xishu_add_kernels(reduce TYPES f32 f64 f16 bf16 c64 c128 FLAGS $<$<CONFIG:Release>:-O2>)
xishu_add_kernels(direct TYPES f32 f64 f16 bf16 i8 c64 c128
                  FLAGS -falign-loops=32 $<$<CONFIG:Release>:-O2>)
