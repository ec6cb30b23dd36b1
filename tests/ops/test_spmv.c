/* SpMV in every format and type, against dense arithmetic. Small integers make it exact. */
#include "cpu/spmv/plan.h"
#include "runtime/types.h"
#include "support/samples.h"

enum planning { UNPLANNED, CHANGING_VALUES, CONSTANT_VALUES, PLANNINGS };

struct product {
    struct sample a; /* As it is stored, before `op`. */
    aclsparseOperation_t op;
    double complex alpha, beta;
    int64_t m, k;
    void *x, *y;
    double complex *expected;
};

static void expect(struct product *p)
{
    const struct sample a = p->op ? transposed_sample(p->a) : p->a;
    p->expected = buffer(p->m, sizeof *p->expected);
    for (int64_t e = 0; e < a.nnz; e++) {
        const double complex value = number(a.values, a.type, e);
        p->expected[a.row[e]] +=
            (p->op == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE ? conj(value) : value) *
            number(p->x, a.type, a.col[e]);
    }
    for (int64_t i = 0; i < p->m; i++) {
        const double complex old = p->beta != 0 ? p->beta * number(p->y, a.type, i) : 0;
        p->expected[i] = rounded_number(p->alpha * p->expected[i] + old, a.type);
        if (p->beta == 0)
            put_number(p->y, a.type, i, NAN);
    }
}

static struct product product_of(struct sample a, aclsparseOperation_t op, bool scaled)
{
    const double complex turn = xs_types[a.type].kind == XS_COMPLEX ? I : 0;
    struct product p = {.a = a,
                        .op = op,
                        .alpha = scaled ? -2 + turn : 1,
                        .beta = scaled ? 0.5 - turn : 0,
                        .m = op ? a.cols : a.rows,
                        .k = op ? a.rows : a.cols};
    p.x = small_numbers(p.k, a.type);
    p.y = small_numbers(p.m, a.type);
    expect(&p);
    return p;
}

static void assert_result(const struct product *p, const void *y, int64_t stride, const char *how)
{
    for (int64_t i = 0; i < p->m; i++)
        if (number(y, p->a.type, i * stride) != p->expected[i])
            fail_msg("%s of %s, %d x %d, op %d, on %s: y[%d] is %g, not %g", how,
                     xs_type_name(p->a.type), (int)p->a.rows, (int)p->a.cols, (int)p->op,
                     xishu_get_isa(), (int)i, creal(number(y, p->a.type, i * stride)),
                     creal(p->expected[i]));
}

/* One use of the aclsparse interface. */
struct call {
    aclsparseHandle_t handle;
    aclsparseOperation_t op;
    union xs_scalar alpha, beta;
    aclsparseSpMatDescr_t a;
    aclsparseDnVecDescr_t x, y;
    aclDataType compute;
    aclsparseSpMVAlg_t alg;
    void *y_values, *buffer;
};

#define CALL(function, c, last)                                                                    \
    function((c).handle, (c).op, &(c).alpha, (c).a, (c).x, &(c).beta, (c).y, (c).compute, (c).alg, \
             last)

static struct call start_call(const struct product *p, aclsparseSpMatDescr_t a,
                              enum planning planning)
{
    const aclDataType type = p->a.type;
    struct call c = {.op = p->op,
                     .a = a,
                     .compute = xs_types[type].sum,
                     .y_values = buffer_of(p->y, p->m, xs_size_of(type))};
    size_t bytes;
    put_number(&c.alpha, c.compute, 0, p->alpha);
    put_number(&c.beta, c.compute, 0, p->beta);
    assert_ok(aclsparseCreate(&c.handle));
    assert_ok(aclsparseCreateDnVec(&c.x, p->k, p->x, type));
    assert_ok(aclsparseCreateDnVec(&c.y, p->m, c.y_values, type));
    assert_ok(CALL(aclsparseSpMVGetBufferSize, c, &bytes));
    c.buffer = buffer((int64_t)bytes, 1);
    memset(c.buffer, 0xFF, 512);
    if (planning == CONSTANT_VALUES)
        assert_ok(xishu_declare_constant_values(a));
    if (planning != UNPLANNED)
        assert_ok(CALL(aclsparseSpMVPreprocess, c, c.buffer));
    return c;
}

