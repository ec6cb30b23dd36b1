/* Finds rows in the index of a CSR-Block tensor. */
#ifndef XS_CPU_TABLE_KERNELS_INDEX_H
#define XS_CPU_TABLE_KERNELS_INDEX_H

#include "formats/table/index.h"

struct xs_table_index_kernels {
    /* Finds the rows with these ids. False if that ran into damage; `rows` is then not to be used.
     */
    bool (*locate)(const struct xs_table_view *t, const int64_t *ids, int64_t count,
                   struct xs_table_row *rows);
};

extern const struct xs_table_index_kernels *const xs_table_index_tables[XS_ISA_COUNT];

#endif
