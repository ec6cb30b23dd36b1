/* An embedding table of a billion rows, of which a thousand exist. It is built straight into a
 * file, trained there, and then served from a read-only mapping. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "xishu.h"

enum { ROWS = 1000000000, WIDTH = 32, IDS = 1000, BAGS = 100, STEPS = 40 };

static int64_t ids[IDS], offsets[BAGS], touched_slots[IDS];
static float zeros[IDS][WIDTH], pooled[BAGS][WIDTH], touched_rows[IDS][WIDTH];

static void require(xishu_status status)
{
    if (status != XISHU_OK) {
        fprintf(stderr, "%s\n", xishu_last_error());
        exit(EXIT_FAILURE);
    }
}

static char *map(FILE *file, size_t bytes, int protection)
{
    void *start = file && ftruncate(fileno(file), (off_t)bytes) == 0
                      ? mmap(NULL, bytes, protection, MAP_SHARED, fileno(file), 0)
                      : MAP_FAILED;
    if (start == MAP_FAILED) {
        perror("the table's file");
        exit(EXIT_FAILURE);
    }
    return start;
}

/* The file is meta, and then the values from the next multiple of 128 bytes. */
static int64_t values_start(const xishu_block_info *info)
{
    return (info->meta_bytes + 127) / 128 * 128;
}

static xishu_block_tensor table_at(char *start, const xishu_block_info *info)
{
    float *dense = (float *)(start + values_start(info));
    return (xishu_block_tensor){xishu_row_major(dense, ACL_FLOAT, info->dense_rows, WIDTH),
                                dense + info->dense_rows * WIDTH, info->scattered_values, start,
                                info->meta_bytes};
}

/* Each bag should sum to its own number. Leaves the errors in `pooled`, and gives the largest. */
static float subtract_targets(void)
{
    float largest = 0;
    for (int b = 0; b < BAGS; b++)
        for (int j = 0; j < WIDTH; j++) {
            pooled[b][j] -= (float)b;
            largest = isnan(pooled[b][j]) ? INFINITY : fmaxf(largest, fabsf(pooled[b][j]));
        }
    return largest;
}

int main(void)
{
    for (int64_t i = 0; i < IDS; i++)
        ids[i] = i * 982451653 % ROWS;
    for (int64_t b = 0; b < BAGS; b++)
        offsets[b] = b * (IDS / BAGS);
    const xishu_dense indices = xishu_row_major(ids, ACL_INT64, IDS, 1),
                      bags = xishu_row_major(offsets, ACL_INT64, BAGS, 1),
                      initial = xishu_row_major(zeros, ACL_FLOAT, IDS, WIDTH),
                      out = xishu_row_major(pooled, ACL_FLOAT, BAGS, WIDTH);

    const xishu_block_shape shape = {.dimensions = 2, .batch = 1, .rows = ROWS, .width = WIDTH};
    xishu_block_builder *builder;
    xishu_block_info info;
    require(xishu_block_builder_create(&shape, ACL_FLOAT, NULL, &builder));
    require(xishu_block_builder_add(builder, &indices, &initial, XISHU_BLOCK_BORROW));
    require(xishu_block_builder_describe(builder, &info));
    const size_t bytes = (size_t)(values_start(&info) + info.data_bytes);
    FILE *file = tmpfile();
    char *start = map(file, bytes, PROT_READ | PROT_WRITE);
    xishu_block_tensor table = table_at(start, &info);
    require(xishu_block_builder_write(builder, &table));
    xishu_block_builder_free(builder);

    xishu_block_gradient gradient = {.dense = {touched_slots, touched_rows, IDS, 0}};
    for (int step = 0; step < STEPS; step++) {
        require(xishu_block_retrieve_bag(&table, &indices, &bags, NULL, XISHU_BAG_SUM, &out));
        subtract_targets();
        require(xishu_block_retrieve_bag_backward(&table, &indices, &bags, NULL, XISHU_BAG_SUM,
                                                  &out, &gradient, NULL));
        require(xishu_block_update(&table, -0.05, &gradient));
    }
    munmap(start, bytes);

    start = map(file, bytes, PROT_READ);
    require(xishu_block_describe(start, (int64_t)bytes, &info));
    table = table_at(start, &info);
    require(xishu_block_retrieve_bag(&table, &indices, &bags, NULL, XISHU_BAG_SUM, &out));
    const float error = subtract_targets();
    munmap(start, bytes);
    fclose(file);

    printf("CSR-Block: %d of %d rows, in %zu bytes\n", (int)info.dense_rows, ROWS, bytes);
    printf("check %s: the largest error is %.1e\n", error < 1e-3 ? "passed" : "FAILED", error);
    return error < 1e-3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
