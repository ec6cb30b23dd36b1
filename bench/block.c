/* CSR-Block on the tensors of its specification, against the machine's bandwidth and MKL.
 *
 * The fp32 table is [1024, 50000, 512] with 1% of its rows set, in clusters of 1 to 1000 rows whose
 * sizes follow a power law. It is built from shuffled chunks of 8,192 rows, and peak memory is the
 * growth of the resident set meanwhile. Half of the queries hit. With new queries, each call takes
 * others and the rows come from memory, as does the source of the copy.
 *
 * - Retrieval races the faster of memcpy and streaming stores, over as many bytes as it writes.
 * - The fused GEMM, by [512, 128], races Xishu's retrieval followed by cblas_sgemm.
 * - Bags have no peer in C. They are set against one sequential read of the bytes that they hit.
 * - Compression includes allocating the result. The scattered tensor has 1% of its elements set. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "block/bandwidth.h"
#include "block/tensors.h"
#include "harness/mkl_peer.h"
#include "harness/race.h"

enum { WIDTH = 512, ROW_BYTES = WIDTH * 4, OUTPUTS = 128, BAGS = 256, BAG_LENGTH = 32 };
enum { POOL = 1 << 20, MAX_QUERIES = 65536 };

static const struct race retrieval = {"Retrieval, against a copy", 0, 0.7, true};
static const struct race fusion = {"Fused GEMM, against retrieval and MKL", 0, 2, true};
static const struct race pooling = {"Bags, against a read of the rows hit", 0, 0, true};
static const struct race compression = {"Compression, against a read", 0, 0.4, true};

static void note_size(const char *measure, double ratio, const char *base)
{
    printf("note\t| %s | %.3f× %s |\n", measure, ratio, base);
}

static double bytes_of(const xishu_block_tensor *t)
{
    return (double)((t->dense.rows * t->dense.cols + t->scattered_values) * 4 + t->meta_bytes);
}

static double peak_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024;
}

/* ---- Lookups ---- */

struct lookup {
    struct clusters clusters;
    xishu_block_tensor table;
    int64_t *pool, offsets[BAGS];
    float *rows, *weights, *out, *expected;
    xishu_block_gradient gradient;

    int64_t count;
    bool fresh; /* Whether each call takes new queries, and each copy a new source. */
    int64_t next_query, next_row;
};

static xishu_dense next_indices(struct lookup *x)
{
    const int64_t first = x->fresh ? x->next_query : 0;
    x->next_query = first + 2 * x->count <= POOL ? first + x->count : 0;
    return xishu_row_major(x->pool + 2 * first, ACL_INT64, x->count, 2);
}

static const char *next_source(struct lookup *x, int64_t rows)
{
    const int64_t first = x->fresh && x->next_row + rows <= x->table.dense.rows ? x->next_row : 0;
    x->next_row = first + rows;
    return (const char *)x->table.dense.data + first * ROW_BYTES;
}

static void run_retrieve(void *context)
{
    struct lookup *x = context;
    const xishu_dense indices = next_indices(x),
                      out = xishu_row_major(x->rows, ACL_FLOAT, x->count, WIDTH);
    require(xishu_block_retrieve(&x->table, &indices, &out));
}

static void run_memcpy(void *context)
{
    struct lookup *x = context;
    copy_with_memcpy(x->rows, next_source(x, x->count), x->count * ROW_BYTES);
}

static void run_streaming_copy(void *context)
{
    struct lookup *x = context;
    copy_with_streaming_stores(x->rows, next_source(x, x->count), x->count * ROW_BYTES);
}

static void run_fused(void *context)
{
    struct lookup *x = context;
    const xishu_dense indices = next_indices(x),
                      weights = xishu_row_major(x->weights, ACL_FLOAT, WIDTH, OUTPUTS),
                      out = xishu_row_major(x->out, ACL_FLOAT, x->count, OUTPUTS);
    require(
        xishu_block_retrieve_mm(&x->table, &indices, &weights, NULL, XISHU_ACTIVATION_NONE, &out));
}

static void run_retrieve_and_mkl(void *context)
{
    struct lookup *x = context;
    run_retrieve(x);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (MKL_INT)x->count, OUTPUTS, WIDTH, 1,
                x->rows, WIDTH, x->weights, OUTPUTS, 0, x->out, OUTPUTS);
}

static void run_bags(void *context)
{
    struct lookup *x = context;
    const xishu_dense indices = next_indices(x),
                      offsets = xishu_row_major(x->offsets, ACL_INT64, BAGS, 1),
                      out = xishu_row_major(x->out, ACL_FLOAT, BAGS, WIDTH);
    require(xishu_block_retrieve_bag(&x->table, &indices, &offsets, NULL, XISHU_BAG_SUM, &out));
}

