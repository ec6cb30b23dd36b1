/* C = A * B over a semiring, in two passes: one counts each row, the other writes it in place. */
#include "core/backend.h"
#include "cpu/common/epilogue.h"
#include "cpu/spgemm/passes.h"
#include "formats/convert/canonical.h"
#include "formats/values.h"
#include "runtime/limits/capacity.h"
#include "runtime/memory.h"

/* The plan: what the first pass finds, which depends on the patterns alone. Rows are numbered as in
 * labels.h. */
struct sizes {
    int64_t rows, nnz;
    int64_t offsets[];
};

static int64_t plan_bytes(const struct xs_job *job)
{
    const struct xs_sparse *a = &job->spgemm.a;
    const bool numbered = a->format != XISHU_FORMAT_CSR && xs_is_hypersparse(a->rows, a->nnz);
    return (int64_t)sizeof(struct sizes) + ((numbered ? a->nnz : a->rows) + 1) * 8;
}

static xishu_status start(const struct xs_spgemm_job *job, bool with_values,
                          struct xs_spgemm_run *product)
{
    XS_TRY(xs_open_product(job, with_values, product));
    return xs_has_plain_mask(job) ? xs_start_masked(product) : xs_start_whole(product);
}

/* Turns the rows' counts, from offsets[1] on, into offsets. */
static void add_up_counts(struct sizes *sizes)
{
    int64_t *offsets = sizes->offsets;
    offsets[0] = 0;
    for (int64_t i = 0; i < sizes->rows; i++)
        offsets[i + 1] += offsets[i];
    sizes->nnz = offsets[sizes->rows];
}

static xishu_status count(struct xs_spgemm_run *product, struct sizes *sizes)
{
    sizes->rows = product->rows.count;
    XS_TRY(xs_has_plain_mask(product->job) ? xs_count_masked(product, sizes->offsets + 1)
                                           : xs_count_whole(product, sizes->offsets + 1));
    add_up_counts(sizes);
    return XISHU_OK;
}

static xishu_status fill(struct xs_spgemm_run *product, const struct sizes *sizes,
                         const struct xs_output *out)
{
    if (sizes->rows != product->rows.count)
        return XS_FAIL(XISHU_ERROR_VALUE, "the left operand's rows have changed since their count");
    return xs_has_plain_mask(product->job) ? xs_fill_masked(product, out)
                                           : xs_fill_whole(product, out);
}

/* ---- Into arrays of our own ---- */

static xishu_status allocate_result(const struct xs_spgemm_run *product, int64_t nnz,
                                    struct xs_sparse *c)
{
    const struct xs_spgemm_job *job = product->job;
    const struct xs_sparse shape = {
        .rows = job->a.rows, .cols = job->b.cols, .type = job->algebra.result};
    *c = xs_sparse_draft(product->rows.of ? XISHU_FORMAT_COO : XISHU_FORMAT_CSR, &shape, nnz);
    if (c->format == XISHU_FORMAT_CSR)
        c->inner.wide = c->cols > INT32_MAX;

    const int64_t outer_count = c->format == XISHU_FORMAT_COO ? nnz : c->rows + 1;
    const double bytes = (double)outer_count * (double)xs_index_size(c->outer.wide) +
                         (double)nnz * (double)(xs_index_size(c->inner.wide) + xs_size_of(c->type));
    if (xs_memory_fits(bytes) && xs_sparse_allocate(c, false) == XISHU_OK)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_MEMORY,
                   "out of memory: the product has %" PRId64
                   " entries and needs %.0f bytes (%.3g GB); a mask or top-k would make it smaller",
                   nnz, bytes, bytes / 1e9);
}

static xishu_status make_result(struct xs_spgemm_run *product, const struct sizes *sizes,
                                struct xs_sparse *c)
{
    XS_TRY(allocate_result(product, sizes->nnz, c));
    const struct xs_output out = {sizes->offsets, c->inner, .values = (void *)c->values};
    const xishu_status status = fill(product, sizes, &out);
    if (status == XISHU_OK)
        xs_write_rows(product, sizes->offsets, c);
    else
        xs_sparse_free(c);
    return status;
}

