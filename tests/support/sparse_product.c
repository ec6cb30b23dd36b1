#include "sparse_product.h"

struct entry {
    int64_t row, col;
    double re, im;
};

struct entries {
    int64_t count;
    struct entry *at;
};

static xishu_matrix *kept[256];
static size_t kept_count;

xishu_matrix *keep(xishu_matrix *a)
{
    assert_true(kept_count < COUNT_OF(kept));
    return kept[kept_count++] = a;
}

void free_operands(void)
{
    while (kept_count > 0)
        xishu_matrix_free(kept[--kept_count]);
    free_buffers();
}

static void *small_values(int64_t count, aclDataType type)
{
    const bool is_unsigned = type == ACL_BOOL || type == ACL_UINT8 || type == ACL_UINT16 ||
                             type == ACL_UINT32 || type == ACL_UINT64;
    char *values = buffer(count, size_of(type));
    for (int64_t p = 0; p < count; p++) {
        const double re = (double)random_between(is_unsigned ? 0 : -3, type == ACL_BOOL ? 1 : 3);
        put_number(values, type, p,
                   re + (is_complex(type) ? (double)random_between(-2, 2) : 0) * I);
    }
    return values;
}

xishu_matrix *operand_of(struct pattern a, aclDataType type, xishu_format format)
{
    const void *values = small_values(a.nnz, type);
    xishu_matrix *m, *converted;
    if (format == XISHU_FORMAT_CSR)
        assert_ok(xishu_matrix_from_csr(
            a.rows, a.cols, a.nnz, index_array(a.offsets, a.rows + 1, false, 0),
            index_array(a.columns, a.nnz, false, 0), values, ACL_INT32, type, &m));
    else
        assert_ok(xishu_matrix_from_coo(a.rows, a.cols, a.nnz, row_indices(&a), a.columns, values,
                                        ACL_INT64, type, &m));
    keep(m);
    if (format == XISHU_FORMAT_CSR || format == XISHU_FORMAT_COO)
        return m;
    assert_ok(xishu_matrix_convert(m, format, NULL, &converted));
    return keep(converted);
}

xishu_matrix *operand_from(int64_t rows, int64_t cols, const double *dense, aclDataType type)
{
    int64_t *offsets = buffer(rows + 1, 8), *columns = buffer(rows * cols, 8), nnz = 0;
    void *values = buffer(rows * cols, size_of(type));
    xishu_matrix *m;
    offsets[0] = 0;
    for (int64_t i = 0; i < rows; offsets[++i] = nnz)
        for (int64_t j = 0; j < cols; j++)
            if (dense[i * cols + j] != ABSENT) {
                columns[nnz] = j;
                put(values, type, nnz++, dense[i * cols + j]);
            }
    assert_ok(
        xishu_matrix_from_csr(rows, cols, nnz, offsets, columns, values, ACL_INT64, type, &m));
    return keep(m);
}

xishu_matrix *transpose_of(const xishu_matrix *a)
{
    xishu_matrix *m;
    assert_ok(xishu_matrix_transpose(a, &m));
    return keep(m);
}

xishu_matrix *with_random_values(const xishu_matrix *a)
{
    float *values = buffer(xishu_matrix_nnz(a), sizeof *values);
    xishu_matrix *m;
    for (int64_t p = 0; p < xishu_matrix_nnz(a); p++)
        values[p] = (float)random_real();
    assert_ok(xishu_matrix_with_values(a, values, ACL_FLOAT, &m));
    return keep(m);
}

xishu_matrix *spread_out(const xishu_matrix *a, int64_t row_step, int64_t col_step)
{
    const int64_t nnz = xishu_matrix_nnz(a);
    int64_t *rows = buffer(nnz, 8), *cols = buffer(nnz, 8);
    xishu_matrix *m;
    assert_ok(xishu_matrix_coords(a, rows, cols));
    for (int64_t p = 0; p < nnz; p++) {
        rows[p] = (rows[p] + 1) * row_step - 1;
        cols[p] = (cols[p] + 1) * col_step - 1;
    }
    assert_ok(xishu_matrix_from_coo(xishu_matrix_rows(a) * row_step,
                                    xishu_matrix_cols(a) * col_step, nnz, rows, cols,
                                    xishu_matrix_values(a), ACL_INT64, xishu_matrix_type(a), &m));
    return keep(m);
}

/* ---- The reference: sorted lists of entries, in double ---- */

/* In stored order. Padding has row -1. */
static struct entries entries_of(const xishu_matrix *a)
{
    const int64_t nnz = xishu_matrix_nnz(a);
    const aclDataType type = xishu_matrix_type(a);
    int64_t *rows = buffer(nnz, 8), *cols = buffer(nnz, 8);
    const struct entries list = {nnz, buffer(nnz + 1, sizeof *list.at)};
    assert_ok(xishu_matrix_coords(a, rows, cols));
    for (int64_t p = 0; p < nnz; p++) {
        const double complex x = number(xishu_matrix_values(a), type, p);
        list.at[p] = (struct entry){rows[p], cols[p], creal(x), cimag(x)};
    }
    return list;
}