static void end_call(const struct call *c)
{
    aclsparseDestroySpMat(c->a);
    aclsparseDestroyDnVec(c->x);
    aclsparseDestroyDnVec(c->y);
    aclsparseDestroy(c->handle);
}

/* Through xishu_spmv, with x backwards and gaps in y if `strided`. */
static void check_matrix(const struct product *p, struct storage storage, unsigned flags,
                         bool strided)
{
    const aclDataType type = p->a.type;
    const int64_t size = xs_size_of(type), gap = strided ? 3 : 1;
    xishu_matrix *m = matrix_of(&p->a, storage, flags);
    xishu_dense x = xishu_row_major(p->x, type, p->k, 1);
    const xishu_dense y = {buffer(p->m * gap, size), type, p->m, 1, gap, 1};
    if (strided && p->k > 0) {
        x = (xishu_dense){xs_at(buffer(p->k, size), (p->k - 1) * size), type, p->k, 1, -1, 1};
        for (int64_t j = 0; j < p->k; j++)
            put_number(x.data, type, -j, number(p->x, type, j));
    }
    for (int64_t i = 0; i < p->m; i++)
        put_number(y.data, type, i * gap, number(p->y, type, i));
    assert_ok(xishu_spmv(creal(p->alpha), m, &x, creal(p->beta), &y));
    assert_result(p, y.data, gap, xishu_format_name(storage.format));
    for (int64_t i = 0; i < p->m * gap; i++)
        assert_true(i % gap == 0 || number(y.data, type, i) == 0);
    xishu_matrix_free(m);
}

static struct pattern some_pattern(int64_t kind, int64_t rows, int64_t cols)
{
    switch (kind % 3) {
    case 0:
        return lopsided_pattern(rows, cols, cols ? 7 : 0, 2 * cols);
    case 1:
        return banded_pattern(rows, random_between(0, 12));
    default:
        return pruned_pattern(rows, cols, 0.8);
    }
}

static void every_format_and_type(void **state)
{
    static const unsigned flags[] = {0, XISHU_ARRAYS_BORROW,
                                     XISHU_ARRAYS_BORROW | XISHU_ARRAYS_NO_PLANS};
    FOR_EACH_ISA(isa)
        for (size_t s = 0; s < COUNT_OF(storages); s++)
            for (size_t t = 0; t < COUNT_OF(float_types); t++)
                for (size_t f = 0; f < COUNT_OF(flags); f++) {
                    guard_starts(random_between(0, 1));
                    const struct pattern pattern = some_pattern(
                        random_between(0, 2), random_between(0, 80), random_between(0, 80));
                    const bool scaled =
                        xs_types[float_types[t]].kind == XS_REAL && random_between(0, 1);
                    const struct product p =
                        product_of(sample_of(pattern, float_types[t]), 0, scaled);
                    check_matrix(&p, storages[s], flags[f], random_between(0, 2) == 0);
                    free_buffers();
                }
}

static void every_descriptor_and_operation(void **state)
{
    FOR_EACH_ISA(isa)
        for (size_t s = 0; s < COUNT_OF(storages); s++)
            for (size_t t = 0; t < COUNT_OF(float_types) && !storages[s].transposed; t++) {
                const struct storage storage = storages[s];
                const bool bsr = storage.format == XISHU_FORMAT_BSR;
                const struct sample a = sample_of(
                    bsr ? random_pattern(3 * storage.block_rows, 4 * storage.block_cols, 2)
                        : some_pattern((int64_t)(s + t), random_between(1, 50),
                                       random_between(1, 50)),
                    float_types[t]);
                const xishu_arrays arrays = arrays_of(&a, storage);
                for (aclsparseOperation_t op = 0; op <= ACL_SPARSE_OP_CONJUGATE_TRANSPOSE; op++) {
                    aclsparseSpMatDescr_t descr = descriptor_of(&arrays, (int)random_between(0, 1));
                    if (!descr)
                        break;
                    const struct product p = product_of(a, op, random_between(0, 1));
                    const struct call c = start_call(&p, descr, (op + t + isa) % PLANNINGS);
                    assert_ok(CALL(aclsparseSpMV, c, c.buffer));
                    assert_result(&p, c.y_values, 1, xishu_format_name(storage.format));
                    end_call(&c);
                }
                free_buffers();
            }
}

