#include "io/write.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "formats/convert/densify.h"
#include "formats/dense.h"
#include "formats/entries.h"
#include "io/banner.h"
#include "io/numerals.h"
#include "io/output.h"
#include "io/progress.h"
#include "runtime/memory.h"

enum { LINES_PER_REPORT = 1 << 14 };

struct writer {
    const struct xs_sparse *sparse; /* One of these two. */
    const xishu_dense *dense;
    int64_t rows, cols;
    aclDataType type;
    xishu_banner banner;
    struct xs_progress progress;
    struct xs_output *out; /* NULL while the lines are only being counted. */
    int64_t lines, total;
};

static struct xs_number entry_value(const struct xs_sparse *a, int64_t position)
{
    return xs_load_number(xs_at(a->values, position * xs_size_of(a->type)), a->type);
}

static struct xs_number element_value(const xishu_dense *d, int64_t i, int64_t j)
{
    return xs_load_number(xs_dense_at(d, i, j), d->type);
}

static bool is_zero(struct xs_number x)
{
    return x.real == 0 && x.imaginary == 0;
}

/* ---- Symmetry ---- */

static bool same(long double a, long double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static bool mirrors(const struct writer *w, struct xs_number below, struct xs_number above)
{
    if (w->banner.field == XISHU_FIELD_PATTERN)
        below = above = (struct xs_number){1, 0};
    const struct xs_number expected = xs_mirror(below, w->banner.symmetry);
    return same(expected.real, above.real) && same(expected.imaginary, above.imaginary);
}

static xishu_status lopsided(const struct writer *w, int64_t row, int64_t col)
{
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "the matrix is not %s at (%" PRId64 ", %" PRId64 "), counting from 1",
                   xs_symmetry_words[w->banner.symmetry], row + 1, col + 1);
}

/* An entry of the diagonal is its own mirror image. A skew-symmetric file leaves it out. */
static bool diagonal_fits(const struct writer *w, struct xs_number x)
{
    if (w->banner.symmetry == XISHU_SYMMETRY_HERMITIAN && w->banner.field != XISHU_FIELD_PATTERN)
        return x.imaginary == 0;
    return w->banner.symmetry != XISHU_SYMMETRY_SKEW ||
           (is_zero(x) && w->banner.field != XISHU_FIELD_PATTERN);
}

static xishu_status check_dense_symmetry(const struct writer *w)
{
    for (int64_t j = 0; j < w->cols; j++)
        for (int64_t i = j; i < w->rows; i++) {
            const struct xs_number below = element_value(w->dense, i, j),
                                   above = element_value(w->dense, j, i);
            /* A pattern drops the values, but a zero is no entry. */
            if (!(i == j ? diagonal_fits(w, below)
                         : mirrors(w, below, above) && is_zero(below) == is_zero(above)))
                return lopsided(w, i, j);
        }
    return XISHU_OK;
}

/* Each stored entry, duplicates too, needs a mirror image of its own. */
static xishu_status check_pairs(const struct writer *w, const struct xs_coordinate *list)
{
    const struct xs_sparse *a = w->sparse;
    const int64_t entries = xs_count_entries(a);
    for (int64_t lo = 0; lo < entries;) {
        const struct xs_coordinate *below = &list[lo];
        if (below->row == below->col) {
            if (!diagonal_fits(w, entry_value(a, below->position)))
                return lopsided(w, below->row, below->col);
            lo++;
            continue;
        }
        int64_t copies = 1;
        while (lo + copies < entries && below[copies].row == below->row &&
               below[copies].col == below->col)
            copies++;
        for (int64_t i = 0; i < copies; i++) {
            const struct xs_coordinate *above = &below[copies + i];
            if (lo + copies + i == entries || !xs_is_mirror(below, above) ||
                !mirrors(w, entry_value(a, below[i].position), entry_value(a, above->position)))
                return lopsided(w, below->row, below->col);
        }
        lo += 2 * copies;
    }
    return XISHU_OK;
}

static xishu_status check_symmetry(const struct writer *w)
{
    if (w->banner.symmetry == XISHU_SYMMETRY_GENERAL)
        return XISHU_OK;
    if (w->dense)
        return check_dense_symmetry(w);
    struct xs_coordinate *list;
    XS_TRY(xs_pair_mirrors(w->sparse, &list));
    const xishu_status status = check_pairs(w, list);
    xs_free(list);
    return status;
}

