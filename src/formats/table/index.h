/* The index of a CSR-Block tensor, read in place. docs/csr-block-format.md specifies it.
 *
 * A row's id is batch * rows + row, and a page is the 64 rows whose ids share a key, id / 64. */
#ifndef XS_FORMATS_TABLE_INDEX_H
#define XS_FORMATS_TABLE_INDEX_H

#include <string.h>

#include "runtime/cpu.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored arrays are used in place");

enum { XS_PAGE_ROWS = 64 };

struct xs_table_page {
    uint64_t dense, scattered;            /* A bit for each row that is stored so. */
    uint64_t first_slot, first_scattered; /* The rows of each form in earlier pages. */
};

/* The counts agree with the arrays' sizes. What the sections of `meta` hold is not trusted. */
struct xs_table_view {
    int64_t batch, rows, width;
    int64_t dense_rows, scattered_rows, scattered_values;
    char *dense, *scattered;
    int64_t row_pitch, value_size; /* In bytes. */
    uint64_t pages, buckets, first_key, shift;
    char *directory, *keys, *records, *offsets, *columns;
};

/* A row's values: all `width` of them, or `count` scattered ones. An absent row has a count of 0,
 * and an address that is cheap to prefetch. */
enum { XS_DENSE_ROW = -1 };
struct xs_table_row {
    const void *values;
    int64_t count;
};

static inline struct xs_table_row xs_dense_row(const void *values)
{
    return (struct xs_table_row){values, XS_DENSE_ROW};
}

/* Sections need no alignment. */
INLINE uint64_t xs_word_at(const char *section, uint64_t i)
{
    uint64_t word;
    memcpy(&word, section + i * sizeof word, sizeof word);
    return word;
}

INLINE void xs_set_word(char *section, uint64_t i, uint64_t word)
{
    memcpy(section + i * sizeof word, &word, sizeof word);
}

INLINE struct xs_table_page xs_page_at(const struct xs_table_view *t, uint64_t i)
{
    struct xs_table_page page;
    memcpy(&page, t->records + i * sizeof page, sizeof page);
    return page;
}

INLINE int64_t xs_column_size(int64_t width)
{
    return width <= 65536 ? 2 : 4;
}

/* The column of a scattered value. Damage can put it past the width. */
INLINE int64_t xs_column_at(const struct xs_table_view *t, int64_t position)
{
    uint16_t narrow;
    uint32_t wide;
    if (xs_column_size(t->width) == 2) {
        memcpy(&narrow, t->columns + position * 2, 2);
        return narrow;
    }
    memcpy(&wide, t->columns + position * 4, 4);
    return wide;
}

INLINE void xs_set_column(const struct xs_table_view *t, int64_t position, uint32_t column)
{
    if (xs_column_size(t->width) == 2)
        memcpy(t->columns + position * 2, &column, 2);
    else
        memcpy(t->columns + position * 4, &column, 4);
}

/* Where a scattered row starts among the scattered values. */
INLINE int64_t xs_scattered_start(const struct xs_table_view *t, struct xs_table_row row)
{
    return ((const char *)row.values - t->scattered) >> __builtin_ctzll((uint64_t)t->value_size);
}

#endif
