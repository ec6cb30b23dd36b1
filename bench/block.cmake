# The copy and the read that Xishu is measured against get every instruction of this machine.
target_sources(bench_block PRIVATE block/bandwidth.c block/tensors.c)
set_source_files_properties(block/bandwidth.c PROPERTIES COMPILE_OPTIONS -march=native)
