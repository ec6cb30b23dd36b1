#include "cpu/table/kernels/sum.h"

#include "cpu/common/kernels/derivative.h"

enum { MAX_TERMS = XS_MAX_FETCH_GROUP, TILE_VECTORS = 8, SIZE = sizeof(value) };

/* ---- Weighted sums ---- */

/* Dense rows that one sweep over the columns adds up, in registers. */
struct terms {
    int count;
    const value *rows[MAX_TERMS], *ahead[MAX_TERMS];
    sum factors[MAX_TERMS];
};

struct sweep {
    int64_t width;
    const sum *start; /* NULL for zeros. */
    sum divisor;
    sum *sums;
    value *out;
    bool prefetches;
};

INLINE void store_tile(const vec *total, struct sweep s, int64_t j, int vectors, int64_t lanes)
{
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        const vec x = s.divisor != 0 ? total[v] / s.divisor : total[v];
        if (s.out)
            vec_store_n(s.out + j + v * LANES, x, lanes);
        else
            vec_store_sums(s.sums + j + v * LANES, x, lanes);
    }
}

INLINE void sweep_tile(const struct terms *terms, struct sweep s, int64_t j, int vectors,
                       int64_t lanes)
{
    vec total[TILE_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        total[v] = s.start ? vec_load_sums(s.start + j + v * LANES, lanes) : vec_splat(0);
    for (int i = 0; i < terms->count; i++) {
        const value *row = terms->rows[i] + j;
        const vec factor = vec_splat(terms->factors[i]);
        if (s.prefetches) {
            UNROLL
            for (int64_t k = 0; k < vectors * (int64_t)LANES; k += XS_CACHE_LINE / SIZE)
                __builtin_prefetch(terms->ahead[i] + j + k);
        }
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            total[v] = vec_fma(factor, vec_load_n(row + v * LANES, lanes), total[v]);
    }
    store_tile(total, s, j, vectors, lanes);
}

NOINLINE void sweep_columns(const struct terms *terms, const struct sweep *sweep)
{
    const struct sweep s = *sweep;
    int64_t j = 0;
    for (; s.width - j >= (int64_t)TILE_VECTORS * LANES; j += (int64_t)TILE_VECTORS * LANES)
        sweep_tile(terms, s, j, TILE_VECTORS, LANES);
    UNROLL
    for (int halvings = 1; halvings <= 3; halvings++) {
        const int vectors = TILE_VECTORS >> halvings;
        if (s.width - j >= (int64_t)vectors * LANES) {
            sweep_tile(terms, s, j, vectors, LANES);
            j += (int64_t)vectors * LANES;
        }
    }
    if (j < s.width)
        sweep_tile(terms, s, j, 1, (s.width - j) % LANES);
}

NOINLINE void add_scattered(const struct xs_table_view *t, struct xs_table_row row, sum factor,
                            struct sweep *s)
{
    ASSUME(s->sums);
    if (!s->start)
        s->start = memset(s->sums, 0, (size_t)t->width * sizeof(sum));
    const int64_t first = xs_scattered_start(t, row);
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t column = xs_column_at(t, first + p);
        if (column < t->width)
            s->sums[column] += factor * widened((const value *)row.values + p);
    }
}

