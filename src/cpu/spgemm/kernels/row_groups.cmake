xishu_add_kernels(row_groups TYPES f32 f64)
