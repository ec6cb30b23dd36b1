#include <string.h>
#include <strings.h>

#include "io/banner.h"
#include "io/reader.h"
#include "runtime/memory.h"

static bool word_is(struct xs_word word, const char *text)
{
    return strlen(text) == (size_t)word.length && strncasecmp(word.text, text, strlen(text)) == 0;
}

/* The word's place in the list, or -1. */
static int find_word(struct xs_word word, const char *const *list, size_t count)
{
    for (size_t i = 0; word.length > 0 && i < count; i++)
        if (word_is(word, list[i]))
            return (int)i;
    return -1;
}

static xishu_status read_banner(struct xs_reader *r)
{
    if (!word_is(r->word, "%%MatrixMarket") && !word_is(r->word, "%MatrixMarket"))
        return xs_bad_word(r->word, "the first word",
                           "not the %%MatrixMarket of a Matrix Market banner");
    XS_TRY(xs_read_word(r));
    if (!word_is(r->word, "matrix"))
        return xs_bad_word(r->word, "the banner's object", "not 'matrix'");

    XS_TRY(xs_read_word(r));
    const int layout = find_word(r->word, xs_layout_words, COUNT_OF(xs_layout_words));
    if (layout < 0)
        return xs_bad_word(r->word, "the banner's format", "not 'coordinate' or 'array'");

    XS_TRY(xs_read_word(r));
    int field = find_word(r->word, xs_field_words, COUNT_OF(xs_field_words));
    if (word_is(r->word, "double") || word_is(r->word, "float"))
        field = XISHU_FIELD_REAL;
    if (word_is(r->word, "unsigned-integer")) { /* SciPy's */
        field = XISHU_FIELD_INTEGER;
        r->type = r->type == ACL_DT_UNDEFINED ? ACL_UINT64 : r->type;
    }
    if (field < 0)
        return xs_bad_word(r->word, "the banner's field",
                           "not 'real', 'integer', 'complex' or 'pattern'");

    XS_TRY(xs_read_word(r));
    const int symmetry = find_word(r->word, xs_symmetry_words, COUNT_OF(xs_symmetry_words));
    if (symmetry < 0)
        return xs_bad_word(r->word, "the banner's symmetry",
                           "not 'general', 'symmetric', 'skew-symmetric' or 'hermitian'");
    r->banner = (xishu_banner){layout, field, symmetry};
    return XISHU_OK;
}

/* How many entries the file must go on to list. */
static xishu_status read_count(struct xs_reader *r, int64_t rows, int64_t cols, int64_t *count)
{
    if (r->banner.layout == XISHU_LAYOUT_COORDINATE) {
        XS_TRY(xs_read_word(r));
        return xs_parse_index(r->word, "the entry count", 0, XS_MAX_COUNT, count);
    }
    if (__builtin_mul_overflow(rows, cols, count) || *count > XS_MAX_COUNT)
        return XS_FAIL(XISHU_ERROR_PARSE,
                       "an array of %" PRId64 " x %" PRId64 " has more than 2^48 elements", rows,
                       cols);
    if (r->banner.symmetry != XISHU_SYMMETRY_GENERAL)
        *count = (*count + (r->banner.symmetry == XISHU_SYMMETRY_SKEW ? -rows : rows)) / 2;
    return XISHU_OK;
}

static xishu_status read_size(struct xs_reader *r, int64_t *count)
{
    int64_t rows, cols;
    XS_TRY(xs_read_line(r));
    if (r->word.length == 0)
        return XS_FAIL(XISHU_ERROR_PARSE, "the file ends before its size line");
    XS_TRY(xs_parse_index(r->word, "the row count", 0, XS_MAX_COUNT, &rows));
    XS_TRY(xs_read_word(r));
    XS_TRY(xs_parse_index(r->word, "the column count", 0, XS_MAX_COUNT, &cols));
    XS_TRY(xs_check_banner(r->banner, rows, cols, XISHU_ERROR_PARSE));
    XS_TRY(read_count(r, rows, cols, count));
    xs_start_entries(r, rows, cols, *count);
    return XISHU_OK;
}

/* Begins with the value's first word already read. */
static xishu_status read_value(struct xs_reader *r, struct xs_number *x)
{
    if (r->banner.field == XISHU_FIELD_INTEGER) {
        long double whole = 0;
        XS_TRY(xs_parse_integer(r->word, "the value", &whole));
        x->real = whole;
        return XISHU_OK;
    }
    double real = 0, imaginary = 0;
    XS_TRY(xs_parse_real(r->word, "the value", &real));
    x->real = real;
    if (r->banner.field != XISHU_FIELD_COMPLEX)
        return XISHU_OK;
    XS_TRY(xs_read_word(r));
    XS_TRY(xs_parse_real(r->word, "the imaginary part", &imaginary));
    x->imaginary = imaginary;
    return XISHU_OK;
}

