xishu_add_kernels(indices)
