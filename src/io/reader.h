/* What the readers of the two kinds of file share. */
#ifndef XS_IO_READER_H
#define XS_IO_READER_H

#include <float.h>
#include <math.h>

#include "formats/entries.h"
#include "io/numerals.h"

struct xs_reader {
    struct xs_input *in;
    struct xs_word word; /* The latest one read. */
    aclDataType type;    /* The one asked for, or ACL_DT_UNDEFINED. */
    xishu_banner banner;
    struct xs_entries entries;
};

static inline xishu_status xs_read_word(struct xs_reader *r)
{
    return xs_input_word(r->in, &r->word);
}

/* Reads the first word of the next line that is neither blank nor a comment, after checking that
 * the current line has no more to say. The word is empty if the file has ended. */
xishu_status xs_read_line(struct xs_reader *r);

/* Readies `entries`, once the banner is known, for a file that goes on to list `count`. */
void xs_start_entries(struct xs_reader *r, int64_t rows, int64_t cols, int64_t count);

/* xs_entries_add, with floats and doubles stored in line: passing a long double through memory
 * took a third of the time of reading a file. */
INLINE xishu_status xs_add_entry(struct xs_reader *r, int64_t row, int64_t col, struct xs_number x)
{
    struct xs_sparse *a = &r->entries.coo;
    const bool easy = a->nnz < r->entries.capacity && x.imaginary == 0;
    if (easy && a->type == ACL_DOUBLE)
        ((double *)a->values)[a->nnz] = (double)x.real;
    else if (easy && a->type == ACL_FLOAT && fabsl(x.real) <= FLT_MAX)
        ((float *)a->values)[a->nnz] = (float)x.real;
    else
        return xs_entries_add(&r->entries, row, col, x);
    xs_set_index((void *)a->outer.data, a->outer.wide, a->nnz, row);
    xs_set_index((void *)a->inner.data, a->inner.wide, a->nnz, col);
    a->nnz++;
    return XISHU_OK;
}

/* Each begins with the file's first word already read. */
xishu_status xs_read_matrix_market(struct xs_reader *r);
xishu_status xs_read_smtx(struct xs_reader *r);

#endif
