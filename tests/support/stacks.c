#include "stacks.h"

enum { PLAIN_FORMS = 4 };

static int64_t parts_of(aclDataType type)
{
    return part_of(type) == type ? 1 : 2;
}

static double gap_of(aclDataType type)
{
    return is_integer(type) ? -9 : NAN;
}

xishu_stack blank_stack(aclDataType type, int64_t rows, int64_t count, int64_t cols,
                        enum stack_layout layout)
{
    const int64_t strides[INPUT_LAYOUTS][3] = {
        [SIDE_BY_SIDE] = {count * cols, cols, 1},
        [PADDED_BATCH] = {cols + 1, rows * (cols + 1) + 2, 1},
        [BY_COLUMNS] = {1, cols * (rows + 1), rows + 1},
        [BACKWARDS] = {-2 * count * cols, -2 * cols, -2},
    };
    const int64_t *s = strides[layout];
    const int64_t reach = (rows - 1) * s[0] + (count - 1) * s[1] + (cols - 1) * s[2];
    const int64_t length = rows && count && cols ? llabs(reach) + 1 : 0;
    void *data = buffer(length, size_of(type));
    for (int64_t i = 0; i < length * parts_of(type); i++)
        put(data, part_of(type), i, gap_of(type));
    if (length && reach < 0)
        data = offset_by(data, -reach * size_of(type));
    return (xishu_stack){{data, type, rows, cols, s[0], s[2]}, count, s[1]};
}

xishu_stack random_stack(aclDataType type, int64_t rows, int64_t count, int64_t cols,
                         enum stack_layout layout)
{
    const xishu_stack s = blank_stack(type, rows, count, cols, layout);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t h = 0; h < count; h++)
            for (int64_t j = 0; j < cols; j++) {
                const double real = (double)random_between(-4, 4);
                set_stack_at(&s, i, h, j, real + (double)random_between(-4, 4) * I);
            }
    return s;
}

enum stack_layout random_layout(enum stack_layout limit)
{
    return (enum stack_layout)greater(0, random_between(-(int64_t)limit, limit - 1));
}

static int64_t offset_of(const xishu_stack *s, int64_t i, int64_t h, int64_t j)
{
    return i * s->first.row_stride + h * s->stride + j * s->first.col_stride;
}

double complex stack_at(const xishu_stack *s, int64_t i, int64_t h, int64_t j)
{
    return number(s->first.data, s->first.type, offset_of(s, i, h, j));
}

void set_stack_at(const xishu_stack *s, int64_t i, int64_t h, int64_t j, double complex x)
{
    put_number(s->first.data, s->first.type, offset_of(s, i, h, j), x);
}

double complex *expectation(const xishu_stack *s)
{
    return buffer(s->first.rows * s->count * s->first.cols + 1, sizeof(double complex));
}

static bool part_agrees(double found, double wanted, aclDataType type, double slack)
{
    const double step = type == ACL_BF16 ? 0x1p-8 : type == ACL_FLOAT16 ? 0x1p-11 : 0;
    const double precision = type == ACL_DOUBLE ? 0x1p-52 : 0x1p-23;
    if (found == wanted || (isnan(found) && isnan(wanted)) || found == rounded(wanted, type))
        return true;
    return slack > 0 && fabs(found - wanted) <= slack * precision + fabs(wanted) * step;
}

static int64_t parts_written(const xishu_stack *s)
{
    const aclDataType type = part_of(s->first.type);
    const int64_t parts = parts_of(s->first.type),
                  reach[] = {(s->first.rows - 1) * s->first.row_stride,
                             (s->first.cols - 1) * s->first.col_stride, (s->count - 1) * s->stride};
    if (!s->first.rows || !s->first.cols || !s->count)
        return 0;
    int64_t lo = 0, hi = 1, count = 0;
    for (size_t d = 0; d < COUNT_OF(reach); d++)
        *(reach[d] < 0 ? &lo : &hi) += reach[d];
    for (int64_t at = lo * parts; at < hi * parts; at++) {
        const double x = get(s->first.data, type, at);
        count += !isnan(x) && x != gap_of(type);
    }
    return count;
}

