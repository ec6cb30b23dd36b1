xishu_add_kernels(column_sets)
xishu_add_kernels(row_groups TYPES f32 f64)

# semiring.c is built for each semiring and type. Its loops are scalar, so one instruction set does.
set(semiring_externs "")
set(semiring_slots "")

# xishu_add_semirings(algebra type number parts semiring...), with the header semiring/<algebra>.h
macro(xishu_add_semirings algebra type number parts)
  foreach(semiring ${ARGN})
    if(XISHU_ONLY_TYPE AND NOT ACL_${type} STREQUAL "${xishu_type_${XISHU_ONLY_TYPE}}")
      continue()
    endif()
    string(TOLOWER xs_${semiring}_${type} table)
    xishu_add_kernel_object(${table} semiring portable "" "")
    target_compile_definitions(${table} PRIVATE ALGEBRA_HEADER="cpu/spgemm/kernels/semiring/${algebra}.h"
                               NUMBER=${number} PARTS=${parts} SEMIRING=XISHU_${semiring})
    string(REPLACE XISHU_CUSTOM_SEMIRING XS_BUILT_IN_SEMIRINGS row XISHU_${semiring})
    string(APPEND semiring_externs "extern const struct xs_semiring_kernels ${table};\n")
    string(APPEND semiring_slots "    [${row}][ACL_${type}] = &${table},\n")
  endforeach()
endmacro()

# Unsigned types borrow the signed ones' kernels where order plays no part.
set(ordered MIN_PLUS MAX_PLUS MAX_TIMES MAX_MIN)
set(unordered PLUS_TIMES PLUS_PAIR OR_AND)
xishu_add_semirings(real FLOAT float 1 ${ordered} ${unordered})
xishu_add_semirings(real DOUBLE double 1 ${ordered} ${unordered})
xishu_add_semirings(integer INT32 int32_t 1 ${ordered} ${unordered})
xishu_add_semirings(integer INT64 int64_t 1 ${ordered} ${unordered})
xishu_add_semirings(integer UINT32 uint32_t 1 ${ordered})
xishu_add_semirings(integer UINT64 uint64_t 1 ${ordered})
xishu_add_semirings(integer BOOL uint8_t 1 OR_AND)
xishu_add_semirings(complex COMPLEX64 float 2 PLUS_TIMES PLUS_PAIR)
xishu_add_semirings(complex COMPLEX128 double 2 PLUS_TIMES PLUS_PAIR)
foreach(bits 8 16 32 64)
  xishu_add_semirings(custom UINT${bits} uint${bits}_t 1 CUSTOM_SEMIRING)
endforeach()
xishu_add_semirings(custom COMPLEX64 uint32_t 2 CUSTOM_SEMIRING)
xishu_add_semirings(custom COMPLEX128 uint64_t 2 CUSTOM_SEMIRING)

file(CONFIGURE OUTPUT tables/semiring.c CONTENT "#include \"cpu/spgemm/kernels/semiring.h\"

${semiring_externs}
const struct xs_semiring_kernels
    *const xs_semiring_tables[XS_BUILT_IN_SEMIRINGS + 1][XS_TYPE_LIMIT] = {
${semiring_slots}};
")
set_property(GLOBAL APPEND PROPERTY xishu_kernel_tables ${CMAKE_CURRENT_BINARY_DIR}/tables/semiring.c)