static xishu_status sift(struct xs_spgemm_run *product, struct xs_sieve *sieve, struct sizes *sizes,
                         struct xs_sparse *c)
{
    sizes->rows = product->rows.count;
    XS_TRY(xs_open_sieve(product, sizes->offsets + 1, sieve));
    XS_TRY(fill(product, sizes, &(struct xs_output){.sieve = sieve}));
    if (sieve->out_of_memory)
        return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory: too many entries pass the threshold");
    add_up_counts(sizes);
    XS_TRY(allocate_result(product, sizes->nnz, c));
    xs_empty_sieve(product, sieve, sizes->offsets, c);
    xs_write_rows(product, sizes->offsets, c);
    return XISHU_OK;
}

static xishu_status count_and_make_result(struct xs_spgemm_run *product, struct xs_sparse *c)
{
    struct sizes *sizes = xs_alloc(1, sizeof *sizes + (size_t)(product->rows.count + 1) * 8);
    struct xs_sieve sieve = {0};
    if (!sizes)
        return XISHU_ERROR_MEMORY;
    const bool sifts = product->job->flags & XISHU_APPLY_THRESHOLD;
    xishu_status status = sifts ? sift(product, &sieve, sizes, c) : count(product, sizes);
    if (status == XISHU_OK && !sifts)
        status = make_result(product, sizes, c);
    xs_close_sieve(&sieve);
    xs_free(sizes);
    return status;
}

static xishu_status make_values(struct xs_spgemm_run *product, const struct sizes *sizes,
                                const void **values)
{
    const struct xs_indices earlier = product->job->c.inner;
    const struct xs_output out = {
        sizes->offsets,
        .values = xs_alloc(sizes->nnz, (size_t)xs_size_of(product->job->algebra.result)),
        .known_columns = earlier.wide || product->cols.of ? NULL : earlier.data};
    const xishu_status status = out.values ? fill(product, sizes, &out) : XISHU_ERROR_MEMORY;
    if (status == XISHU_OK)
        *values = out.values;
    else
        xs_free(out.values);
    return status;
}

/* ---- Into the caller's ---- */

static xishu_status check_same(struct xs_indices given, struct xs_indices wanted, int64_t count,
                               const char *name)
{
    for (int64_t p = 0; p < count; p++)
        if (xs_index(given, p) != xs_index(wanted, p))
            return XS_FAIL(XISHU_ERROR_VALUE,
                           "beta is not 0, so matC must hold the product's pattern, but %s[%" PRId64
                           "] is %" PRId64 ", not %" PRId64,
                           name, p, xs_stored_index(given, p), xs_index(wanted, p) + given.base);
    return XISHU_OK;
}

static xishu_status check_pattern(struct xs_spgemm_run *product, const struct sizes *sizes,
                                  const struct xs_sparse *c)
{
    struct xs_sparse wanted = xs_sparse_draft(XISHU_FORMAT_CSR, c, c->nnz);
    wanted.type = ACL_BOOL; /* The smallest, as no values are made. */
    XS_TRY(xs_sparse_allocate(&wanted, false));
    xishu_status status =
        fill(product, sizes, &(struct xs_output){sizes->offsets, .columns = wanted.inner});
    if (status == XISHU_OK) {
        xs_write_rows(product, sizes->offsets, &wanted);
        status = check_same(c->outer, wanted.outer, c->rows + 1, "rowOffsets");
    }
    if (status == XISHU_OK)
        status = check_same(c->inner, wanted.inner, c->nnz, "colInd");
    xs_sparse_free(&wanted);
    return status;
}

