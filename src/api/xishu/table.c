/* The operators on CSR-Block tables. */
#include "api/status.h"
#include "core/checks.h"
#include "core/submit.h"
#include "runtime/settings.h"
#include "xishu/block_edit.h"

/* A product of plain rows has no table, only their width and type. */
static xishu_status open_rows(struct xs_table_job *j)
{
    XS_TRY(xs_check_not_null(j->rows, "rows"));
    XS_TRY(xs_table_check_type(j->rows->type, "rows"));
    if (j->rows->cols > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE, "rows has a width of %" PRId64 "; it must be below 2^31",
                       j->rows->cols);
    j->t.width = j->rows->cols;
    j->type = j->rows->type;
    return XISHU_OK;
}

/* Of a table on a device, only the header comes to the host. */
static xishu_status read_header(const void *meta, int64_t bytes, struct xs_table_header *header)
{
    char start[sizeof *header];
    if (!xs_is_out_of_reach(meta))
        return xs_table_read_header(meta, bytes, header);
    XS_TRY(xs_device()->copy(start, meta, (size_t)xs_clamp(bytes, 0, sizeof start)));
    return xs_table_read_header(start, bytes, header);
}

static xishu_status open_table(struct xs_table_job *j)
{
    struct xs_table_header header;
    XS_TRY(xs_check_not_null(j->tensor, "tensor"));
    XS_TRY(read_header(j->tensor->meta, j->tensor->meta_bytes, &header));
    XS_TRY(xs_table_view_of(&header, j->tensor, &j->t));
    j->type = xs_table_value_type(j->tensor);
    j->dimensions = header.dimensions;
    return XISHU_OK;
}

static xishu_status run(const struct xs_table_job *given)
{
    struct xs_job job;
    xs_begin_job(&job, XS_TABLE, NULL);
    job.table = *given;
    job.table.threads = xs_threads();
    XS_TRY(xs_check_environment());
    XS_TRY(given->step == XS_MM ? open_rows(&job.table) : open_table(&job.table));
    return xs_run(&job);
}

xishu_status xishu_block_describe(const void *meta, int64_t meta_bytes, xishu_block_info *info)
{
    struct xs_table_header header;
    REQUIRE(XISHU_RESULT, info);
    const xishu_status status = read_header(meta, meta_bytes, &header);
    if (status == XISHU_OK)
        *info = xs_table_info_of(&header);
    return XISHU_RESULT(status);
}

xishu_status xishu_block_check(const xishu_block_tensor *tensor)
{
    struct xs_table_job opened = {.tensor = tensor};
    if (tensor && xs_is_out_of_reach(tensor->meta))
        return XISHU_RESULT(XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                                    "meta is in device memory; check it before copying it there"));
    const xishu_status status = open_table(&opened);
    return XISHU_RESULT(status == XISHU_OK ? xs_table_check_index(&opened.t) : status);
}

xishu_status xishu_block_decompress(const xishu_block_tensor *tensor, const xishu_dense *out)
{
    return XISHU_RESULT(run(&(struct xs_table_job){XS_DECOMPRESS, .tensor = tensor, .out = out}));
}

xishu_status xishu_block_decompress_backward(const xishu_block_tensor *tensor,
                                             const xishu_dense *grad_out,
                                             xishu_block_gradient *grad_stored)
{
    return XISHU_RESULT(
        run(&(struct xs_table_job){XS_DECOMPRESS, .backward = true, .tensor = tensor,
                                   .out = grad_out, .grad_stored = grad_stored}));
}

xishu_status xishu_block_stored_rows(const xishu_block_tensor *tensor, const xishu_dense *indices)
{
    return XISHU_RESULT(
        run(&(struct xs_table_job){XS_STORED_ROWS, .tensor = tensor, .indices = indices}));
}

xishu_status xishu_block_retrieve(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                  const xishu_dense *out)
{
    return XISHU_RESULT(
        run(&(struct xs_table_job){XS_RETRIEVE, .tensor = tensor, .indices = indices, .out = out}));
}