static struct call start_csr_call(const struct product *p, enum planning planning)
{
    const struct sample *a = &p->a;
    int64_t *offsets = buffer(a->rows + 1, sizeof *offsets);
    aclsparseSpMatDescr_t descr;
    for (int64_t e = 0; e < a->nnz; e++)
        offsets[a->row[e] + 1]++;
    for (int64_t i = 0; i < a->rows; i++)
        offsets[i + 1] += offsets[i];
    assert_ok(aclsparseCreateCsr(&descr, a->rows, a->cols, a->nnz, offsets, a->col, a->values,
                                 ACL_SPARSE_INDEX_64I, ACL_SPARSE_INDEX_64I,
                                 ACL_SPARSE_INDEX_BASE_ZERO, a->type));
    return start_call(p, descr, planning);
}

/* A bit for the packing of each task, and bit 0 if a row was cut into pieces. */
static unsigned packings_in(const struct call *c)
{
    const struct xs_spmv_plan *plan =
        xs_at(c->buffer, (int64_t)(-(uintptr_t)c->buffer % XS_CACHE_LINE) + XS_CACHE_LINE);
    const struct xs_spmv_task *tasks = xs_spmv_array(plan, plan->tasks);
    unsigned seen = 0;
    for (int64_t t = 0; plan->method == XS_SPMV_BY_SLICES && t < plan->task_count; t++)
        seen |= 1U << tasks[t].packing | tasks[t].is_piece;
    return seen;
}

static void large_matrices_reach_every_packing(void **state)
{
    FOR_EACH_ISA(isa) {
        unsigned seen = 0;
        for (size_t t = 0; t < COUNT_OF(float_types); t++) {
            const struct pattern patterns[] = {
                lopsided_pattern(3000, t % 2 ? 70000 : 500, 9, 33000), banded_pattern(1500, 5),
                pruned_pattern(170, 120, 0.9)};
            for (size_t i = 0; i < COUNT_OF(patterns); i++) {
                const struct product p =
                    product_of(sample_of(patterns[i], float_types[t]), 0, (t + i) % 2);
                assert_ok(xishu_set_num_threads(1 + (int)i));
                for (enum planning planning = 0; planning < PLANNINGS; planning++) {
                    const struct call c = start_csr_call(&p, planning);
                    assert_ok(CALL(aclsparseSpMV, c, c.buffer));
                    assert_result(&p, c.y_values, 1, "CSR");
                    seen |= planning == CONSTANT_VALUES ? packings_in(&c) : 0;
                    end_call(&c);
                }
            }
            free_buffers();
        }
        assert_int_equal(seen,
                         1 | 1 << XS_PACK_SORTED | 1 << XS_PACK_DIAGONALS | 1 << XS_PACK_COLUMNS);
    }
}

static void a_scattered_stretch_of_a_band_is_packed_another_way(void **state)
{
    enum { ROWS = 16000, SCATTERED = 400 };
    const struct pattern band = banded_pattern(ROWS, 5);
    for (int64_t p = 0; p < band.offsets[SCATTERED]; p++)
        band.columns[p] = random_between(0, ROWS - 1);
    const struct product p = product_of(sample_of(band, ACL_FLOAT), 0, false);
    FOR_EACH_ISA(isa) {
        const struct call c = start_csr_call(&p, CONSTANT_VALUES);
        assert_ok(CALL(aclsparseSpMV, c, c.buffer));
        assert_result(&p, c.y_values, 1, "CSR");
        if (isa == ISA_PORTABLE) /* The choice follows the length of a vector. */
            assert_int_equal(packings_in(&c), 1 << XS_PACK_SORTED | 1 << XS_PACK_DIAGONALS);
        end_call(&c);
    }
}

