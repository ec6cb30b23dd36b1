# Builds the AVX-512 kernels over avx512.h, for testing them on a processor with AVX2 alone.
set_property(SOURCE runtime/cpu.c APPEND PROPERTY COMPILE_DEFINITIONS EMULATED_AVX512)

function(emulate_avx512 flags_variable)
  set(flags ${${flags_variable}})
  list(TRANSFORM flags TOUPPER REGEX "^-mavx512")
  list(TRANSFORM flags REPLACE "^-MAVX512" "-DEMULATE_AVX512")
  set(${flags_variable} ${flags} -Wno-psabi -include ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/avx512.h
      PARENT_SCOPE)
endfunction()