/* ---- Lines ---- */

static xishu_status print_value(xishu_field field, struct xs_number x, char **end)
{
    union xs_scalar stored;
    if (field == XISHU_FIELD_INTEGER) {
        XS_TRY(xs_store_number(x, &stored, x.real < 0 ? ACL_INT64 : ACL_UINT64));
        *end = xs_print_integer(*end, x.real);
        return XISHU_OK;
    }
    XS_TRY(xs_store_number(x, &stored, field == XISHU_FIELD_COMPLEX ? ACL_COMPLEX128 : ACL_DOUBLE));
    if (!same(stored.f64, x.real))
        return XS_FAIL(XISHU_ERROR_VALUE, "%.0Lf would not read back exactly as a real", x.real);
    *end = xs_print_real(*end, stored.f64);
    if (field == XISHU_FIELD_COMPLEX) {
        *(*end)++ = ' ';
        *end = xs_print_real(*end, x.imaginary);
    }
    return XISHU_OK;
}

static xishu_status write_line(struct writer *w, int64_t row, int64_t col, struct xs_number x)
{
    if (row < xs_first_stored_row(col, w->banner.symmetry))
        return XISHU_OK;
    if (++w->lines % LINES_PER_REPORT == 0)
        XS_TRY(xs_report(&w->progress, w->lines, w->total));
    if (!w->out)
        return XISHU_OK;

    char line[4 * (XS_NUMERAL_BYTES + 1)], *end = line;
    if (w->banner.layout == XISHU_LAYOUT_COORDINATE) {
        end = xs_print_count(end, (uint64_t)row + 1);
        *end++ = ' ';
        end = xs_print_count(end, (uint64_t)col + 1);
        *end++ = ' ';
    }
    if (w->banner.field == XISHU_FIELD_PATTERN)
        end--;
    else
        XS_TRY(print_value(w->banner.field, x, &end));
    *end++ = '\n';
    return xs_output_write(w->out, line, (size_t)(end - line));
}

static xishu_status write_entry(void *context, int64_t row, int64_t col, int64_t position)
{
    struct writer *w = context;
    return write_line(w, row, col, entry_value(w->sparse, position));
}

static xishu_status write_lines(struct writer *w)
{
    w->lines = 0;
    if (w->sparse)
        return xs_sparse_visit(w->sparse, write_entry, w);
    for (int64_t j = 0; j < w->cols && w->rows > 0; j++)
        for (int64_t i = 0; i < w->rows; i++) {
            const struct xs_number x = element_value(w->dense, i, j);
            if (w->banner.layout == XISHU_LAYOUT_ARRAY || !is_zero(x))
                XS_TRY(write_line(w, i, j, x));
        }
    return XISHU_OK;
}

static xishu_status write_banner(const struct writer *w)
{
    char text[96];
    const xishu_banner b = w->banner;
    /* An integer field is signed to other readers; SciPy has this word for what is not. */
    const bool is_unsigned = b.field == XISHU_FIELD_INTEGER && w->type == ACL_UINT64;
    /* The format keeps "hermitian" for complex values. For the others it means "symmetric". */
    const bool real_hermitian =
        b.symmetry == XISHU_SYMMETRY_HERMITIAN && b.field != XISHU_FIELD_COMPLEX;
    const int length =
        snprintf(text, sizeof text, "%%%%MatrixMarket matrix %s %s %s\n", xs_layout_words[b.layout],
                 is_unsigned ? "unsigned-integer" : xs_field_words[b.field],
                 xs_symmetry_words[real_hermitian ? XISHU_SYMMETRY_SYMMETRIC : b.symmetry]);
    return xs_output_write(w->out, text, (size_t)length);
}

static xishu_status write_comments(const struct writer *w, const char *comments)
{
    while (comments && *comments) {
        const size_t length = strcspn(comments, "\r\n");
        XS_TRY(xs_output_write(w->out, "%", 1));
        XS_TRY(xs_output_write(w->out, comments, length));
        XS_TRY(xs_output_write(w->out, "\n", 1));
        comments += length;
        comments += *comments == '\r';
        comments += *comments == '\n';
    }
    return XISHU_OK;
}