static void columns_past_31_bits(void **state)
{
    static const xishu_format formats[] = {XISHU_FORMAT_CSR, XISHU_FORMAT_COO, XISHU_FORMAT_BSR,
                                           XISHU_FORMAT_ELL, XISHU_FORMAT_BITMAP};
    const int64_t far = ((int64_t)1 << 31) + 5;
    const struct sample a = {
        2,        far + 1, 3, (int64_t[]){1, 0, 1}, (int64_t[]){far, far, 5}, (float[]){100, 7, 10},
        ACL_FLOAT};
    const struct product p = {.a = a,
                              .alpha = 1,
                              .m = 2,
                              .k = a.cols,
                              .x = buffer(a.cols, 4),
                              .y = buffer(2, 4),
                              .expected = (double complex[]){21, 280}};
    put(p.x, ACL_FLOAT, far, 3);
    put(p.x, ACL_FLOAT, 5, -2);
    FOR_EACH_ISA(isa)
        for (size_t f = 0; f < COUNT_OF(formats); f++)
            for (unsigned flags = 0; flags <= (XISHU_ARRAYS_BORROW | XISHU_ARRAYS_NO_PLANS);
                 flags++)
                check_matrix(&p, (struct storage){formats[f], 2, 2, .wide = true}, flags, false);
}

static void every_format_is_cut_into_tasks(void **state)
{
    assert_ok(xishu_set_num_threads(3));
    for (size_t s = 0; s < COUNT_OF(storages); s++) {
        const aclDataType type = float_types[s % 4];
        const struct product banded =
            product_of(sample_of(banded_pattern(2500, 4), type), 0, s % 2);
        check_matrix(&banded, storages[s], s % 3 ? XISHU_ARRAYS_BORROW : XISHU_ARRAYS_NO_PLANS,
                     false);
        if (storages[s].format != XISHU_FORMAT_DIA && storages[s].block_rows < 10) {
            const struct product skewed =
                product_of(sample_of(lopsided_pattern(40, 30000, 3, 20000), type), 0, true);
            check_matrix(&skewed, storages[s], 0, false);
        }
        free_buffers();
    }
}

/* Runs of empty rows between rows that are just too long for a task. */
static void tasks_never_outnumber_their_bound(void **state)
{
    enum { RUNS = 200 };
    for (int64_t run = 1; run <= 48; run++) {
        int64_t *offsets = buffer(RUNS * run + 1, sizeof *offsets);
        for (int64_t i = 1; i <= RUNS * run; i++)
            offsets[i] = i / run * (XS_SPMV_TASK_ENTRIES + 1);
        const struct xs_sparse a = {.format = XISHU_FORMAT_CSR,
                                    .rows = RUNS * run,
                                    .nnz = offsets[RUNS * run],
                                    .outer = {offsets, true, 0}};
        const struct xs_rows rows = xs_rows_in_place(&a);
        struct xs_spmv_task *tasks = buffer(xs_spmv_most_tasks(&a), sizeof *tasks);
        assert_in_range(xs_spmv_cut(&a, &rows, tasks, &(bool){false}), 2 * RUNS,
                        xs_spmv_most_tasks(&a));
    }
}

