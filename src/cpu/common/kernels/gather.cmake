target_sources(xishu_objects PRIVATE kernels/gather.c)
