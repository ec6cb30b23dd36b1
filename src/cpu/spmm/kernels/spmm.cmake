xishu_add_kernels(spmm TYPES f32 f64 f16 bf16 i8 FLAGS -falign-loops=32)
xishu_add_kernels(spmm_vnni SOURCE spmm TYPES i8 ISAS avx512 FLAGS -mavx512vnni)