static int by_place(const void *left, const void *right)
{
    const struct entry *x = left, *y = right;
    const int64_t order = x->row != y->row ? x->row - y->row : x->col - y->col;
    return (order > 0) - (order < 0);
}

static struct entry add(xishu_semiring_kind kind, struct entry x, struct entry y)
{
    const bool sums = kind == XISHU_PLUS_TIMES || kind == XISHU_PLUS_PAIR;
    x.re = sums ? x.re + y.re : kind == XISHU_MIN_PLUS ? fmin(x.re, y.re) : fmax(x.re, y.re);
    x.im += y.im;
    return x;
}

static struct entry multiply(xishu_semiring_kind kind, struct entry x, struct entry y)
{
    const double product = x.re * y.re - x.im * y.im;
    const double by_kind[] = {[XISHU_PLUS_TIMES] = product,
                              [XISHU_MIN_PLUS] = x.re + y.re,
                              [XISHU_MAX_PLUS] = x.re + y.re,
                              [XISHU_MAX_TIMES] = product,
                              [XISHU_MAX_MIN] = fmin(x.re, y.re),
                              [XISHU_OR_AND] = x.re != 0 && y.re != 0,
                              [XISHU_PLUS_PAIR] = 1};
    return (struct entry){x.row, y.col, by_kind[kind],
                          kind == XISHU_PLUS_TIMES ? x.re * y.im + x.im * y.re : 0};
}

static struct entries combined(struct entries list, xishu_semiring_kind kind)
{
    int64_t count = 0;
    qsort(list.at, (size_t)list.count, sizeof *list.at, by_place);
    for (int64_t p = 0; p < list.count; p++)
        if (count > 0 && by_place(&list.at[count - 1], &list.at[p]) == 0)
            list.at[count - 1] = add(kind, list.at[count - 1], list.at[p]);
        else if (list.at[p].row >= 0)
            list.at[count++] = list.at[p];
    return (struct entries){count, list.at};
}

static struct entries summed(const xishu_matrix *a, bool conjugate)
{
    const struct entries list =
        combined(entries_of(a), xishu_matrix_type(a) == ACL_BOOL ? XISHU_OR_AND : XISHU_PLUS_TIMES);
    for (int64_t p = 0; conjugate && p < list.count; p++)
        list.at[p].im = -list.at[p].im;
    return list;
}

static int64_t start_of_row(struct entries list, int64_t row)
{
    int64_t lo = 0, hi = list.count;
    while (lo < hi)
        if (list.at[(lo + hi) / 2].row < row)
            lo = (lo + hi) / 2 + 1;
        else
            hi = (lo + hi) / 2;
    return lo;
}

static const struct entry *find(struct entries list, const struct entry *place)
{
    return bsearch(place, list.at, (size_t)list.count, sizeof *place, by_place);
}

static xishu_semiring_kind kind_for(const xishu_matrix *a, const xishu_spgemm_options *options)
{
    const xishu_semiring_kind kind = options->semiring.kind;
    return xishu_matrix_type(a) == ACL_BOOL && kind != XISHU_PLUS_PAIR ? XISHU_OR_AND : kind;
}

static struct entries whole_product(const xishu_matrix *a, const xishu_matrix *b,
                                    const xishu_spgemm_options *options)
{
    const struct entries left = summed(a, options->flags & XISHU_CONJUGATE_LEFT),
                         right = summed(b, options->flags & XISHU_CONJUGATE_RIGHT);
    const xishu_semiring_kind kind = kind_for(a, options);
    int64_t most = 1;
    for (const struct entry *x = left.at; x < left.at + left.count; x++)
        most += start_of_row(right, x->col + 1) - start_of_row(right, x->col);

    struct entries terms = {0, buffer(most, sizeof *terms.at)};
    for (int64_t p = 0, first = 0; p < left.count; p++) {
        const struct entry x = left.at[p];
        for (int64_t q = start_of_row(right, x.col); q < right.count && right.at[q].row == x.col;
             q++)
            terms.at[terms.count++] = multiply(kind, x, right.at[q]);
        if (p + 1 == left.count || left.at[p + 1].row != x.row)
            terms.count = first +=
                combined((struct entries){terms.count - first, terms.at + first}, kind).count;
    }
    return terms;
}

static struct entries masked(struct entries list, const xishu_spgemm_options *options)
{
    const struct entries mask = summed(options->mask, false);
    int64_t count = 0;
    for (int64_t p = 0; p < list.count; p++)
        if (!find(mask, &list.at[p]) == !!(options->flags & XISHU_COMPLEMENT_MASK))
            list.at[count++] = list.at[p];
    return (struct entries){count, list.at};
}