static void run_attention(void *context)
{
    struct lookup *x = context;
    const xishu_dense indices = next_indices(x),
                      offsets = xishu_row_major(x->offsets, ACL_INT64, BAGS, 1),
                      queries = xishu_row_major(x->table.dense.data, ACL_FLOAT, BAGS, WIDTH),
                      out = xishu_row_major(x->out, ACL_FLOAT, BAGS, WIDTH);
    require(xishu_block_retrieve_attention(&x->table, &indices, &offsets, &queries, 0.04, &out));
}

/* A step of descent on half the sum of the squared outputs. */
static void run_training_step(void *context)
{
    struct lookup *x = context;
    const xishu_dense indices = next_indices(x),
                      offsets = xishu_row_major(x->offsets, ACL_INT64, BAGS, 1),
                      out = xishu_row_major(x->out, ACL_FLOAT, BAGS, WIDTH);
    require(xishu_block_retrieve_bag(&x->table, &indices, &offsets, NULL, XISHU_BAG_SUM, &out));
    require(xishu_block_retrieve_bag_backward(&x->table, &indices, &offsets, NULL, XISHU_BAG_SUM,
                                              &out, &x->gradient, NULL));
    require(xishu_block_update(&x->table, -1e-4, &x->gradient));
}

static void run_read_of_hits(void *context)
{
    struct lookup *x = context;
    read_once(next_source(x, x->count / 2), x->count / 2 * ROW_BYTES);
}

static float expected_at(const struct lookup *x, int64_t q, int64_t column)
{
    const int64_t id = x->pool[2 * q] * x->clusters.shape.rows + x->pool[2 * q + 1];
    return x->clusters.is_set[id] ? value_at(id, column) : 0;
}

static void check_close(const float *got, const float *expected, int64_t count, const char *what)
{
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(got[i] - expected[i]) <= 1e-3F))
            die("%s gives %g, not %g", what, got[i], expected[i]);
}

static void check_lookups(struct lookup *x)
{
    x->fresh = false;
    run_retrieve_and_mkl(x);
    for (int64_t q = 0; q < x->count; q++)
        for (int64_t j = 0; j < WIDTH; j++)
            if (x->rows[q * WIDTH + j] != expected_at(x, q, j))
                die("retrieval gives a wrong row");
    memcpy(x->expected, x->out, (size_t)x->count * OUTPUTS * 4);
    run_fused(x);
    check_close(x->out, x->expected, x->count * OUTPUTS, "the fused GEMM");
}

static void check_bags(struct lookup *x)
{
    x->fresh = false;
    run_bags(x);
    memset(x->expected, 0, (size_t)BAGS * ROW_BYTES);
    for (int64_t q = 0; q < x->count; q++)
        for (int64_t j = 0; j < WIDTH; j++)
            x->expected[q / BAG_LENGTH * WIDTH + j] += expected_at(x, q, j);
    check_close(x->out, x->expected, (int64_t)BAGS * WIDTH, "a bag");
}

/* The first side is Xishu's. */
static void run_race(const struct race *race, const char *name, const char *column,
                     struct side *sides, size_t count)
{
    if (!wants_race(race) || !wants_case(name) || !wants_column(column))
        return;
    time_sides(sides, count);
    record(race, (struct outcome){.name = name,
                                  .column = column,
                                  .seconds = sides[0].seconds,
                                  .peer = fastest(sides + 1, count - 1)});
}

static void race_queries(struct lookup *x, int64_t count)
{
    struct side copies[] = {{"Xishu", run_retrieve, x, 0},
                            {"memcpy", run_memcpy, x, 0},
                            {"streaming stores", run_streaming_copy, x, 0}};
    struct side products[] = {{"Xishu", run_fused, x, 0}, {"MKL", run_retrieve_and_mkl, x, 0}};
    char column[32];
    snprintf(column, sizeof column, "%ld", (long)count);
    x->count = count;
    check_lookups(x);
    for (int fresh = 0; fresh < 2; fresh++) {
        const char *name = fresh ? "new queries" : "repeated queries";
        x->fresh = fresh;
        run_race(&retrieval, name, column, copies, COUNT_OF(copies));
        run_race(&fusion, name, column, products, COUNT_OF(products));
    }
}

/* Last, since training changes the table. */
static void race_bags(struct lookup *x)
{
    const struct side ours[] = {{"sum", run_bags, x, 0},
                                {"attention", run_attention, x, 0},
                                {"sum, backward and update", run_training_step, x, 0}};
    x->count = (int64_t)BAGS * BAG_LENGTH;
    x->gradient.dense = (xishu_block_entries){allocate(x->count, 8), x->rows, x->count, 0};
    for (int64_t b = 0; b < BAGS; b++)
        x->offsets[b] = b * BAG_LENGTH;
    check_bags(x);
    x->fresh = true;
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        struct side sides[] = {ours[i], {"a read", run_read_of_hits, x, 0}};
        run_race(&pooling, ours[i].name, "256 × 32", sides, COUNT_OF(sides));
    }
    release(x->gradient.dense.indices);
}

