/* Renumbers a dimension by the few indices that are in use, so that nothing need be as long as the
 * dimension, and so that columns fit in 32 bits. */
#ifndef XS_CPU_SPGEMM_SEMIRING_LABELS_H
#define XS_CPU_SPGEMM_SEMIRING_LABELS_H

#include "formats/sparse.h"

/* Number i stands for index of[i]. Those rise. Without `of`, each index stands for itself. */
struct xs_labels {
    int64_t count;
    const int64_t *of;
};

/* Numbers the rows of a checked matrix that have entries, if `squeeze` or if there are too many for
 * 32 bits. Free `of` with xs_free. */
xishu_status xs_label_rows(const struct xs_sparse *a, bool squeeze, struct xs_labels *out);

/* Whether offsets for all its rows would be new, and dwarf its entries. */
bool xs_has_idle_rows(const struct xs_sparse *a);

/* The number of an index, or -1 if it has none. */
int64_t xs_number_of(struct xs_labels labels, int64_t index);

static inline int64_t xs_label_of(struct xs_labels labels, int64_t number)
{
    return labels.of ? labels.of[number] : number;
}

/* Writes the index that each of `numbers` stands for. */
void xs_write_labels(struct xs_labels labels, const int32_t *numbers, int64_t count,
                     struct xs_indices to);

/* A, renumbered, as COO with arrays from xs_alloc. Entries without a number are left out. */
xishu_status xs_renumber(const struct xs_sparse *a, struct xs_labels rows, struct xs_labels cols,
                         struct xs_sparse *out);

#endif