static void spmm_may_share_the_buffer(void **state)
{
    const struct product p =
        product_of(sample_of(random_pattern(300, 200, 9), ACL_FLOAT), 0, false);
    const struct call c = start_csr_call(&p, UNPLANNED);
    void *shared = buffer(1 << 20, 1);
    aclsparseDnMatDescr_t b, out;
    assert_ok(aclsparseCreateDnMat(&b, p.k, 1, 1, p.x, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    assert_ok(aclsparseCreateDnMat(&out, p.m, 1, 1, c.y_values, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    for (int step = 0; step < 2; step++) {
        assert_ok((step ? aclsparseSpMM : aclsparseSpMMPreprocess)(
            c.handle, 0, 0, &c.alpha, c.a, b, &c.beta, out, ACL_FLOAT, 0, shared));
        if (step == 0)
            assert_ok(CALL(aclsparseSpMV, c, shared));
        assert_result(&p, c.y_values, 1, "CSR");
        memset(c.y_values, 0xFF, (size_t)p.m * 4);
        assert_ok(CALL(aclsparseSpMVPreprocess, c, shared));
    }
    aclsparseDestroyDnMat(b);
    aclsparseDestroyDnMat(out);
    end_call(&c);
}

static void what_is_absent_meets_no_infinity(void **state)
{
    FOR_EACH_ISA(isa)
        for (size_t s = 0; s < COUNT_OF(storages); s++)
            for (int kind = 0; kind < 3 && storages[s].format != XISHU_FORMAT_BSR; kind++) {
                struct product p = product_of(
                    sample_of(some_pattern(kind, 61, 45), float_types[(s + kind) % 4]), 0, false);
                const aclDataType type = p.a.type;
                for (int64_t e = 0; e < p.a.nnz; e++)
                    put(p.a.values, type, e, 1);
                expect(&p);
                for (int64_t j = 0; j < p.k; j += 22)
                    put(p.x, type, j, INFINITY);
                for (int64_t e = 0; e < p.a.nnz; e++)
                    if (p.a.col[e] % 22 == 0)
                        p.expected[p.a.row[e]] = INFINITY;
                check_matrix(&p, storages[s], 0, false);
                free_buffers();
            }
}

static void a_stored_zero_does(void **state)
{
    const struct sample a = {2,        2, 2, (int64_t[]){0, 1}, (int64_t[]){0, 1}, (float[]){0, 2},
                             ACL_FLOAT};
    for (size_t s = 0; s < COUNT_OF(storages); s++) {
        float y[2] = {1, 1};
        const xishu_dense x = xishu_row_major((float[]){INFINITY, 3}, ACL_FLOAT, 2, 1);
        const xishu_dense out = xishu_row_major(y, ACL_FLOAT, 2, 1);
        xishu_matrix *m = matrix_of(&a, storages[s], 0);
        assert_ok(xishu_spmv(0, m, &x, 2, &out)); /* Unless alpha is zero. */
        assert_true(y[0] == 2 && y[1] == 2);
        assert_ok(xishu_spmv(1, m, &x, 0, &out));
        assert_true(isnan(y[0]) &&
                    (storages[s].format == XISHU_FORMAT_BSR ? isnan(y[1]) : y[1] == 6));
        xishu_matrix_free(m);
    }
}

static void bits_repeat_on_any_threads(void **state)
{
    struct product p =
        product_of(sample_of(lopsided_pattern(4000, 4000, 12, 30000), ACL_FLOAT), 0, false);
    for (int64_t e = 0; e < p.a.nnz; e++)
        put(p.a.values, ACL_FLOAT, e, e % 3 == 1 ? random_real() : 1e8 * random_real());
    for (enum planning planning = 0; planning < PLANNINGS; planning++) {
        void *first = NULL;
        for (int threads = 1; threads <= 7; threads += 3) {
            assert_ok(xishu_set_num_threads(threads));
            const struct call c = start_csr_call(&p, planning);
            assert_ok(CALL(aclsparseSpMV, c, c.buffer));
            first = first ? first : c.y_values;
            assert_memory_equal(c.y_values, first, p.m * 4);
            end_call(&c);
        }
    }
}

static void plans_never_go_stale(void **state)
{
    for (aclsparseOperation_t op = 0; op <= ACL_SPARSE_OP_TRANSPOSE; op++)
        for (enum planning planning = CHANGING_VALUES; planning < PLANNINGS; planning++) {
            struct product p = product_of(sample_of(banded_pattern(90, 4), ACL_DOUBLE), op, false);
            struct call c = start_csr_call(&p, planning);
            void *others = small_numbers(p.a.nnz, ACL_DOUBLE);
            memcpy(p.a.values, others, (size_t)p.a.nnz * 8);
            if (planning == CONSTANT_VALUES)
                assert_ok(aclsparseSpMatSetValues(c.a, others));
            for (int pass = 0; pass < 2; pass++, c.op = p.op = !op) {
                expect(&p);
                assert_ok(CALL(aclsparseSpMV, c, c.buffer));
                assert_result(&p, c.y_values, 1, "CSR");
            }
            end_call(&c);
        }
}

static void streams_keep_their_own_copies(void **state)
{
    const struct product p =
        product_of(sample_of(random_pattern(4000, 900, 12), ACL_FLOAT), 0, true);
    struct call c = start_csr_call(&p, UNPLANNED);
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    assert_ok(aclsparseSetStream(c.handle, stream));
    assert_ok(CALL(aclsparseSpMVPreprocess, c, c.buffer));
    assert_ok(CALL(aclsparseSpMV, c, c.buffer));
    c.alpha.f32 = NAN;
    end_call(&c);
    assert_ok(aclrtSynchronizeStream(stream));
    assert_result(&p, c.y_values, 1, "CSR");
    assert_ok(aclrtDestroyStream(stream));
}

#define refuse_with(change, status, text)                                                          \
    do {                                                                                           \
        struct call bad = c;                                                                       \
        bad.change;                                                                                \
        assert_fails(CALL(aclsparseSpMV, bad, bad.buffer), ACL_SPARSE_STATUS_##status, text);      \
    } while (0)

static void bad_input_leaves_y_alone(void **state)
{
    const struct product p = product_of(sample_of(banded_pattern(6, 2), ACL_FLOAT), 0, true);
    const struct call c = start_csr_call(&p, UNPLANNED);
    aclsparseDnVecDescr_t shorter, doubles, over_values;
    assert_ok(aclsparseCreateDnVec(&shorter, 5, p.x, ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&doubles, 6, buffer(6, 8), ACL_DOUBLE));
    assert_ok(aclsparseCreateDnVec(&over_values, 6, p.a.values, ACL_FLOAT));
    refuse_with(handle = NULL, HANDLE_IS_NULLPTR, "handle is NULL");
    refuse_with(a = NULL, INVALID_VALUE, "matA is NULL");
    refuse_with(op = 3, INVALID_VALUE, "opA is 3");
    refuse_with(alg = 7, INVALID_VALUE, "alg is 7");
    refuse_with(compute = ACL_DOUBLE, NOT_SUPPORTED, "computeType is ACL_DOUBLE");
    refuse_with(x = shorter, INVALID_VALUE, "vecX is 5 x 1");
    refuse_with(x = doubles, NOT_SUPPORTED, "vecX is ACL_DOUBLE");
    refuse_with(x = c.y, INVALID_VALUE, "vecY overlaps vecX");
    refuse_with(y = over_values, INVALID_VALUE, "vecY overlaps the sparse values");
    refuse_with(buffer = NULL, INVALID_VALUE, "buffer is NULL");
    refuse_with(buffer = c.y_values, INVALID_VALUE, "vecY overlaps buffer");
    p.a.col[3] = 6;
    refuse_with(op = 0, INVALID_VALUE, "colInd[3] is 6");
    assert_fails(CALL(aclsparseSpMVPreprocess, c, c.buffer), ACL_SPARSE_STATUS_INVALID_VALUE,
                 "colInd[3] is 6");
    assert_memory_equal(c.y_values, p.y, 24);
    aclsparseDestroyDnVec(shorter);
    aclsparseDestroyDnVec(doubles);
    aclsparseDestroyDnVec(over_values);
    end_call(&c);
}

static bool multiply_transposed_ell(void *arrays)
{
    for (unsigned flags = 0; flags <= XISHU_ARRAYS_NO_PLANS; flags += XISHU_ARRAYS_NO_PLANS) {
        float y = 9;
        const xishu_dense x = xishu_row_major(&(float){3}, ACL_FLOAT, 1, 1),
                          out = xishu_row_major(&y, ACL_FLOAT, 1, 1);
        xishu_matrix *m;
        const bool done = xishu_matrix_from_arrays(arrays, flags, &m) == XISHU_OK &&
                          xishu_spmv(1, m, &x, 0, &out) == XISHU_OK;
        xishu_matrix_free(m);
        assert_true(y == (done ? 6 : 9));
        if (!done)
            return false;
    }
    return true;
}

static void every_allocation_may_fail(void **state)
{
    const struct sample a = {1, 1, 1, (int64_t[]){0}, (int64_t[]){0}, (float[]){2}, ACL_FLOAT};
    xishu_arrays arrays =
        arrays_of(&a, (struct storage){.format = XISHU_FORMAT_ELL, .transposed = true});
    fail_each_allocation(multiply_transposed_ell, &arrays);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_format_and_type),
        TEST(every_descriptor_and_operation),
        TEST(large_matrices_reach_every_packing),
        TEST(a_scattered_stretch_of_a_band_is_packed_another_way),
        TEST(columns_past_31_bits),
        TEST(every_format_is_cut_into_tasks),
        TEST(tasks_never_outnumber_their_bound),
        TEST(spmm_may_share_the_buffer),
        TEST(what_is_absent_meets_no_infinity),
        TEST(a_stored_zero_does),
        TEST(bits_repeat_on_any_threads),
        TEST(plans_never_go_stale),
        TEST(streams_keep_their_own_copies),
        TEST(bad_input_leaves_y_alone),
        TEST(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