xishu_status xishu_block_retrieve_backward(const xishu_block_tensor *tensor,
                                           const xishu_dense *indices, const xishu_dense *grad_out,
                                           xishu_block_gradient *grad_stored)
{
    return XISHU_RESULT(run(&(struct xs_table_job){XS_RETRIEVE, .backward = true, .tensor = tensor,
                                                   .indices = indices, .out = grad_out,
                                                   .grad_stored = grad_stored}));
}

xishu_status xishu_block_gradient_capacity(const xishu_block_tensor *tensor,
                                           const xishu_dense *indices,
                                           xishu_block_gradient *gradient)
{
    return XISHU_RESULT(run(&(struct xs_table_job){XS_GRADIENT_CAPACITY, .tensor = tensor,
                                                   .indices = indices, .grad_stored = gradient}));
}

xishu_status xishu_block_update(const xishu_block_tensor *tensor, double alpha,
                                const xishu_block_gradient *gradient)
{
    return XISHU_RESULT(run(&(struct xs_table_job){XS_UPDATE, .tensor = tensor,
                                                   .grad_stored = (xishu_block_gradient *)gradient,
                                                   .alpha = alpha}));
}

xishu_status xishu_block_retrieve_bag(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                      const xishu_dense *offsets, const xishu_dense *weights,
                                      xishu_bag_mode mode, const xishu_dense *out)
{
    REQUIRE(XISHU_RESULT, offsets);
    return XISHU_RESULT(
        run(&(struct xs_table_job){XS_POOL, .tensor = tensor, .indices = indices,
                                   .bags = {indices, offsets, weights, .mode = mode}, .out = out}));
}

xishu_status xishu_block_retrieve_bag_backward(
    const xishu_block_tensor *tensor, const xishu_dense *indices, const xishu_dense *offsets,
    const xishu_dense *weights, xishu_bag_mode mode, const xishu_dense *grad_out,
    xishu_block_gradient *grad_stored, const xishu_dense *grad_weights)
{
    REQUIRE(XISHU_RESULT, offsets);
    return XISHU_RESULT(run(
        &(struct xs_table_job){XS_POOL, .backward = true, .tensor = tensor, .indices = indices,
                               .bags = {indices, offsets, weights, .mode = mode}, .out = grad_out,
                               .grad_stored = grad_stored, .grad_weights = grad_weights}));
}

xishu_status xishu_block_retrieve_bag_update(const xishu_block_tensor *tensor,
                                             const xishu_dense *indices, const xishu_dense *offsets,
                                             const xishu_dense *weights, xishu_bag_mode mode,
                                             const xishu_dense *grad_out, double alpha)
{
    REQUIRE(XISHU_RESULT, offsets);
    return XISHU_RESULT(run(&(struct xs_table_job){
        XS_POOL_UPDATE, .tensor = tensor, .indices = indices,
        .bags = {indices, offsets, weights, .mode = mode}, .out = grad_out, .alpha = alpha}));
}

xishu_status xishu_block_retrieve_attention(const xishu_block_tensor *tensor,
                                            const xishu_dense *indices, const xishu_dense *offsets,
                                            const xishu_dense *queries, double scale,
                                            const xishu_dense *out)
{
    REQUIRE(XISHU_RESULT, offsets);
    REQUIRE(XISHU_RESULT, queries);
    return XISHU_RESULT(run(&(struct xs_table_job){
        XS_POOL, .tensor = tensor, .indices = indices,
        .bags = {indices, offsets, .queries = queries, .scale = scale}, .out = out}));
}

xishu_status xishu_block_retrieve_attention_backward(
    const xishu_block_tensor *tensor, const xishu_dense *indices, const xishu_dense *offsets,
    const xishu_dense *queries, double scale, const xishu_dense *grad_out,
    xishu_block_gradient *grad_stored, const xishu_dense *grad_queries)
{
    REQUIRE(XISHU_RESULT, offsets);
    REQUIRE(XISHU_RESULT, queries);
    return XISHU_RESULT(run(&(struct xs_table_job){
        XS_POOL, .backward = true, .tensor = tensor, .indices = indices,
        .bags = {indices, offsets, .queries = queries, .scale = scale}, .out = grad_out,
        .grad_stored = grad_stored, .grad_queries = grad_queries}));
}

