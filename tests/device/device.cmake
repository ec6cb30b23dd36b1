# Tests on an OpenCL device: PoCL, unless the machine has a GPU. Built programs are kept between runs.
# PoCL would compile each kernel twice: for the program that is kept, and for its work-group's size.
set(device_environment ${environment} XISHU_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/programs
    POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/programs/pocl POCL_WORK_GROUP_SPECIALIZATION=0)

add_library(test_mirror OBJECT device/mirror.c)
target_link_libraries(test_mirror PRIVATE test_settings xishu_internal)

# Runs the named tests of a program, or with none all of them, on mirrored buffers.
function(add_mirrored_test name source)
  add_executable(${name} ${source} $<TARGET_OBJECTS:test_mirror>)
  target_link_libraries(${name} PRIVATE test_support)
  target_link_options(${name} PRIVATE
    LINKER:--wrap=xs_submit,--wrap=xs_submit_series
    LINKER:--wrap=next_isa,--wrap=allocations_live,--wrap=_cmocka_run_group_tests)
  set(variables ${device_environment})
  if(ARGN)
    list(JOIN ARGN , names)
    list(APPEND variables DEVICE_TESTS=${names})
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${variables}" TIMEOUT 900)
endfunction()

# Left out are the tests of what only the CPU has or promises: other operators and types, strict
# mode, copies of constant values, counts of allocations, and operands that are mostly unmapped.
add_mirrored_test(device_spmm api/products/test_spmm.c
  every_width_against_both_guard_pages every_layout_and_transpose_of_b_and_c
  random_mixtures_of_every_option empty_operands_may_be_null alpha_of_zero_reads_neither_factor
  absent_entries_ignore_infinity_but_stored_zeros_do_not narrow_types_add_up_in_wide_ones
  compensation_holds_across_the_pieces_of_a_split_row bits_repeat_on_any_number_of_threads
  values_may_change_under_a_plan a_buffer_without_this_plan_still_gives_the_right_answer
  one_plan_serves_any_b_and_c unplanned_cuts_may_outgrow_the_stack
  the_buffer_is_at_most_three_times_the_matrix)
add_mirrored_test(device_spmm_errors api/products/test_spmm_errors.c
  bad_arguments missing_misaligned_and_overlapping_arrays bad_indices_and_offsets_are_named
  a_fault_on_a_stream_comes_from_the_next_synchronize)
add_mirrored_test(device_sampled api/products/test_sampled_and_batched.c
  every_real_type_operation_format_layout_and_batch empty_long_and_threaded_real_patterns)
add_mirrored_test(device_sampled_errors api/products/test_sampled_and_batched_errors.c
  bad_batches bad_arguments_of_sddmm)
add_mirrored_test(device_blocked_ell api/formats/test_blocked_ell.c
  multiplies_as_it_is_and_transposed)
add_mirrored_test(device_gather api/products/test_gather.c
  copies_bits_for_every_type_width_and_base the_first_bad_index_is_named bad_arguments)
add_mirrored_test(device_aclnn api/dense/test_aclnn.c
  types_mix_on_a_stream_that_outlives_the_descriptors self_broadcasts_or_is_the_output
  cube_math_type_rounds_the_factors an_executor_runs_once_unless_repeatable mv_takes_strided_vectors
  batches_broadcast_and_interleave matmul_takes_every_pair_of_ranks matmul_checks_all_of_its_batches
  gemm_transposes_and_rebinds_in_its_own_order baddbmm_broadcasts_self
  zero_clears_its_elements_and_no_others bad_arguments)

add_mirrored_test(device_sparse_kernels device/sparse_kernels.c)
add_executable(device_own_calls device/own_calls.c)
target_link_libraries(device_own_calls PRIVATE test_support)
add_test(NAME device_own_calls COMMAND device_own_calls)
list(FILTER device_environment EXCLUDE REGEX "^XISHU_DEVICE=")
list(APPEND device_environment XISHU_DEVICE=opencl)
set_tests_properties(device_own_calls PROPERTIES ENVIRONMENT "${device_environment}" TIMEOUT 900)

# Oclgrind reports a fault, and still lets the program succeed. Each report names a work-item, a
# work-group or a call.
find_program(OCLGRIND oclgrind REQUIRED)
foreach(name sparse_kernels own_calls)
  add_test(NAME oclgrind_${name}
           COMMAND ${OCLGRIND} --data-races --check-api --compute-units 2 $<TARGET_FILE:device_${name}>)
  set_tests_properties(oclgrind_${name} PROPERTIES ENVIRONMENT "${device_environment}" TIMEOUT 900
                       FAIL_REGULAR_EXPRESSION "Kernel:|Oclgrind|OCLGRIND")
endforeach()

add_test(NAME device_cli COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/device/cli.sh $<TARGET_FILE:xishu_cli>)
set_tests_properties(device_cli PROPERTIES ENVIRONMENT "${device_environment}" TIMEOUT 900)
