#include "cpu/common/kernels/epilogue.h"

#include "cpu/common/kernels/activation.h"
#include "cpu/common/kernels/arithmetic.h"

enum { SUM_IS_FP32 = _Generic((sum)0, float : 1, default : 0) };

/* To load_as, any type that is not a half means sums. */
static const aclDataType SUMS = ACL_FLOAT;

/* n neighbours, as sums. Their type need not be this kernel's, since fp32, fp16 and bf16 mix. */
INLINE vec load_as(aclDataType type, const void *p, int64_t n)
{
    if (!SUM_IS_FP32 || type == ACL_FLOAT)
        return vec_load_sums(p, n);
    uint16_t part[VEC_BYTES / 2];
    if (n < LANES) {
        raw_store(part, raw_load_part(p, 2 * n, 2));
        p = part;
    }
    return type == ACL_BF16 ? (vec)vu32_load_high16(p) : (vec)vf32_load_f16(p);
}

NOINLINE vec activate(vec v, xishu_activation activation)
{
    return vec_activate(v, activation);
}

INLINE vec results(vec total, vec addend, struct scaling s, xishu_activation activation)
{
    total = times(s.alpha, total);
    if (s.beta != 0)
        total += times(s.beta, addend);
    return !IS_COMPLEX && activation ? activate(total, activation) : total;
}

/* ---- Where all rows are contiguous ---- */

struct row {
    const sum *sums;
    const char *addend;
    result *c;
    aclDataType addend_type;
    int64_t addend_size;
};

INLINE void finish_vector(struct row r, int64_t j, int64_t n, struct scaling s,
                          xishu_activation activation)
{
    const vec total = r.sums ? vec_load_sums(r.sums + j, n) : vec_splat(0);
    const vec addend =
        r.addend ? load_as(r.addend_type, r.addend + j * r.addend_size, n) : vec_splat(0);
    vec_store_results(r.c + j, results(total, addend, s, activation), n);
}

INLINE void finish_rows(const struct xs_epilogue *e, struct xs_region w, const sum *sums,
                        int64_t ld, struct scaling s, xishu_activation activation)
{
    struct row r = {.addend_type = e->addend.type, .addend_size = xs_size_of(e->addend.type)};
    for (int64_t i = 0; i < w.rows; i++) {
        r.sums = sums ? sums + i * ld : NULL;
        r.addend = s.beta != 0 ? xs_operand_at(&e->addend, w.i + i, w.j, r.addend_size) : NULL;
        r.c = xs_operand_at(&e->c, w.i + i, w.j, sizeof(result));
        int64_t j = 0;
        for (; j + LANES <= w.cols; j += LANES)
            finish_vector(r, j, LANES, s, activation);
        if (j < w.cols)
            finish_vector(r, j, w.cols - j, s, activation);
    }
}

/* ---- Any other layouts, in squares of LANES x LANES ---- */

static bool goes_by_columns(const struct xs_operand *x, struct xs_region w)
{
    return !xs_operand_has_contiguous_rows(x) && xs_operand_has_contiguous_cols(x) && w.rows > 1;
}

/* The transpose of `lines` runs of n values. */
INLINE void load_transposing(vec square[LANES], aclDataType type, const char *first, int64_t pitch,
                             int64_t lines, int64_t n)
{
    UNROLL
    for (int i = 0; i < LANES; i++)
        square[i] = i < lines ? load_as(type, first + i * pitch, n) : vec_splat(0);
    vec_transpose(square);
}

NOINLINE void load_square(vec *restrict square, const struct xs_operand *x, struct xs_region w)
{
    const int64_t size = xs_size_of(x->type);
    if (goes_by_columns(x, w) && !x->cols) {
        const char *corner = xs_operand_at(x, w.i, w.j, size);
        if (w.rows == LANES && w.cols == LANES)
            load_transposing(square, x->type, corner, x->col_stride * size, LANES, LANES);
        else
            load_transposing(square, x->type, corner, x->col_stride * size, w.cols, w.rows);
        return;
    }
    for (int64_t i = 0; i < w.rows; i++) {
        const void *row = xs_operand_at(x, w.i + i, w.j, size);
        sum gathered[LANES];
        if (!xs_operand_has_contiguous_rows(x)) {
            for (int64_t j = 0; j < w.cols; j++)
                if (size == sizeof(sum))
                    memcpy(gathered + j, xs_operand_at(x, w.i + i, w.j + j, size), sizeof(sum));
                else
                    memcpy((char *)gathered + 2 * j, xs_operand_at(x, w.i + i, w.j + j, size), 2);
            row = gathered;
        }
        square[i] = load_as(x->type, row, w.cols);
    }
}

