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
    int version;    /* In 2, the bins override the pages. In 1, the pages say everything. */
    bool quantized; /* Dense rows are int8, with a scale and an offset. All else is fp32. */
    int64_t batch, rows, width;
    int64_t dense_rows, scattered_rows, scattered_values;
    char *dense, *scattered;
    int64_t row_pitch, value_size; /* In bytes. */
    uint64_t pages, buckets, first_key, shift;
    char *directory, *keys, *records, *offsets, *columns;

    uint64_t bin_count; /* 0 in version 1. */
    char *bins, *free_list;
    int64_t entries, paged_slots, free_slots, hidden_scattered;
};

/* What follows the codes of an int8 row. A value is offset + scale * code. */
struct xs_table_trailer {
    float scale, offset;
};

INLINE int64_t xs_dense_row_bytes(const struct xs_table_view *t)
{
    return t->quantized ? t->width + (int64_t)sizeof(struct xs_table_trailer)
                        : t->width * t->value_size;
}

INLINE int64_t xs_stored_row_count(const struct xs_table_view *t)
{
    return t->dense_rows - t->free_slots + t->scattered_rows - t->hidden_scattered;
}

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

INLINE int64_t xs_slot_of(const struct xs_table_view *t, struct xs_table_row dense_row)
{
    return ((const char *)dense_row.values - t->dense) / t->row_pitch;
}

/* Where a scattered row starts among the scattered values. */
INLINE int64_t xs_scattered_start(const struct xs_table_view *t, struct xs_table_row row)
{
    return ((const char *)row.values - t->scattered) >> __builtin_ctzll((uint64_t)t->value_size);
}

#endif
