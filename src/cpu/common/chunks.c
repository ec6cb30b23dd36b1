#include "cpu/common/chunks.h"

/* Starting and storing a row costs about as much as this many entries. */
enum { ROW_WORK = 3 };

int64_t xs_chunk_work(int64_t rows, int64_t nnz)
{
    return xs_clamp((nnz + ROW_WORK * rows) / 64, 1024, 16384);
}

struct xs_cut_counts xs_cut_bounds(int64_t rows, int64_t nnz)
{
    const int64_t limit = xs_chunk_work(rows, nnz), work = nnz + ROW_WORK * rows;
    if (work <= limit)
        return (struct xs_cut_counts){1, 0, 0, rows, nnz};

    /* A chunk of whole rows is full of rows, or comes before a split row or the end, or holds more
     * than `limit` together with the next. */
    const int64_t split_rows = nnz / limit, slots = 2 * split_rows;
    const int64_t whole = rows / XS_CHUNK_MAX_ROWS + split_rows + 1 + 2 * work / limit;
    return (struct xs_cut_counts){whole + slots, split_rows, slots, xs_min(rows, XS_CHUNK_MAX_ROWS),
                                  xs_min(nnz, limit)};
}

/* The end of the longest run of rows from `lo` that fits, and that has at least one. */
static int64_t end_of_chunk(const struct xs_rows *a, int64_t lo, int64_t limit)
{
    const int64_t first = xs_index(a->offsets, lo);
    int64_t fits = lo + 1, last = xs_min(a->rows, lo + XS_CHUNK_MAX_ROWS);
    for (int64_t trial = last; fits < last; trial = (fits + last + 1) / 2) {
        if (xs_index(a->offsets, trial) - first + ROW_WORK * (trial - lo) <= limit)
            fits = trial;
        else
            last = trial - 1;
    }
    return fits;
}

static void add_chunk(struct xs_cut_counts *counts, struct xs_chunk *chunks, struct xs_chunk chunk)
{
    chunks[counts->chunks++] = chunk;
    counts->most_rows = xs_max(counts->most_rows, chunk.rows);
    counts->most_entries = xs_max(counts->most_entries, chunk.entries);
}

struct xs_cut_counts xs_cut_at(const struct xs_rows *a, int64_t limit, struct xs_chunk *chunks,
                               struct xs_split_row *split_rows)
{
    struct xs_cut_counts counts = {0};

    for (int64_t lo = 0, hi; lo < a->rows; lo = hi) {
        hi = end_of_chunk(a, lo, limit);
        const int64_t first = xs_index(a->offsets, lo), entries = xs_index(a->offsets, hi) - first;
        if (entries <= limit) {
            add_chunk(&counts, chunks,
                      (struct xs_chunk){lo, first, (int32_t)(hi - lo), (int32_t)entries, -1});
            continue;
        }
        const int64_t pieces = xs_ceil_div(entries, limit), length = xs_ceil_div(entries, pieces);
        split_rows[counts.split_rows++] =
            (struct xs_split_row){lo, counts.slots, xs_ceil_div(entries, length)};
        for (int64_t done = 0; done < entries; done += length)
            add_chunk(&counts, chunks,
                      (struct xs_chunk){lo, first + done, 1,
                                        (int32_t)xs_min(length, entries - done), counts.slots++});
    }
    return counts;
}

struct xs_cut_counts xs_cut(const struct xs_rows *a, struct xs_chunk *chunks,
                            struct xs_split_row *split_rows)
{
    return xs_cut_at(a, xs_chunk_work(a->rows, a->nnz), chunks, split_rows);
}
