/* BSR and bitmap blocks. A block row's sorted rows are merged, which needs nothing as long as the
 * matrix is wide, and no more time than writing the blocks would. */
#include <math.h>

#include "formats/convert/builders.h"
#include "formats/values.h"
#include "runtime/memory.h"

struct merge {
    const struct xs_sparse *csr;
    struct xs_layout layout;
    int64_t *cursor, *end; /* For each row of the block row. */
    int64_t height;
};

static xishu_status open_merge(const struct xs_sparse *csr, struct xs_layout layout,
                               struct merge *m)
{
    const int64_t tallest = xs_min(layout.block_rows, csr->rows);
    *m = (struct merge){.csr = csr, .layout = layout, .cursor = xs_alloc(2 * tallest, 8)};
    m->end = m->cursor ? m->cursor + tallest : NULL;
    return m->cursor ? XISHU_OK : XISHU_ERROR_MEMORY;
}

/* Returns the block row's entries. */
static int64_t start_line(struct merge *m, int64_t line)
{
    const int64_t first = line * m->layout.block_rows;
    m->height = xs_min(m->layout.block_rows, m->csr->rows - first);
    for (int64_t i = 0; i < m->height; i++) {
        m->cursor[i] = xs_index(m->csr->outer, first + i);
        m->end[i] = xs_index(m->csr->outer, first + i + 1);
    }
    return xs_index(m->csr->outer, first + m->height) - xs_index(m->csr->outer, first);
}

INLINE int64_t next_column(const struct merge *m, int64_t i)
{
    return m->cursor[i] < m->end[i] ? xs_index(m->csr->inner, m->cursor[i]) : INT64_MAX;
}

/* The block column of the leftmost entry that remains. One does. */
static int64_t next_block(const struct merge *m)
{
    int64_t leftmost = INT64_MAX;
    for (int64_t i = 0; i < m->height; i++)
        leftmost = xs_min(leftmost, next_column(m, i));
    return leftmost / m->layout.block_cols;
}

xishu_status xs_count_blocks(const struct xs_sparse *csr, struct xs_layout layout, int64_t every,
                             double enough, struct xs_census *out)
{
    const double area = (double)layout.block_rows * (double)layout.block_cols;
    const double most_blocks = layout.format == XISHU_FORMAT_BSR
                                   ? fmax(0x1p28 / (double)layout.block_rows, enough / area)
                                   : INFINITY;
    const int64_t lines = xs_ceil_div(csr->rows, layout.block_rows);
    int64_t blocks = 0, seen = 0;
    struct merge m;
    XS_TRY(open_merge(csr, layout, &m));

    /* An odd stride, and single steps until there are entries, so that a sample is never empty. */
    for (int64_t line = 0; line < lines; line += seen ? every | 1 : 1)
        for (const int64_t goal = seen + start_line(&m, line);
             seen < goal && (double)blocks <= most_blocks; blocks++) {
            const int64_t past = (next_block(&m) + 1) * layout.block_cols;
            for (int64_t i = 0; i < m.height; i++)
                for (; next_column(&m, i) < past; m.cursor[i]++)
                    seen++;
        }
    xs_free(m.cursor);
    out->count =
        seen == csr->nnz ? (double)blocks : ceil((double)blocks * (double)csr->nnz / (double)seen);
    out->values = layout.format == XISHU_FORMAT_BSR ? out->count * area : (double)csr->nnz;
    return XISHU_OK;
}

xishu_status xs_fill_blocks(const struct xs_sparse *csr, const struct xs_sparse *out)
{
    const int64_t size = xs_size_of(csr->type), width = out->block_cols;
    const int64_t lines = xs_sparse_lines(out), area = out->block_rows * width;
    const bool whole = out->format == XISHU_FORMAT_BSR;
    uint64_t *masks = (uint64_t *)out->masks;
    int64_t block = 0, placed = 0;
    struct merge m;
    XS_TRY(open_merge(csr, (struct xs_layout){out->format, out->block_rows, width}, &m));

    for (int64_t line = 0; line < lines; line++) {
        xs_set_index((void *)out->outer.data, out->outer.wide, line, block);
        for (const int64_t goal = placed + start_line(&m, line); placed < goal; block++) {
            const int64_t block_col = next_block(&m), left = block_col * width;
            xs_set_index((void *)out->inner.data, out->inner.wide, block, block_col);
            if (whole)
                memset(xs_at(out->values, block * area * size), 0, (size_t)(area * size));
            for (int64_t i = 0; i < m.height; i++)
                for (int64_t col; (col = next_column(&m, i)) < left + width; placed++) {
                    const int64_t element = i * width + col - left;
                    xs_copy_value(out->values, whole ? block * area + element : placed, csr->values,
                                  m.cursor[i]++, size);
                    if (!whole)
                        masks[block] |= (uint64_t)1 << element;
                }
        }
    }
    xs_set_index((void *)out->outer.data, out->outer.wide, lines, block);
    xs_free(m.cursor);
    return XISHU_OK;
}