xishu_status xishu_block_retrieve_mm(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                     const xishu_dense *weights, const xishu_dense *bias,
                                     xishu_activation activation, const xishu_dense *out)
{
    return XISHU_RESULT(
        run(&(struct xs_table_job){XS_RETRIEVE_MM, .tensor = tensor, .indices = indices,
                                   .layer = {weights, bias, activation}, .out = out}));
}

xishu_status
xishu_block_retrieve_mm_backward(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                 const xishu_dense *weights, const xishu_dense *bias,
                                 xishu_activation activation, const xishu_dense *grad_out,
                                 xishu_block_gradient *grad_stored, const xishu_dense *grad_weights,
                                 const xishu_dense *grad_bias)
{
    return XISHU_RESULT(run(&(struct xs_table_job){
        XS_RETRIEVE_MM, .backward = true, .tensor = tensor, .indices = indices,
        .layer = {weights, bias, activation}, .out = grad_out, .grad_stored = grad_stored,
        .grad_weights = grad_weights, .grad_bias = grad_bias}));
}

xishu_status xishu_block_mm(const xishu_dense *rows, const xishu_dense *weights,
                            const xishu_dense *out)
{
    return XISHU_RESULT(run(
        &(struct xs_table_job){XS_MM, .rows = rows, .layer = {.weights = weights}, .out = out}));
}

xishu_status xishu_block_mm_backward(const xishu_dense *rows, const xishu_dense *weights,
                                     const xishu_dense *grad_out, const xishu_dense *grad_rows,
                                     const xishu_dense *grad_weights)
{
    return XISHU_RESULT(run(&(struct xs_table_job){
        XS_MM, .backward = true, .rows = rows, .layer = {.weights = weights}, .out = grad_out,
        .grad_rows = grad_rows, .grad_weights = grad_weights}));
}

static xishu_status run_on_bags(const xishu_block_bags *bags, struct xs_table_job *j)
{
    XS_TRY(xs_check_not_null(bags, "bags"));
    XS_TRY(xs_check_reserved(bags->reserved, COUNT_OF(bags->reserved)));
    j->indices = bags->indices;
    j->bags = (struct xs_table_bags){bags->indices,
                                     bags->offsets,
                                     bags->weights,
                                     .mode = bags->mode,
                                     .has_padding = bags->has_padding != 0,
                                     .padding_row = bags->padding_row};
    return run(j);
}

xishu_status xishu_block_pool(const xishu_block_tensor *tensor, const xishu_block_bags *bags,
                              const xishu_dense *out)
{
    return XISHU_RESULT(
        run_on_bags(bags, &(struct xs_table_job){XS_POOL, .tensor = tensor, .out = out}));
}

xishu_status xishu_block_pool_backward(const xishu_block_tensor *tensor,
                                       const xishu_block_bags *bags, const xishu_dense *grad_out,
                                       xishu_block_gradient *grad_stored,
                                       const xishu_dense *grad_weights)
{
    return XISHU_RESULT(run_on_bags(
        bags, &(struct xs_table_job){XS_POOL, .backward = true, .tensor = tensor, .out = grad_out,
                                     .grad_stored = grad_stored, .grad_weights = grad_weights}));
}

xishu_status xishu_block_pool_mlp(const xishu_block_tensor *tensor, const xishu_block_bags *bags,
                                  const xishu_block_layer *layers, int64_t layer_count,
                                  const xishu_dense *out)
{
    return XISHU_RESULT(
        run_on_bags(bags, &(struct xs_table_job){XS_POOL_MLP, .tensor = tensor, .out = out,
                                                 .layers = layers, .layer_count = layer_count}));
}

