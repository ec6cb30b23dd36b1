# Compiles one kernel source for many instruction sets and value types.

set(xishu_isas "")
macro(xishu_add_isa name)
  list(APPEND xishu_isas ${name})
  set(xishu_flags_${name} ${ARGN})
endmacro()

xishu_add_isa(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  xishu_add_isa(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  xishu_add_isa(avx512 ${xishu_flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  xishu_add_isa(neon)
endif()

# The aclDataType that each header of kernels/value/ serves.
set(xishu_type_f32 ACL_FLOAT)
set(xishu_type_f64 ACL_DOUBLE)
set(xishu_type_f16 ACL_FLOAT16)
set(xishu_type_bf16 ACL_BF16)
set(xishu_type_i8 ACL_INT8)

function(xishu_add_kernel_object table source isa type flags)
  add_library(${table} OBJECT kernels/${source}.c)
  target_link_libraries(${table} PRIVATE xishu_internal)
  target_include_directories(${table} PRIVATE kernels/vec/${isa})
  target_compile_options(${table} PRIVATE ${xishu_flags_${isa}} ${flags})
  target_compile_definitions(${table} PRIVATE TABLE=${table})
  if(type)
    target_compile_definitions(${table} PRIVATE VALUE_HEADER="kernels/value/${type}.h")
  endif()
  set_property(GLOBAL APPEND PROPERTY xishu_kernel_objects $<TARGET_OBJECTS:${table}>)
endfunction()

# xishu_add_kernels(name [SOURCE source] [TYPES type...] [ISAS isa...] [FLAGS flag...])
#
# kernels/<source>.c defines a `struct xs_<source>_kernels TABLE`. This builds it for each
# instruction set and type, and generates the array that kernels/<source>.h declares:
# xs_<name>_tables[isa][type], or [isa] without TYPES. Combinations that are not built are NULL.
# SOURCE, ISAS and FLAGS are for a second build that uses an optional instruction.
function(xishu_add_kernels name)
  cmake_parse_arguments(arg "" "SOURCE" "TYPES;ISAS;FLAGS" ${ARGN})
  if(NOT arg_SOURCE)
    set(arg_SOURCE ${name})
  endif()
  set(struct "const struct xs_${arg_SOURCE}_kernels")
  set(externs "")
  set(slots "")

  foreach(isa IN LISTS xishu_isas)
    if(arg_ISAS AND NOT isa IN_LIST arg_ISAS)
      continue()
    endif()
    string(TOUPPER ${isa} ISA)
    if(NOT arg_TYPES)
      xishu_add_kernel_object(xs_${name}_${isa} ${arg_SOURCE} ${isa} "" "${arg_FLAGS}")
      string(APPEND externs "extern ${struct} xs_${name}_${isa};\n")
      string(APPEND slots "    [XS_ISA_${ISA}] = &xs_${name}_${isa},\n")
    endif()
    foreach(type IN LISTS arg_TYPES)
      set(table xs_${name}_${isa}_${type})
      xishu_add_kernel_object(${table} ${arg_SOURCE} ${isa} ${type} "${arg_FLAGS}")
      string(APPEND externs "extern ${struct} ${table};\n")
      string(APPEND slots "    [XS_ISA_${ISA}][${xishu_type_${type}}] = &${table},\n")
    endforeach()
  endforeach()

  set(bounds "[XS_ISA_COUNT]")
  if(arg_TYPES)
    string(APPEND bounds "[XS_TYPE_LIMIT]")
  endif()
  if(NOT slots)
    set(slots "    0\n")
  endif()
  file(CONFIGURE OUTPUT tables/${name}.c CONTENT
       "#include \"kernels/${arg_SOURCE}.h\"\n\n${externs}\n${struct} *const xs_${name}_tables${bounds} = {\n${slots}};\n")
  target_sources(xishu_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/tables/${name}.c)
endfunction()