static double score_of(struct entry x, aclDataType type, uint64_t flags)
{
    const double size = is_complex(type) ? x.re * x.re + x.im * x.im : x.re;
    return flags & XISHU_KEEP_SMALLEST ? -size : size;
}

static struct entries top(struct entries list, aclDataType type,
                          const xishu_spgemm_options *options)
{
    struct entries best = {0, buffer(list.count + 1, sizeof *best.at)};
    for (int64_t p = 0; p < list.count; p++) {
        const double score = score_of(list.at[p], type, options->flags);
        int64_t ahead = 0;
        for (int64_t q = start_of_row(list, list.at[p].row);
             q < list.count && list.at[q].row == list.at[p].row && ahead < options->top_k; q++) {
            const double other = score_of(list.at[q], type, options->flags);
            ahead += other > score || (other == score && q < p);
        }
        if (ahead < options->top_k)
            best.at[best.count++] = list.at[p];
    }
    return best;
}

static void assert_entry(struct entry got, struct entry wanted, aclDataType type,
                         const xishu_spgemm_options *options)
{
    if (type == ACL_FLOAT16 || type == ACL_BF16)
        wanted.re = rounded(wanted.re, type);
    if (by_place(&got, &wanted) != 0 || got.re != wanted.re || got.im != wanted.im)
        fail_msg("(%" PRId64 ", %" PRId64 ") = %g%+gi, not (%" PRId64 ", %" PRId64
                 ") = %g%+gi, for %s, semiring %d, flags %d, %s",
                 got.row, got.col, got.re, got.im, wanted.row, wanted.col, wanted.re, wanted.im,
                 type_name(type), (int)options->semiring.kind, (int)options->flags,
                 xishu_get_isa());
}

void assert_product(const xishu_matrix *c, const xishu_matrix *a, const xishu_matrix *b,
                    const xishu_spgemm_options *options)
{
    const struct entries got = entries_of(c);
    struct entries wanted = whole_product(a, b, options);
    aclDataType type;
    assert_ok(xishu_semiring_result_type(&options->semiring, xishu_matrix_type(a), &type));
    if (options->mask)
        wanted = masked(wanted, options);
    if (options->top_k)
        wanted = top(wanted, type, options);

    assert_int_equal(xishu_matrix_type(c), type);
    assert_int_equal(xishu_matrix_rows(c), xishu_matrix_rows(a));
    assert_int_equal(xishu_matrix_cols(c), xishu_matrix_cols(b));
    assert_int_equal(got.count, wanted.count);
    for (int64_t p = 0; p < got.count; p++)
        assert_entry(got.at[p], wanted.at[p], type, options);
}

void assert_samples(const xishu_matrix *c, const xishu_matrix *a, const xishu_matrix *b,
                    const xishu_spgemm_options *options)
{
    const struct entries got = entries_of(c), places = entries_of(options->mask),
                         product = whole_product(a, b, options);
    const double identity = options->semiring.kind == XISHU_MIN_PLUS ? INFINITY : 0;
    assert_int_equal(got.count, places.count);
    for (int64_t p = 0; p < got.count; p++) {
        const struct entry *found = find(product, &places.at[p]);
        const struct entry absent = {places.at[p].row, places.at[p].col, identity, 0};
        assert_entry(got.at[p], found ? *found : absent, xishu_matrix_type(c), options);
    }
}

void assert_same_bits(const xishu_matrix *x, const xishu_matrix *y)
{
    const struct entries left = entries_of(x), right = entries_of(y);
    assert_int_equal(left.count, right.count);
    for (int64_t p = 0; p < left.count; p++)
        if (isnan(left.at[p].re) && isnan(right.at[p].re)) /* Which NaN is the compiler's choice. */
            left.at[p].re = right.at[p].re = 0;
    assert_true(memcmp(left.at, right.at, (size_t)left.count * sizeof *left.at) == 0);
}

xishu_format nth_format(int64_t n)
{
    static const xishu_format formats[] = {XISHU_FORMAT_CSR, XISHU_FORMAT_CSC,   XISHU_FORMAT_COO,
                                           XISHU_FORMAT_BSR, XISHU_FORMAT_ELL,   XISHU_FORMAT_DIA,
                                           XISHU_FORMAT_DOK, XISHU_FORMAT_BITMAP};
    return formats[(size_t)n % COUNT_OF(formats)];
}

xishu_matrix *spgemm_of(const xishu_matrix *a, const xishu_matrix *b,
                        const xishu_spgemm_options *options)
{
    xishu_matrix *c;
    assert_ok(xishu_spgemm(a, b, options, &c));
    return keep(c);
}

xishu_matrix *any_operand(int64_t rows, int64_t cols, int64_t longest, aclDataType type)
{
    if (random_between(0, 1))
        return operand_of(random_pattern(rows, cols, longest), type,
                          nth_format(random_between(0, 7)));
    return transpose_of(
        operand_of(random_pattern(cols, rows, longest), type, nth_format(random_between(0, 7))));
}
