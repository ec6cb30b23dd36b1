/* DLMC's .smtx: "rows, cols, nnz", then the CSR offsets, then the columns, and no values. */
#include <string.h>

#include "io/reader.h"
#include "runtime/memory.h"

/* The first line's numbers, which commas may join into one word. */
static xishu_status read_size(struct xs_reader *r, int64_t size[3])
{
    static const char *const names[] = {"the row count", "the column count", "the entry count"};
    struct xs_word rest = r->word;
    for (int i = 0; i < 3;) {
        if (rest.length == 0) {
            XS_TRY(xs_read_word(r));
            rest = r->word;
        }
        const char *comma = memchr(rest.text, ',', (size_t)rest.length);
        const struct xs_word number = {rest.text, comma ? comma - rest.text : rest.length};
        if (number.length > 0 || !comma) {
            XS_TRY(xs_parse_index(number, names[i], 0, XS_MAX_COUNT, &size[i]));
            i++;
        }
        const int64_t used = number.length + (comma != NULL);
        rest = (struct xs_word){rest.text + used, rest.length - used};
    }
    return rest.length == 0 ? XISHU_OK
                            : xs_bad_word(rest, "the next word", "but the line should have ended");
}

/* An editor may have wrapped the long lines, so only the counts delimit the two lists. */
static xishu_status read_next(struct xs_reader *r)
{
    XS_TRY(xs_read_word(r));
    return r->word.length > 0 ? XISHU_OK : xs_read_line(r);
}

static xishu_status read_offsets(struct xs_reader *r, int64_t rows, int64_t nnz, int64_t **offsets)
{
    for (int64_t i = 0, capacity = 0, offset = 0;; i++) {
        if (i == capacity) {
            capacity = xs_grown_capacity(capacity, rows + 1);
            if (!xs_grow((void **)offsets, i, capacity, sizeof **offsets))
                return XISHU_ERROR_MEMORY;
        }
        XS_TRY(i == 0 ? xs_read_line(r) : read_next(r));
        XS_TRY(xs_parse_index(r->word, i == rows ? "the last row offset" : "a row offset",
                              i == rows ? nnz : offset, i == 0 ? 0 : nnz, &offset));
        (*offsets)[i] = offset;
        if (i == rows)
            return XISHU_OK;
    }
}

static xishu_status read_columns(struct xs_reader *r, const int64_t *offsets)
{
    const struct xs_sparse *a = &r->entries.coo;
    for (int64_t row = 0; row < a->rows; row++)
        while (a->nnz < offsets[row + 1]) {
            int64_t col;
            XS_TRY(read_next(r));
            XS_TRY(xs_parse_index(r->word, "a column index", 0, a->cols - 1, &col));
            XS_TRY(xs_add_entry(r, row, col, (struct xs_number){1, 0}));
        }
    XS_TRY(read_next(r));
    if (r->word.length > 0)
        return XS_FAIL(XISHU_ERROR_PARSE,
                       "there are more than the %" PRId64 " entries that the first line declares",
                       a->nnz);
    return XISHU_OK;
}

xishu_status xs_read_smtx(struct xs_reader *r)
{
    int64_t size[3], *offsets = NULL;
    XS_TRY(read_size(r, size));
    r->banner =
        (xishu_banner){XISHU_LAYOUT_COORDINATE, XISHU_FIELD_PATTERN, XISHU_SYMMETRY_GENERAL};
    xs_start_entries(r, size[0], size[1], size[2]);

    xishu_status status = read_offsets(r, size[0], size[2], &offsets);
    if (status == XISHU_OK)
        status = read_columns(r, offsets);
    xs_free(offsets);
    return status;
}