/* Rows that fill one tile need one sweep, and so no list of terms. None may be scattered. */
INLINE void add_whole_rows(const struct xs_table_sum *x, int vectors)
{
    const struct xs_table_run run = x->run;
    struct xs_lookahead ahead = x->ahead ? *x->ahead : (struct xs_lookahead){0};
    vec total[TILE_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        total[v] = x->resume ? vec_load_sums((sum *)x->sums + v * LANES, LANES) : vec_splat(0);
    for (int64_t i = 0; i < run.count; i++) {
        if (run.rows[i].count != XS_DENSE_ROW)
            continue;
        const value *row = run.rows[i].values, *later = xs_look_ahead(&ahead, row);
        const vec factor = vec_splat(x->factors ? (sum)x->factors[i] : 1);
        UNROLL
        for (int64_t k = 0; k < vectors * (int64_t)LANES; k += XS_CACHE_LINE / SIZE)
            __builtin_prefetch(later + k);
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            total[v] = vec_fma(factor, vec_load(row + v * LANES), total[v]);
    }
    if (x->ahead)
        *x->ahead = ahead;
    store_tile(total, (struct sweep){.divisor = (sum)x->divisor, .sums = x->sums, .out = x->out}, 0,
               vectors, LANES);
}

NOINLINE void add_any_rows(const struct xs_table_view *t, const struct xs_table_sum *x)
{
    const struct xs_table_run run = x->run;
    /* A sweep goes across its rows, so it must not take more than have been fetched. */
    const int64_t most = x->ahead ? x->ahead->group_size : MAX_TERMS;
    struct sweep s = {.width = t->width,
                      .start = x->resume ? x->sums : NULL,
                      .sums = x->sums,
                      .prefetches = x->ahead != NULL};
    struct terms terms;
    int count = 0;
    for (int64_t i = 0; i < run.count; i++) {
        const struct xs_table_row row = run.rows[i];
        const sum factor = x->factors ? (sum)x->factors[i] : 1;
        if (count == most) {
            terms.count = count;
            sweep_columns(&terms, &s);
            s.start = s.sums;
            count = 0;
        }
        terms.rows[count] = row.values;
        terms.factors[count] = factor;
        if (x->ahead && row.count == XS_DENSE_ROW)
            terms.ahead[count] = xs_look_ahead(x->ahead, row.values);
        count += row.count == XS_DENSE_ROW;
        if (row.count > 0)
            add_scattered(t, row, factor, &s);
    }
    terms.count = count;
    s.divisor = (sum)x->divisor;
    s.out = x->out;
    sweep_columns(&terms, &s);
}

static void add_up(const struct xs_table_view *t, const struct xs_table_sum *x)
{
    switch (t->scattered_rows == 0 ? t->width : 0) {
    case LANES:
        add_whole_rows(x, 1);
        break;
    case 2 * LANES:
        add_whole_rows(x, 2);
        break;
    case 4 * LANES:
        add_whole_rows(x, 4);
        break;
    case TILE_VECTORS *LANES:
        add_whole_rows(x, TILE_VECTORS);
        break;
    default:
        add_any_rows(t, x);
    }
}

/* ---- Dot products ---- */

INLINE sum dot_dense(const value *a, const value *b, int64_t width, struct xs_fetcher *fetcher)
{
    enum { CHAINS = 4, STEP = 2 * CHAINS * LANES };
    vec total[CHAINS] = {0};
    int64_t j = 0;
    for (; j + STEP <= width; j += STEP) {
        xs_fetch(fetcher, (int64_t)STEP * SIZE);
        UNROLL
        for (int64_t v = 0; v < STEP / LANES; v++)
            total[v % CHAINS] = vec_fma(vec_load(a + j + v * LANES), vec_load(b + j + v * LANES),
                                        total[v % CHAINS]);
    }
    xs_fetch(fetcher, (width - j) * SIZE);
    for (; j < width; j += LANES) {
        const int64_t n = xs_min(width - j, LANES);
        total[0] = vec_fma(vec_load_n(a + j, n), vec_load_n(b + j, n), total[0]);
    }
    total[0] = (total[0] + total[1]) + (total[2] + total[3]);
    add_across(total, 1);
    return vec_first(total[0]);
}

INLINE sum dot_scattered(const struct xs_table_view *t, struct xs_table_row row, const value *full)
{
    const int64_t first = xs_scattered_start(t, row);
    sum total = 0;
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t column = xs_column_at(t, first + p);
        if (column < t->width)
            total += widened((const value *)row.values + p) * widened(full + column);
    }
    return total;
}

static void dots(const struct xs_table_view *t, struct xs_table_run run, const void *full,
                 double *out)
{
    for (int64_t i = 0; i < run.count; i++) {
        const struct xs_table_row row = run.rows[i];
        if (row.count == XS_DENSE_ROW)
            out[i] = dot_dense(row.values, full, t->width, run.fetcher);
        else
            out[i] = row.count ? dot_scattered(t, row, full) : 0;
    }
}

/* ---- Maxima ---- */

static void keep_larger(void *best, const void *row, int64_t width)
{
    for (int64_t j = 0; j < width; j += LANES) {
        const int64_t n = xs_min(width - j, LANES);
        const vec old = vec_load_n((value *)best + j, n), x = vec_load_n((const value *)row + j, n);
        vec_store_n((value *)best + j, vec_select((x > old) | vec_is_nan(x), x, old), n);
    }
}

static void claim(const void *row, const void *best, void *unclaimed, void *out, int64_t width)
{
    for (int64_t j = 0; j < width; j += LANES) {
        const int64_t n = xs_min(width - j, LANES);
        const vec x = vec_load_n((const value *)row + j, n),
                  left = vec_load_n((value *)unclaimed + j, n);
        const vmask wins = (x == vec_load_n((const value *)best + j, n)) | vec_is_nan(x);
        vec_store_n((value *)out + j, vec_keep(wins, left), n);
        vec_store_n((value *)unclaimed + j, vec_keep(~wins, left), n);
    }
}

/* ---- Conversions ---- */

static void widen(const void *values, int64_t stride, int64_t count, double *out)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = widened((const value *)values + i * stride);
}

static void narrow(const double *from, int64_t count, void *values, int64_t stride)
{
    for (int64_t i = 0; i < count; i++)
        vec_store_n((value *)values + i * stride, vec_splat((sum)from[i]), 1);
}

/* ---- Activations ---- */

static void pass_back(const void *z, void *gradient, int64_t count, xishu_activation activation)
{
    for (int64_t j = 0; j < count; j += LANES) {
        const int64_t n = xs_min(count - j, LANES);
        const vec x = vec_load_sums((const sum *)z + j, n);
        const vec g = vec_load_sums((sum *)gradient + j, n);
        vec_store_sums((sum *)gradient + j, vec_pass_back(x, g, activation), n);
    }
}

const struct xs_table_sum_kernels TABLE = {.add_up = add_up,
                                           .dots = dots,
                                           .keep_larger = keep_larger,
                                           .claim = claim,
                                           .pass_back = pass_back,
                                           .widen = widen,
                                           .narrow = narrow};