xishu_status xishu_block_step(const xishu_block_tensor *tensor,
                              const xishu_block_gradient *gradient,
                              const xishu_block_optimizer *optimizer)
{
    REQUIRE(XISHU_RESULT, optimizer);
    return XISHU_RESULT(run(&(struct xs_table_job){XS_UPDATE, .tensor = tensor,
                                                   .grad_stored = (xishu_block_gradient *)gradient,
                                                   .optimizer = optimizer}));
}

xishu_status xishu_block_pool_step(const xishu_block_tensor *tensor, const xishu_block_bags *bags,
                                   const xishu_dense *grad_out,
                                   const xishu_block_optimizer *optimizer)
{
    REQUIRE(XISHU_RESULT, optimizer);
    return XISHU_RESULT(
        run_on_bags(bags, &(struct xs_table_job){XS_POOL_UPDATE, .tensor = tensor, .out = grad_out,
                                                 .optimizer = optimizer}));
}

xishu_status xishu_block_quantize(const xishu_block_tensor *tensor, const xishu_dense *out)
{
    return XISHU_RESULT(run(&(struct xs_table_job){XS_QUANTIZE, .tensor = tensor, .out = out}));
}

/* ---- Edits ---- */

xishu_status xishu_block_find(const xishu_block_tensor *tensor, const xishu_dense *indices,
                              const xishu_dense *slots)
{
    return XISHU_RESULT(run(&(struct xs_table_job){XS_FIND, .tensor = tensor, .indices = indices,
                                                   .edit = {.slots = slots}}));
}

xishu_status xishu_block_reindex_bytes(const xishu_block_tensor *tensor, int64_t room,
                                       int64_t *meta_bytes)
{
    REQUIRE(XISHU_RESULT, meta_bytes);
    return XISHU_RESULT(run(&(struct xs_table_job){
        XS_REINDEX, .tensor = tensor, .edit = {.room = room, .meta_bytes = meta_bytes}}));
}

xishu_status xishu_block_reindex(const xishu_block_tensor *tensor, int64_t room, void *meta,
                                 int64_t meta_bytes)
{
    const xishu_dense bytes = xishu_row_major(meta, ACL_UINT8, meta_bytes, 1);
    return XISHU_RESULT(run(&(struct xs_table_job){XS_REINDEX, .tensor = tensor, .out = &bytes,
                                                   .edit = {.room = room}}));
}

static xishu_status grow(xishu_block_tensor *tensor, int64_t capacity, struct xs_table_job j)
{
    struct xs_table_header header;
    XS_TRY(xs_check_not_null(tensor, "tensor"));
    xishu_dense storage = tensor->dense;
    storage.rows = capacity;
    j.tensor = tensor;
    j.edit.storage = &storage;
    XS_TRY(run(&j));
    XS_TRY(xs_table_read_header(tensor->meta, tensor->meta_bytes, &header));
    tensor->dense.rows = header.dense_rows;
    return XISHU_OK;
}

xishu_status xishu_block_ensure(xishu_block_tensor *tensor, int64_t capacity,
                                const xishu_dense *indices, const xishu_dense *rows,
                                const xishu_dense *slots)
{
    return XISHU_RESULT(grow(tensor, capacity,
                             (struct xs_table_job){XS_ENSURE, .indices = indices, .rows = rows,
                                                   .edit = {.slots = slots}}));
}

xishu_status xishu_block_insert(xishu_block_tensor *tensor, int64_t capacity,
                                const xishu_dense *indices, const xishu_dense *rows, unsigned flags,
                                const xishu_dense *slots)
{
    return XISHU_RESULT(grow(tensor, capacity,
                             (struct xs_table_job){XS_INSERT, .indices = indices, .rows = rows,
                                                   .edit = {.slots = slots, .flags = flags}}));
}

xishu_status xishu_block_remove(const xishu_block_tensor *tensor, const xishu_dense *indices,
                                const xishu_dense *slots)
{
    return XISHU_RESULT(run(&(struct xs_table_job){XS_REMOVE, .tensor = tensor, .indices = indices,
                                                   .edit = {.slots = slots}}));
}