static xishu_status write_into_c(struct xs_spgemm_run *product, const struct sizes *sizes)
{
    const struct xs_spgemm_job *job = product->job;
    const struct xs_scaling *s = &job->scaling;
    const bool adds = !xs_scalar_equals(&s->beta, job->a.type, 0);
    const struct xs_spgemm_scaling scaling = {
        adds || !xs_scalar_equals(&s->alpha, job->a.type, 1) ? &s->alpha : NULL,
        adds ? &s->beta : NULL, !product->with_values};
    if (!job->c.outer.data) /* An empty C may leave out its offsets. */
        return XISHU_OK;
    if (adds)
        XS_TRY(check_pattern(product, sizes, &job->c));
    XS_TRY(fill(product, sizes,
                &(struct xs_output){sizes->offsets, job->c.inner, (void *)job->c.values,
                                    .scaling = scaling}));
    xs_write_rows(product, sizes->offsets, &job->c);
    return XISHU_OK;
}

/* ---- In the mask's own order ---- */

struct delivery {
    const struct xs_spgemm_run *product;
    void *sums;
};

static xishu_status deliver(void *context, int64_t row, int64_t col, int64_t position)
{
    const struct delivery *d = context;
    const struct xs_spgemm_run *product = d->product;
    const struct xs_csr *mask = &product->mask.csr;
    const int64_t i = xs_number_of(product->rows, row), j = xs_number_of(product->cols, col);
    if (i >= 0 && j >= 0)
        xs_copy_value(d->sums, position, product->sampled,
                      mask->offsets[i] + xs_find_column(xs_csr_row(mask, i), (int32_t)j),
                      product->job->algebra.sum_size);
    return XISHU_OK;
}

static xishu_status take_samples(struct xs_spgemm_run *product, const void **out)
{
    void *sums = product->sampled;
    const struct xs_algebra *algebra = &product->job->algebra;
    const struct xs_sparse *mask = &product->job->mask;
    if (product->mask.in_stored_order) {
        product->sampled = NULL;
    } else {
        sums = xs_alloc(mask->nnz, (size_t)algebra->sum_size);
        if (!sums)
            return XISHU_ERROR_MEMORY;
        xs_clear_sums(algebra, sums, mask->nnz);
        xs_sparse_visit(mask, deliver, &(struct delivery){product, sums});
    }
    xs_narrow(algebra, sums, mask->nnz, sums);
    *out = sums;
    return XISHU_OK;
}

/* ---- The operator ---- */

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    struct xs_spgemm_job j = job->spgemm;
    struct xs_spgemm_run product;
    struct sizes *sizes = plan->memory;
    j.algebra = xs_with_kernels(j.algebra);
    xishu_status status = start(&j, false, &product);
    if (status == XISHU_OK)
        status = count(&product, sizes);
    if (status == XISHU_OK)
        j.made->nnz = sizes->nnz;
    xs_close_product(&product);
    return status;
}

static bool can_run(const struct xs_job *job, const struct xs_plan *plan)
{
    return plan->memory || job->spgemm.step == XS_WHOLE_PRODUCT || job->spgemm.step == XS_SAMPLES;
}

static xishu_status finish(struct xs_spgemm_run *product, const struct sizes *sizes)
{
    struct xs_sparse *made = product->job->made;
    switch (product->job->step) {
    case XS_WHOLE_PRODUCT:
        return sizes ? make_result(product, sizes, made) : count_and_make_result(product, made);
    case XS_VALUES_ONLY:
        return make_values(product, sizes, &made->values);
    case XS_SAMPLES:
        return take_samples(product, &made->values);
    default:
        return write_into_c(product, sizes);
    }
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    struct xs_spgemm_job j = job->spgemm;
    struct xs_spgemm_run product;
    const bool scaled_away = j.step == XS_INTO_C && xs_scalar_equals(&j.scaling.alpha, j.a.type, 0);
    j.algebra = xs_with_kernels(j.algebra);
    xishu_status status = start(&j, !scaled_away, &product);
    if (status == XISHU_OK)
        status = finish(&product, plan->memory);
    xs_close_product(&product);
    return status;
}

const struct xs_operator_table xs_cpu_spgemm = {
    .plan_bytes = plan_bytes, .prepare = prepare, .can_run = can_run, .run = run};
