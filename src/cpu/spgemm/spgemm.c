#include "cpu/spgemm/spgemm.h"

#include "formats/values.h"
#include "cpu/spgemm/passes.h"
#include "runtime/capacity.h"
#include "runtime/memory.h"

static xishu_status start(const struct xs_spgemm_job *job, bool with_values,
                          struct xs_spgemm_run *product)
{
    XS_TRY(xs_open_product(job, with_values, product));
    return xs_has_plain_mask(job) ? xs_start_masked(product) : xs_start_whole(product);
}

/* Free sizes->offsets even after a failure. */
static xishu_status count(struct xs_spgemm_run *product, struct xs_spgemm_sizes *sizes)
{
    const int64_t rows = product->rows.count;
    int64_t *offsets = xs_alloc(rows + 1, sizeof *offsets);
    *sizes = (struct xs_spgemm_sizes){rows, 0, offsets};
    if (!offsets)
        return XISHU_ERROR_MEMORY;
    XS_TRY(xs_has_plain_mask(product->job) ? xs_count_masked(product, offsets + 1)
                                           : xs_count_whole(product, offsets + 1));
    offsets[0] = 0;
    for (int64_t i = 0; i < rows; i++)
        offsets[i + 1] += offsets[i];
    sizes->nnz = offsets[rows];
    return XISHU_OK;
}

static xishu_status fill(struct xs_spgemm_run *product, const struct xs_spgemm_sizes *sizes,
                         const struct xs_output *out)
{
    if (sizes->rows != product->rows.count)
        return XS_FAIL(XISHU_ERROR_VALUE, "the left operand's rows have changed since their count");
    return xs_has_plain_mask(product->job) ? xs_fill_masked(product, out)
                                           : xs_fill_whole(product, out);
}

xishu_status xs_spgemm_count(const struct xs_spgemm_job *job, struct xs_spgemm_sizes *out)
{
    struct xs_spgemm_run product;
    *out = (struct xs_spgemm_sizes){0};
    xishu_status status = start(job, false, &product);
    if (status == XISHU_OK)
        status = count(&product, out);
    if (status != XISHU_OK) {
        xs_free(out->offsets);
        out->offsets = NULL;
    }
    xs_close_product(&product);
    return status;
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

static xishu_status make_result(struct xs_spgemm_run *product, const struct xs_spgemm_sizes *sizes,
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

xishu_status xs_spgemm(const struct xs_spgemm_job *job, const struct xs_spgemm_sizes *sizes,
                       struct xs_sparse *out)
{
    struct xs_spgemm_run product;
    struct xs_spgemm_sizes counted = {0};
    xishu_status status = start(job, true, &product);
    if (status == XISHU_OK && !sizes)
        status = count(&product, &counted);
    if (status == XISHU_OK)
        status = make_result(&product, sizes ? sizes : &counted, out);
    xs_free(counted.offsets);
    xs_close_product(&product);
    return status;
}

xishu_status xs_spgemm_values(const struct xs_spgemm_job *job, const struct xs_spgemm_sizes *sizes,
                              const struct xs_sparse *earlier, void **out)
{
    struct xs_spgemm_run product;
    struct xs_output output = {.offsets = sizes->offsets};
    xishu_status status = start(job, true, &product);
    if (status == XISHU_OK) {
        output.values = xs_alloc(sizes->nnz, (size_t)xs_size_of(job->algebra.result));
        output.known_columns = earlier->inner.wide || product.cols.of ? NULL : earlier->inner.data;
        status = output.values ? fill(&product, sizes, &output) : XISHU_ERROR_MEMORY;
    }
    if (status != XISHU_OK)
        xs_free(output.values);
    *out = status == XISHU_OK ? output.values : NULL;
    xs_close_product(&product);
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

static xishu_status check_pattern(struct xs_spgemm_run *product,
                                  const struct xs_spgemm_sizes *sizes, const struct xs_sparse *c)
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

xishu_status xs_spgemm_into(const struct xs_spgemm_job *job, const struct xs_spgemm_sizes *sizes,
                            struct xs_spgemm_scaling scaling, const struct xs_sparse *c)
{
    struct xs_spgemm_run product;
    const struct xs_output out = {sizes->offsets, c->inner, (void *)c->values, NULL, scaling};
    xishu_status status = start(job, !scaling.alpha_is_zero, &product);
    if (status == XISHU_OK && scaling.beta)
        status = check_pattern(&product, sizes, c);
    if (status == XISHU_OK)
        status = fill(&product, sizes, &out);
    if (status == XISHU_OK && c->outer.data)
        xs_write_rows(&product, sizes->offsets, c);
    xs_close_product(&product);
    return status;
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

static xishu_status take_samples(struct xs_spgemm_run *product, void **out)
{
    const struct xs_algebra *algebra = &product->job->algebra;
    const struct xs_sparse *mask = &product->job->mask;
    if (product->mask.in_stored_order) {
        *out = product->sampled;
        product->sampled = NULL;
    } else {
        *out = xs_alloc(mask->nnz, (size_t)algebra->sum_size);
        if (!*out)
            return XISHU_ERROR_MEMORY;
        xs_clear_sums(algebra, *out, mask->nnz);
        xs_sparse_visit(mask, deliver, &(struct delivery){product, *out});
    }
    xs_narrow(algebra, *out, mask->nnz, *out);
    return XISHU_OK;
}

xishu_status xs_spgemm_sample(const struct xs_spgemm_job *job, void **out)
{
    struct xs_spgemm_run product;
    xishu_status status = start(job, true, &product);
    if (status == XISHU_OK)
        status = take_samples(&product, out);
    xs_close_product(&product);
    return status;
}