static xishu_status write_size(const struct writer *w)
{
    char text[3 * (XS_NUMERAL_BYTES + 1)], *end = xs_print_count(text, (uint64_t)w->rows);
    *end++ = ' ';
    end = xs_print_count(end, (uint64_t)w->cols);
    if (w->banner.layout == XISHU_LAYOUT_COORDINATE) {
        *end++ = ' ';
        end = xs_print_count(end, (uint64_t)w->total);
    }
    *end++ = '\n';
    return xs_output_write(w->out, text, (size_t)(end - text));
}

static xishu_status write_text(struct writer *w, const char *comments)
{
    XS_TRY(write_banner(w));
    XS_TRY(write_comments(w, comments));
    XS_TRY(write_size(w));
    XS_TRY(write_lines(w));
    return xs_report(&w->progress, 1, 1);
}

static xishu_status settle_banner(struct writer *w)
{
    static const xishu_field field_of_kind[] = {[XS_INTEGER] = XISHU_FIELD_INTEGER,
                                                [XS_REAL] = XISHU_FIELD_REAL,
                                                [XS_COMPLEX] = XISHU_FIELD_COMPLEX};
    xishu_banner *b = &w->banner;
    if ((unsigned)b->layout >= COUNT_OF(xs_layout_words) ||
        (unsigned)b->field >= COUNT_OF(xs_field_words) ||
        (unsigned)b->symmetry >= COUNT_OF(xs_symmetry_words))
        return XS_FAIL(XISHU_ERROR_VALUE, "banner is {%d, %d, %d}, and one of those means nothing",
                       (int)b->layout, (int)b->field, (int)b->symmetry);
    if (b->layout == XISHU_LAYOUT_AUTO)
        b->layout = w->sparse || b->field == XISHU_FIELD_PATTERN ? XISHU_LAYOUT_COORDINATE
                                                                 : XISHU_LAYOUT_ARRAY;
    if (b->field == XISHU_FIELD_AUTO)
        b->field = field_of_kind[xs_types[w->type].kind];
    return xs_check_banner(*b, w->rows, w->cols, XISHU_ERROR_VALUE);
}

static xishu_status write_file(struct writer *w, const xishu_destination *to)
{
    XS_TRY(check_symmetry(w));
    XS_TRY(write_lines(w));
    w->total = w->lines;
    XS_TRY(xs_output_open(to, &w->progress, &w->out));
    return xs_output_close(w->out, write_text(w, to->comments));
}

static xishu_status write_as_array(struct writer w, const xishu_destination *to)
{
    const int64_t column_bytes = w.rows * xs_size_of(w.type);
    const xishu_dense dense =
        xishu_col_major(xs_alloc(w.cols, (size_t)column_bytes), w.type, w.rows, w.cols);
    xishu_status status = dense.data ? xs_sparse_to_dense(w.sparse, &dense, 1) : XISHU_ERROR_MEMORY;
    w.sparse = NULL;
    w.dense = &dense;
    if (status == XISHU_OK)
        status = write_file(&w, to);
    xs_free(dense.data);
    return status;
}

static xishu_status write_matrix(struct writer w, const xishu_destination *to)
{
    xishu_status status = settle_banner(&w);
    if (status == XISHU_OK)
        status = w.sparse && w.banner.layout == XISHU_LAYOUT_ARRAY ? write_as_array(w, to)
                                                                   : write_file(&w, to);
    if (status != XISHU_OK)
        xs_prefix_message("%s", to->name);
    return status;
}

xishu_status xs_write_sparse(const xishu_destination *to, const struct xs_sparse *a,
                             xishu_banner banner, const xishu_progress *progress)
{
    return write_matrix((struct writer){.sparse = a,
                                        .rows = a->rows,
                                        .cols = a->cols,
                                        .type = a->type,
                                        .banner = banner,
                                        .progress = {.listener = progress}},
                        to);
}

xishu_status xs_write_dense(const xishu_destination *to, const xishu_dense *d, xishu_banner banner,
                            const xishu_progress *progress)
{
    return write_matrix((struct writer){.dense = d,
                                        .rows = d->rows,
                                        .cols = d->cols,
                                        .type = d->type,
                                        .banner = banner,
                                        .progress = {.listener = progress}},
                        to);
}
