/* For kernels: the column of a scattered value. Damage can put it past the width. */
#ifndef XS_DEVICE_TABLE_COLUMNS_H
#define XS_DEVICE_TABLE_COLUMNS_H

#include "device/table/arguments.h"

FUNCTION int64_t column_at(const GLOBAL ulong *directory, const struct xs_table_arguments *t,
                           int64_t p)
{
    const GLOBAL ulong *columns = directory + t->columns;
    return t->width <= 65536 ? ((const GLOBAL ushort *)columns)[p]
                             : ((const GLOBAL uint *)columns)[p];
}

#endif