/* First, since the process's peak memory never falls. */
static void race_lookups(void)
{
    struct lookup x = {.clusters = draw_clusters((xishu_block_shape){3, 1024, 50000, WIDTH})};
    const double before = peak_bytes();
    x.table = build_from_rows(&x.clusters);
    const double bytes = bytes_of(&x.table);
    note_size("[1024, 50000, 512], index included", bytes / (double)x.clusters.count / ROW_BYTES,
              "its non-zero values");
    note_size("peak memory while building it", (peak_bytes() - before) / bytes, "the result");

    x.pool = draw_queries(&x.clusters, POOL);
    x.rows = allocate(MAX_QUERIES, ROW_BYTES);
    x.weights = allocate(OUTPUTS, ROW_BYTES);
    x.out = allocate(MAX_QUERIES, OUTPUTS * sizeof(float));
    x.expected = allocate(MAX_QUERIES, OUTPUTS * sizeof(float));
    for (int i = 0; i < WIDTH * OUTPUTS; i++)
        x.weights[i] = (float)random_unit() - 0.5F;
    start_mkl();
    race_queries(&x, 4096);
    race_queries(&x, MAX_QUERIES);
    race_bags(&x);

    void *const arrays[] = {x.pool, x.rows, x.weights, x.out, x.expected};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        release(arrays[i]);
    free_tensor(x.table);
    free_clusters(x.clusters);
}

/* ---- Compression ---- */

struct source {
    xishu_block_shape shape;
    float *dense;
    int64_t count;
};

static void run_compress(void *context)
{
    const struct source *x = context;
    free_tensor(compress_dense(x->shape, x->dense));
}

static void run_read(void *context)
{
    const struct source *x = context;
    read_once(x->dense, x->count * 4);
}

/* Returns the bytes of the result. */
static double race_compression(const char *name, struct source *x, float *spare)
{
    const xishu_block_tensor t = compress_dense(x->shape, x->dense);
    const xishu_dense back =
        xishu_row_major(spare, ACL_FLOAT, x->count / x->shape.width, x->shape.width);
    const double bytes = bytes_of(&t);
    require(xishu_block_decompress(&t, &back));
    if (memcmp(spare, x->dense, (size_t)x->count * 4) != 0)
        die("compression loses something");
    free_tensor(t);
    struct side sides[] = {{"Xishu", run_compress, x, 0}, {"a read", run_read, x, 0}};
    run_race(&compression, name, "1 GB", sides, COUNT_OF(sides));
    return bytes;
}

static void race_compressions(void)
{
    enum { COUNT = 256000000, COO_ENTRY_BYTES = 3 * 8 + 4 };
    struct source x = {{3, 10, 50000, WIDTH}, allocate(COUNT, sizeof(float)), COUNT};
    float *spare = allocate(COUNT, sizeof(float));
    const struct clusters c = draw_clusters(x.shape);
    for (int64_t i = 0; i < c.count; i++)
        for (int64_t j = 0; j < WIDTH; j++)
            x.dense[c.ids[i] * WIDTH + j] = value_at(c.ids[i], j);
    race_compression("clustered [10, 50000, 512]", &x, spare);
    for (int64_t i = 0; i < c.count; i++)
        memset(x.dense + c.ids[i] * WIDTH, 0, ROW_BYTES);
    free_clusters(c);

    /* Each element is set with a probability of 1%, so the gaps are geometric. */
    int64_t nonzeros = 0;
    x.shape = (xishu_block_shape){3, 100, 10000, 256};
    for (int64_t i = 0; i < COUNT; i += 1 + (int64_t)(log(1 - random_unit()) / log(0.99)))
        x.dense[i] = value_at(nonzeros++, 0);
    const double bytes = race_compression("scattered [100, 10000, 256]", &x, spare);
    note_size("scattered [100, 10000, 256]", bytes / (double)nonzeros / COO_ENTRY_BYTES,
              "COO with 64-bit indices");
    release(x.dense);
    release(spare);
}

int main(int argc, char **argv)
{
    start_suite(argc, argv);
    printf("note\t| size | measured |\nnote\t| --- | --- |\n");
    if (wants_race(&retrieval) || wants_race(&fusion) || wants_race(&pooling))
        race_lookups();
    if (wants_race(&compression))
        race_compressions();
    return 0;
}
