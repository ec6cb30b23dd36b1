xishu_add_kernels(column_sets)
target_sources(xishu_objects PRIVATE kernels/bit_places.c)
