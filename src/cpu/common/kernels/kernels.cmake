xishu_add_kernels(panel TYPES f32 f64 f16 bf16 i8 c64 c128)
xishu_add_kernels(epilogue TYPES f32 f64 f16 bf16 i8 c64 c128)