static xishu_status read_coordinates(struct xs_reader *r, int64_t *row, int64_t *col)
{
    XS_TRY(xs_parse_index(r->word, "the row index", 1, r->entries.coo.rows, row));
    XS_TRY(xs_read_word(r));
    XS_TRY(xs_parse_index(r->word, "the column index", 1, r->entries.coo.cols, col));
    --*row;
    --*col;
    return r->banner.field == XISHU_FIELD_PATTERN ? XISHU_OK : xs_read_word(r);
}

static xishu_status add_with_mirror(struct xs_reader *r, int64_t row, int64_t col,
                                    struct xs_number x)
{
    const xishu_symmetry symmetry = r->banner.symmetry;
    if (row == col && symmetry == XISHU_SYMMETRY_SKEW && (x.real != 0 || x.imaginary != 0))
        return XS_FAIL(XISHU_ERROR_PARSE,
                       "a skew-symmetric matrix has a diagonal entry that is not zero");
    XS_TRY(xs_add_entry(r, row, col, x));
    if (row == col || symmetry == XISHU_SYMMETRY_GENERAL)
        return XISHU_OK;
    return xs_add_entry(r, col, row, xs_mirror(x, symmetry));
}

/* A file that claims symmetry yet lists both (i, j) and (j, i) may mean them once or twice. */
static xishu_status check_one_triangle(const struct xs_reader *r)
{
    const struct xs_sparse *a = &r->entries.coo;
    struct xs_coordinate *list;
    XS_TRY(xs_pair_mirrors(a, &list));

    /* Each off-diagonal place now has `copies` entries below and as many above. The one that the
     * file listed came first of its pair. */
    xishu_status status = XISHU_OK;
    for (int64_t lo = 0, copies; lo < a->nnz && status == XISHU_OK;
         lo += list[lo].row == list[lo].col ? copies : 2 * copies) {
        const struct xs_coordinate *below = &list[lo];
        for (copies = 1; lo + copies < a->nnz && below[copies].row == below->row &&
                         below[copies].col == below->col;)
            copies++;
        for (int64_t i = 1; i < copies && below->row != below->col; i++)
            if ((below[i].position < below[copies + i].position) !=
                (below[0].position < below[copies].position))
                status = XS_FAIL(
                    XISHU_ERROR_PARSE,
                    "the banner says '%s', but both (%" PRId64 ", %" PRId64
                    ") and its mirror image are listed; say 'general', or list one triangle",
                    xs_symmetry_words[r->banner.symmetry], below->row + 1, below->col + 1);
    }
    xs_free(list);
    return status;
}

xishu_status xs_read_matrix_market(struct xs_reader *r)
{
    int64_t count = 0;
    XS_TRY(read_banner(r));
    XS_TRY(read_size(r, &count));

    const xishu_banner banner = r->banner;
    int64_t col = 0, row = xs_first_stored_row(0, banner.symmetry) - 1;
    bool below = false, above = false;
    for (int64_t done = 0; done < count; done++) {
        struct xs_number x = {1, 0};
        XS_TRY(xs_read_line(r));
        if (r->word.length == 0)
            return XS_FAIL(XISHU_ERROR_PARSE,
                           "the file ends after %" PRId64 " of its %" PRId64 " entries", done,
                           count);
        if (banner.layout == XISHU_LAYOUT_COORDINATE)
            XS_TRY(read_coordinates(r, &row, &col));
        else if (++row == r->entries.coo.rows)
            row = xs_first_stored_row(++col, banner.symmetry);
        if (banner.field != XISHU_FIELD_PATTERN)
            XS_TRY(read_value(r, &x));
        XS_TRY(add_with_mirror(r, row, col, x));
        below |= row > col;
        above |= row < col;
    }
    XS_TRY(xs_read_line(r));
    if (r->word.length > 0)
        return XS_FAIL(XISHU_ERROR_PARSE,
                       "there are more than the %" PRId64 " entries that the size line declares",
                       count);
    return banner.symmetry != XISHU_SYMMETRY_GENERAL && below && above ? check_one_triangle(r)
                                                                       : XISHU_OK;
}