void check_stack(const xishu_stack *s, const double complex *expected, double slack,
                 const char *file, int line)
{
    const aclDataType type = part_of(s->first.type);
    int64_t numbers = 0;
    for (int64_t i = 0; i < s->first.rows; i++)
        for (int64_t h = 0; h < s->count; h++)
            for (int64_t j = 0; j < s->first.cols; j++) {
                const double complex found = stack_at(s, i, h, j), wanted = *expected++;
                numbers += !isnan(creal(found));
                if (part_agrees(creal(found), creal(wanted), type, slack) &&
                    part_agrees(cimag(found), cimag(wanted), type, slack))
                    continue;
                print_error("%s, %s: (%" PRId64 ", %" PRId64 ", %" PRId64 ") of %" PRId64
                            " x %" PRId64 " x %" PRId64 " is %.17g%+gi, not %.17g%+gi\n",
                            xishu_get_isa(), type_name(s->first.type), i, h, j, s->first.rows,
                            s->count, s->first.cols, creal(found), cimag(found), creal(wanted),
                            cimag(wanted));
                _fail(file, line);
            }
    if (parts_written(s) != numbers * parts_of(s->first.type)) {
        print_error("a gap was written\n");
        _fail(file, line);
    }
}

static void shuffle_together(int64_t *first, int64_t *second, int64_t count)
{
    for (int64_t p = count - 1; p > 0; p--) {
        const int64_t other = random_between(0, p), pair[] = {first[p], second[p]};
        first[p] = first[other];
        second[p] = second[other];
        first[other] = pair[0];
        second[other] = pair[1];
    }
}

static xishu_matrix *plain_matrix(struct pattern p, int form, aclDataType type)
{
    const void *values = random_stack(type, p.nnz, 1, 1, SIDE_BY_SIDE).first.data;
    const bool wide = form == 1;
    xishu_matrix *a;
    if (form == 2) {
        int64_t *rows = row_indices(&p), *columns = buffer_of(p.columns, p.nnz, 8);
        shuffle_together(rows, columns, p.nnz);
        assert_ok(xishu_matrix_from_coo(p.rows, p.cols, p.nnz, rows, columns, values, ACL_INT64,
                                        type, &a));
        return a;
    }
    const void *offsets = index_array(p.offsets, p.rows + 1, wide, 0);
    const void *columns = index_array(p.columns, p.nnz, wide, 0);
    const aclDataType index_type = wide ? ACL_INT64 : ACL_INT32;
    if (form == 3)
        assert_ok(xishu_matrix_from_csc(p.cols, p.rows, p.nnz, offsets, columns, values, index_type,
                                        type, &a));
    else
        assert_ok(xishu_matrix_from_csr(p.rows, p.cols, p.nnz, offsets, columns, values, index_type,
                                        type, &a));
    return a;
}

/* Frees `a`. The last form is a transpose. */
static xishu_matrix *in_other_format(xishu_matrix *a, int form)
{
    static const xishu_format formats[GRAPH_FORMS - PLAIN_FORMS] = {
        XISHU_FORMAT_BSR, XISHU_FORMAT_ELL,    XISHU_FORMAT_DIA,
        XISHU_FORMAT_DOK, XISHU_FORMAT_BITMAP, XISHU_FORMAT_BSR};
    xishu_matrix *converted;
    assert_ok(xishu_matrix_convert(a, formats[form], NULL, &converted));
    xishu_matrix_free(a);
    if (form + 1 < (int)COUNT_OF(formats))
        return converted;
    assert_ok(xishu_matrix_transpose(converted, &a));
    xishu_matrix_free(converted);
    return a;
}

struct graph make_graph(struct pattern pattern, int form, aclDataType type)
{
    xishu_matrix *a = plain_matrix(pattern, form, type);
    if (form >= PLAIN_FORMS)
        a = in_other_format(a, form - PLAIN_FORMS);
    const int64_t nnz = xishu_matrix_nnz(a);
    const struct graph g = {a,   xishu_matrix_rows(a), xishu_matrix_cols(a),
                            nnz, buffer(nnz, 8),       buffer(nnz, 8)};
    assert_ok(xishu_matrix_coords(a, g.row, g.col));
    return g;
}
