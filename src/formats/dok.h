/* DOK: a hash table from coordinates to the positions of a COO matrix without duplicates. The
 * entries stay in flat arrays, so every operator takes them as they are. */
#ifndef XS_FORMATS_DOK_H
#define XS_FORMATS_DOK_H

#include "formats/sparse.h"

struct xs_dok;

int64_t xs_dok_bytes(int64_t capacity);

/* Indexes A, with room for `capacity` entries. One block from xs_alloc. Fails on a duplicate. */
xishu_status xs_dok_index(const struct xs_sparse *a, int64_t capacity, struct xs_dok **out);

/* A is the indexed matrix or its transpose. -1 if there is no such entry. */
int64_t xs_dok_find(const struct xs_dok *dok, const struct xs_sparse *a, int64_t row, int64_t col);

/* Appends an entry that is absent, without its value. The table and A's arrays have room. */
void xs_dok_append(struct xs_dok *dok, struct xs_sparse *a, int64_t row, int64_t col);

/* The last entry takes its place. */
void xs_dok_remove(struct xs_dok *dok, struct xs_sparse *a, int64_t position);

#endif