/* One square, whose rows of sums are contiguous. Its addend is made so too. */
NOINLINE void finish_square(const struct xs_epilogue *e, struct xs_region w, const sum *sums,
                            int64_t ld, struct scaling s)
{
    const struct xs_operand c = e->c;
    const xishu_activation activation = e->activation;
    vec addend[LANES];
    if (s.beta != 0)
        load_square(addend, &e->addend, w);
    for (int64_t i = 0; i < w.rows; i++) {
        const vec total = sums ? vec_load_sums(sums + i * ld, w.cols) : vec_splat(0);
        const vec v = results(total, s.beta != 0 ? addend[i] : total, s, activation);
        if (LIKELY(xs_operand_has_contiguous_rows(&c))) {
            vec_store_results(xs_operand_at(&c, w.i + i, w.j, sizeof(result)), v, w.cols);
            continue;
        }
        result part[LANES];
        vec_store_results(part, v, LANES);
        for (int64_t j = 0; j < w.cols; j++)
            *(result *)xs_operand_at(&c, w.i + i, w.j + j, sizeof(result)) = part[j];
    }
}

/* The same, from sums that are the square's columns. */
INLINE void finish_transposing(const struct xs_epilogue *e, struct xs_region w, const sum *sums,
                               int64_t ld, struct scaling s)
{
    vec square[LANES];
    load_transposing(square, SUMS, (const char *)sums, ld * (int64_t)sizeof(sum), w.cols, w.rows);
    if (s.beta != 0 || e->activation || e->c.rows) {
        sum rows[LANES * LANES];
        memcpy(rows, square, sizeof rows);
        finish_square(e, w, rows, LANES, s);
        return;
    }
    /* The usual case never leaves the registers. */
    const int64_t ldc = e->c.row_stride;
    result *corner = (result *)e->c.data + w.i * ldc + w.j;
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < w.rows)
            vec_store_results(corner + i * ldc, times(s.alpha, square[i]), w.cols);
}

NOINLINE void finish_squares(struct xs_epilogue e, struct xs_region w, const sum *sums, int64_t ld,
                             struct scaling s)
{
    const bool transposes = goes_by_columns(&e.c, w);
    if (transposes) {
        e.c = xs_operand_transposed(e.c);
        e.addend = xs_operand_transposed(e.addend);
        w = xs_region_transposed(w);
    }
    for (int64_t i = 0; i < w.rows; i += LANES)
        for (int64_t j = 0; j < w.cols; j += LANES) {
            const struct xs_region part = {w.i + i, w.j + j, xs_min(w.rows - i, LANES),
                                           xs_min(w.cols - j, LANES)};
            if (!transposes || !sums)
                finish_square(&e, part, sums ? sums + i * ld + j : NULL, ld, s);
            else if (part.rows == LANES && part.cols == LANES)
                finish_transposing(&e, (struct xs_region){part.i, part.j, LANES, LANES},
                                   sums + j * ld + i, ld, s);
            else
                finish_transposing(&e, part, sums + j * ld + i, ld, s);
        }
}

static void finish(const struct xs_epilogue *e, const struct xs_region *region, const void *sums,
                   int64_t ld)
{
    struct scaling s = scaling_of(&e->scaling);
    s.alpha = sums ? s.alpha : 1;
    if (!xs_operand_has_contiguous_rows(&e->c) ||
        (s.beta != 0 && !xs_operand_has_contiguous_rows(&e->addend)))
        finish_squares(*e, *region, sums, ld, s);
    else if (IS_COMPLEX || !e->activation) /* A loop with no call keeps its scalars in registers. */
        finish_rows(e, *region, sums, ld, s, XISHU_ACTIVATION_NONE);
    else
        finish_rows(e, *region, sums, ld, s, e->activation);
}

const struct xs_epilogue_kernels TABLE = {.finish = finish};
