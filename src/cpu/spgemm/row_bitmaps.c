#include "cpu/spgemm/product.h"

#include <string.h>

#include "runtime/memory.h"
#include "runtime/parallel.h"

enum {
    ROWS_PER_TASK = 256,
    MIN_USES = 8, /* Of each entry of B, on average. */
    ENTRIES_PER_STRETCH =
        4 /* About as many as can be marked one by one in the time of a stretch. */
};

struct making {
    const struct xs_csr *b;
    const struct xs_bitmap_span *spans;
    uint64_t *words;
};

static void set_bits(void *context, int64_t task, int worker)
{
    const struct making *m = context;
    (void)worker;
    for (int64_t k = task * ROWS_PER_TASK, end = xs_min(k + ROWS_PER_TASK, m->b->rows); k < end;
         k++) {
        const struct xs_bitmap_span span = m->spans[k];
        const struct xs_row row = xs_csr_row(m->b, k);
        uint64_t *words = m->words + (int64_t)span.start * XS_STRETCH_WORDS, word = 0;
        if (m->spans[k + 1].start == span.start)
            continue;
        memset(words, 0, (size_t)(m->spans[k + 1].start - span.start) * XS_STRETCH_BYTES);

        /* The word stays in a register, where the next bit need not wait for it. */
        for (int64_t q = 0, previous = -1; q < row.count; q++) {
            const uint32_t bit = (uint32_t)row.columns[q] - (uint32_t)span.first * XS_STRETCH_BITS;
            word = (word & -(uint64_t)(bit / 64 == previous)) | (uint64_t)1 << bit % 64;
            previous = bit / 64;
            words[previous] = word;
        }
    }
}

xishu_status xs_make_row_bitmaps(const struct xs_csr *b, int64_t terms, int64_t max_bytes,
                                 int threads, struct xs_row_bitmaps *out)
{
    const int64_t nnz = xs_csr_nnz(b);
    *out = (struct xs_row_bitmaps){0};
    if (terms <= MIN_USES * (nnz + b->rows) || nnz / ENTRIES_PER_STRETCH > UINT32_MAX)
        return XISHU_OK;
    struct xs_bitmap_span *spans = xs_alloc(b->rows + 1, sizeof *spans);
    if (!spans)
        return XISHU_ERROR_MEMORY;

    uint32_t total = 0;
    for (int64_t k = 0; k < b->rows; k++) {
        const struct xs_row row = xs_csr_row(b, k);
        spans[k] = (struct xs_bitmap_span){.start = total, .repeats = xs_csr_repeats(b, k)};
        if (row.count < ENTRIES_PER_STRETCH || spans[k].repeats)
            continue;
        spans[k].first = (uint32_t)row.columns[0] / XS_STRETCH_BITS;
        const uint32_t stretches =
            (uint32_t)row.columns[row.count - 1] / XS_STRETCH_BITS + 1 - spans[k].first;
        total += stretches <= row.count / ENTRIES_PER_STRETCH ? stretches : 0;
    }
    spans[b->rows] = (struct xs_bitmap_span){.start = total};

    const int64_t bytes = b->rows * (int64_t)sizeof *spans + (int64_t)total * XS_STRETCH_BYTES;
    const bool wanted = total > 0 && bytes <= max_bytes;
    /* Huge pages would round them up, past their allowance. */
    uint64_t *words = wanted ? xs_alloc_small_pages(total, XS_STRETCH_BYTES) : NULL;
    if (!words) {
        xs_free(spans);
        return wanted ? XISHU_ERROR_MEMORY : XISHU_OK;
    }
    xs_parallel_for(xs_threads_for(threads, 2.0 * (double)nnz), xs_ceil_div(b->rows, ROWS_PER_TASK),
                    set_bits, &(struct making){b, spans, words});
    *out = (struct xs_row_bitmaps){spans, words, bytes};
    return XISHU_OK;
}

void xs_row_bitmaps_free(struct xs_row_bitmaps *bitmaps)
{
    xs_free(bitmaps->spans);
    xs_free(bitmaps->words);
    *bitmaps = (struct xs_row_bitmaps){0};
}
