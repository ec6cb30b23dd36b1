#include "tensors.h"

#include <math.h>

#include "../harness/race.h"
#include "acl/acl.h"

static int64_t random_below(int64_t limit)
{
    return (int64_t)(random_unit() * (double)limit);
}

struct clusters draw_clusters(xishu_block_shape shape)
{
    const int64_t rows = shape.batch * shape.rows, wanted = rows / 100;
    struct clusters c = {shape, allocate(wanted, sizeof *c.ids), 0, allocate(rows, 1)};
    while (c.count < wanted) {
        const int64_t size = (int64_t)fmin(1 / (1 - random_unit()), 1000),
                      first = random_below(shape.batch) * shape.rows +
                              random_below(shape.rows - size + 1);
        for (int64_t id = first; id < first + size && c.count < wanted; id++)
            if (!c.is_set[id]) {
                const int64_t other = random_below(c.count + 1);
                c.is_set[id] = 1;
                c.ids[c.count++] = c.ids[other];
                c.ids[other] = id;
            }
    }
    return c;
}

void free_clusters(struct clusters c)
{
    release(c.ids);
    release(c.is_set);
}

float value_at(int64_t id, int64_t column)
{
    return ((float)((int)(id % 1021 + column * 7) & 1023) - 511.5F) / 512;
}

/* Not `allocate`, which would hide the page faults and touch the memory early. */
static void *fresh(int64_t bytes)
{
    void *block = NULL;
    if (bytes > 0)
        require(aclrtMallocHost(&block, (size_t)bytes));
    return block;
}

static xishu_block_tensor finish(xishu_block_builder *builder)
{
    xishu_block_info info;
    require(xishu_block_builder_describe(builder, &info));
    const xishu_block_tensor t = {xishu_row_major(fresh(info.dense_rows * info.shape.width * 4),
                                                  ACL_FLOAT, info.dense_rows, info.shape.width),
                                  fresh(info.scattered_values * 4), info.scattered_values,
                                  fresh(info.meta_bytes), info.meta_bytes};
    require(xishu_block_builder_write(builder, &t));
    xishu_block_builder_free(builder);
    return t;
}

xishu_block_tensor build_from_rows(const struct clusters *c)
{
    enum { CHUNK = 8192 };
    const int64_t width = c->shape.width;
    int64_t(*pairs)[2] = allocate(CHUNK, sizeof *pairs);
    float *values = allocate(CHUNK * width, sizeof *values);
    xishu_block_builder *builder;
    require(xishu_block_builder_create(&c->shape, ACL_FLOAT, NULL, &builder));
    for (int64_t first = 0; first < c->count; first += CHUNK) {
        const int64_t count = c->count - first < CHUNK ? c->count - first : CHUNK;
        for (int64_t i = 0; i < count; i++) {
            const int64_t id = c->ids[first + i];
            pairs[i][0] = id / c->shape.rows;
            pairs[i][1] = id % c->shape.rows;
            for (int64_t j = 0; j < width; j++)
                values[i * width + j] = value_at(id, j);
        }
        const xishu_dense indices = xishu_row_major(pairs, ACL_INT64, count, 2),
                          rows = xishu_row_major(values, ACL_FLOAT, count, width);
        require(xishu_block_builder_add(builder, &indices, &rows, 0));
    }
    const xishu_block_tensor t = finish(builder);
    release(pairs);
    release(values);
    return t;
}

xishu_block_tensor compress_dense(xishu_block_shape shape, const float *dense)
{
    const xishu_dense view =
        xishu_row_major(dense, ACL_FLOAT, shape.batch * shape.rows, shape.width);
    xishu_block_builder *builder;
    require(xishu_block_builder_from_dense(&shape, &view, NULL, &builder));
    return finish(builder);
}

void free_tensor(xishu_block_tensor t)
{
    void *const arrays[] = {t.dense.data, t.scattered, t.meta};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        if (arrays[i])
            release(arrays[i]);
}

int64_t *draw_queries(const struct clusters *c, int64_t count)
{
    int64_t *pairs = allocate(2 * count, sizeof *pairs);
    for (int64_t q = 0; q < count; q++) {
        int64_t id = c->ids[random_below(c->count)];
        if (random_unit() < 0.5)
            while (c->is_set[id])
                id = random_below(c->shape.batch * c->shape.rows);
        pairs[2 * q] = id / c->shape.rows;
        pairs[2 * q + 1] = id % c->shape.rows;
    }
    return pairs;
}
