/* Cuts A into chunks of about equal work, the units that threads share out.
 *
 * The cuts depend on the offsets alone, never on the threads, so results repeat. */
#ifndef XS_CPU_COMMON_CHUNKS_H
#define XS_CPU_COMMON_CHUNKS_H

#include "formats/rows.h"

/* Bounds a chunk's tile of sums, and how far binning moves a row. */
enum { XS_CHUNK_MAX_ROWS = 512 };

/* Whole rows, or a piece of one row that is too long for a chunk. */
struct xs_chunk {
    int64_t row_lo, entry_lo;
    int32_t rows, entries;
    int64_t slot; /* A piece's row of partial sums; -1 for whole rows. */
};

/* A row whose pieces fill these slots. */
struct xs_split_row {
    int64_t row, slot_lo, slots;
};

struct xs_cut_counts {
    int64_t chunks, split_rows, slots;
    int64_t most_rows, most_entries; /* In any one chunk. */
};

/* Upper bounds, for any matrix of this size. */
struct xs_cut_counts xs_cut_bounds(int64_t rows, int64_t nnz);

/* The usual size of a chunk: small enough to balance many threads, large enough to hide the cost
 * of taking it. */
int64_t xs_chunk_work(int64_t rows, int64_t nnz);

/* With a `limit` that is the usual or more, so that the bounds hold. */
struct xs_cut_counts xs_cut_at(const struct xs_rows *a, int64_t limit, struct xs_chunk *chunks,
                               struct xs_split_row *split_rows);

struct xs_cut_counts xs_cut(const struct xs_rows *a, struct xs_chunk *chunks,
                            struct xs_split_row *split_rows);

#endif
