/* Every strategy and tactic of SpMM, forced on matrices that the model would not give it to. */
#include "cpu/spmm/plan.h"
#include "runtime/settings.h"
#include "support/spmm_case.h"

static const struct xs_strategy strategies[] = {
    {.slices = false},          {.slices = true},
    {.windows = XS_EVERYWHERE}, {.slices = true, .windows = XS_WHERE_CHEAPER},
    {.reorder = true},          {.slices = true, .reorder = true},
    {.stripe_columns = 7},      {.slices = true, .stripe_columns = 40},
};
enum { STRATEGIES = COUNT_OF(strategies) };

static int unforce(void **state)
{
    xs_force_spmm(NULL, NULL);
    pretend_caches(0);
    return tear_down(state);
}
#define FORCING_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, unforce)

static bool coin(void)
{
    return random_between(0, 1);
}

static bool seldom(void)
{
    return random_between(0, 3) == 0;
}

static struct pattern any_pattern(void)
{
    switch (random_between(0, 4)) {
    case 0:
        return random_pattern(random_between(1, 700), random_between(1, 300), 6);
    case 1:
        return lopsided_pattern(random_between(1, 60), 90, 45, 6000);
    case 2:
        return banded_pattern(random_between(1, 90), random_between(0, 14));
    case 3:
        return pruned_pattern(random_between(1, 30), random_between(1, 150), 0.4);
    default:
        return pruned_pattern(random_between(500, 600), 50, 0.15);
    }
}

static xishu_matrix *matrix_of(const struct spmm_case *t)
{
    xishu_matrix *matrix;
    assert_ok(xishu_matrix_from_csr(t->a.rows, t->a.cols, t->a.nnz, t->offsets, t->columns,
                                    t->values, ACL_INT32, t->b.type, &matrix));
    return matrix;
}

static void explain(struct pattern a, int64_t n, char text[XISHU_EXPLANATION_SIZE])
{
    struct spmm_case t = open_spmm(a, n, (struct spmm_options){0});
    xishu_matrix *matrix = matrix_of(&t);
    assert_ok(xishu_spmm_explain(matrix, &t.b, &t.c, text, XISHU_EXPLANATION_SIZE));
    xishu_matrix_free(matrix);
    close_spmm(&t);
}

static void assert_explained(struct pattern a, int64_t n, const char *phrase)
{
    char text[XISHU_EXPLANATION_SIZE];
    explain(a, n, text);
    if (!strstr(text, phrase))
        fail_msg("'%s' is not in:\n%s", phrase, text);
}

/* Without holes, at each of which a window that keeps its rows' order starts another run. */
static struct pattern full_band(int64_t rows, int64_t width)
{
    const struct pattern a = {rows, rows + width, rows * width, buffer(rows + 1, 8),
                              buffer(rows * width, 8)};
    for (int64_t i = 0; i <= rows; i++)
        a.offsets[i] = i * width;
    for (int64_t p = 0; p < a.nnz; p++)
        a.columns[p] = p / width + p % width;
    return a;
}

/* A matrix plans for a width of 8 or 32. Short vectors need two tiles for 32, and lose there. */
static void assert_a_band_gets_windows(void)
{
    const int64_t tile = (int64_t)xs_spmm_tables[xs_isa()][ACL_FLOAT]->window_vectors *
                         xs_spmm_tables[xs_isa()][ACL_FLOAT]->lanes;
    char text[XISHU_EXPLANATION_SIZE];
    explain(full_band(400, 80), tile >= 32 ? 32 : 8, text);
    const char *line = strstr(text, "\nstrategy");
    assert_non_null(line);
    const long percent_in_windows = strtol(line + strlen("\nstrategy"), NULL, 10);
    if (percent_in_windows < 90)
        fail_msg("too little is in windows:\n%s", text);
}

/* Else the tests below could pass on plain rows alone. */
static void forcing_takes_effect(void **state)
{
    const char *const phrases[STRATEGIES] = {"100% in plain rows",
                                             "100% in slices",
                                             "100% of the entries in windows",
                                             NULL, /* Depends on the matrix; see below. */
                                             "changed",
                                             "changed",
                                             "stripes of",
                                             "3 stripes of 40"};
    for (int s = 0; s < STRATEGIES; s++) {
        xs_force_spmm(&strategies[s], NULL);
        if (phrases[s]) {
            assert_explained(pruned_pattern(50, 100, strategies[s].windows ? 0.7 : 0.2), 32,
                             phrases[s]);
        } else {
            assert_a_band_gets_windows();
            assert_explained(random_pattern(400, 100000, 9), 8, " 0% of the entries in windows");
        }
    }
    xs_force_spmm(&strategies[0], &(struct xs_tactics){16, true, true, 5, false});
    assert_explained(
        pruned_pattern(50, 100, 0.2), 32,
        "16 columns at a time; B packed; C streamed past the caches\nprefetch         5");
}

static void every_strategy_at_every_width(void **state)
{
    FOR_EACH_ISA(isa)
        for (int s = 0; s < STRATEGIES; s++)
            for (int64_t n = 1; n <= 280; n += n < 34 ? 1 : 8 + s % 2) {
                xs_force_spmm(&strategies[s], NULL);
                guard_starts(coin());
                check_spmm(
                    pruned_pattern(9, 44, coin() ? 0.1 : 0.6), n,
                    (struct spmm_options){.type = spmm_types[random_between(0, SPMM_TYPES - 1)],
                                          .scaled = coin(),
                                          .constant = coin()});
                free_buffers();
            }
}

/* With 32 registers of 16 lanes, a row has a second whole tile only from 512 columns on. */
static void every_strategy_over_several_of_the_widest_tiles(void **state)
{
    const int64_t widths[] = {512, 513, 544, 800};
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < STRATEGIES * SPMM_TYPES; trial++) {
            xs_force_spmm(&strategies[trial % STRATEGIES],
                          &(struct xs_tactics){999, false, coin(), 0, coin()});
            check_spmm(
                pruned_pattern(7, 44, 0.3), widths[random_between(0, COUNT_OF(widths) - 1)],
                (struct spmm_options){.type = spmm_types[trial % SPMM_TYPES], .scaled = coin()});
            free_buffers();
        }
}

static void the_models_own_choices_on_other_machines(void **state)
{
    const int64_t widths[] = {2, 8, 32, 100, 128, 528};
    FOR_EACH_MACHINE()
        FOR_EACH_ISA(isa)
            for (size_t w = 0; w < COUNT_OF(widths); w++) {
                const bool by_column = seldom();
                xs_set_threads((int)random_between(1, 4));
                check_spmm(
                    any_pattern(), widths[w],
                    (struct spmm_options){.type = spmm_types[random_between(0, SPMM_TYPES - 1)],
                                          .b_by_column = by_column,
                                          .c_by_column = by_column,
                                          .constant = coin()});
                free_buffers();
            }
}

static void random_mixtures_of_strategy_tactics_and_options(void **state)
{
    const int64_t widths[] = {3, 8, 16, 32, 64, 100, 128, 160};
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < 6 * STRATEGIES * SPMM_TYPES; trial++) {
            const struct xs_tactics tactics = {
                coin() ? 999 : 32, coin(), coin(),
                coin() ? 0 : (int)random_between(1, XS_PREFETCH_REACH), coin()};
            const struct spmm_options options = {
                .type = spmm_types[trial % SPMM_TYPES],
                .format = coin() ? 0 : (aclsparseFormat_t)random_between(1, 3),
                .wide_offsets = coin(),
                .wide_columns = coin(),
                .base = coin(),
                .b_by_column = seldom(),
                .c_by_column = seldom(),
                .padding = coin() ? 0 : 16,
                .scaled = seldom(),
                .unplanned = trial % 11 == 0,
                .constant = coin(),
                .alg = trial % 7 ? 0 : ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG,
            };
            xs_force_spmm(&strategies[trial % STRATEGIES], coin() ? &tactics : NULL);
            xs_set_threads((int)random_between(1, 4));
            check_spmm(any_pattern(), widths[random_between(0, COUNT_OF(widths) - 1)], options);
            free_buffers();
        }
}

static void a_plan_serves_other_widths_layouts_and_algorithms(void **state)
{
    for (int s = 0; s < STRATEGIES; s++) {
        const struct pattern a = pruned_pattern(70, 90, 0.3);
        struct spmm_case planned = open_spmm(a, 8, (struct spmm_options){0});
        xs_force_spmm(&strategies[s], NULL);
        assert_ok(preprocess_spmm(&planned));
        for (int bits = 0; bits < 8; bits++) {
            struct spmm_case t =
                open_spmm(a, 150,
                          (struct spmm_options){
                              .b_by_column = bits & 1,
                              .c_by_column = bits & 2,
                              .alg = bits & 4 ? ACL_SPARSE_SPMM_CSR_FP32_HIGH_PRECISION_ALG : 0});
            struct spmm_case borrowed = t;
            borrowed.mat_a = planned.mat_a;
            borrowed.values = planned.values;
            borrowed.plan = planned.plan;
            verify_spmm(&borrowed);
            close_spmm(&t);
        }
        close_spmm(&planned);
    }
}

static void no_strategy_lets_an_absent_entry_meet_infinity(void **state)
{
    FOR_EACH_ISA(isa)
        for (int s = 0; s < STRATEGIES; s++) {
            struct spmm_case t =
                open_spmm(pruned_pattern(30, 60, 0.5), 40, (struct spmm_options){0});
            set_element(&t.b, 17, 3, INFINITY);
            xs_force_spmm(&strategies[s], NULL);
            assert_ok(preprocess_spmm(&t));
            assert_ok(call_spmm(&t));
            for (int64_t i = 0; i < t.a.rows; i++) {
                bool holds = false;
                for (int64_t p = t.a.offsets[i]; p < t.a.offsets[i + 1]; p++)
                    holds |= t.a.columns[p] == 17;
                assert_int_equal(isfinite(element(&t.c, i, 3)) != 0, !holds);
            }
            close_spmm(&t);
        }
}

static void empty_blocks_beside_a_split_row(void **state)
{
    for (int s = 0; s < STRATEGIES; s++) {
        xs_force_spmm(&strategies[s], NULL);
        check_spmm(lopsided_pattern(50, 90, 0, 9000), 8, (struct spmm_options){0});
    }
}

static void values_may_change_under_every_strategy(void **state)
{
    for (int s = 0; s < STRATEGIES; s++) {
        struct spmm_case t = open_spmm(pruned_pattern(40, 90, 0.3), 24, (struct spmm_options){0});
        xs_force_spmm(&strategies[s], NULL);
        assert_ok(preprocess_spmm(&t));
        memcpy(t.values, small_integers(t.a.nnz, ACL_FLOAT), (size_t)t.a.nnz * sizeof(float));
        verify_spmm(&t);
        close_spmm(&t);
    }
}

/* Streaming depends on C's address, and who takes a pass on the threads. */
static void bits_depend_on_neither_threads_nor_stores_nor_prefetch(void **state)
{
    FOR_EACH_ISA(isa)
        for (int trial = 0; trial < 3 * STRATEGIES; trial++) {
            const int64_t n = trial % 3 == 0 ? 16 : trial % 3 == 1 ? 128 : 208;
            struct spmm_case t = open_spmm(pruned_pattern(150, 100, 0.2), n,
                                           (struct spmm_options){.b_by_column = coin()});
            void *first = NULL;
            for (int64_t p = 0; p < t.a.nnz; p++)
                put(t.values, ACL_FLOAT, p, random_real());
            xs_force_spmm(&strategies[trial % STRATEGIES], NULL);
            assert_ok(preprocess_spmm(&t));
            for (int threads = 1; threads <= 4; threads++) {
                xs_force_spmm(NULL,
                              &(struct xs_tactics){trial % 2 ? n : 64, threads == 2, threads > 2,
                                                   threads % 2 ? 0 : 9, threads == 1});
                xs_set_threads(threads);
                assert_ok(call_spmm(&t));
                if (first)
                    assert_memory_equal(first, t.c.data, dense_bytes(&t.c));
                first = buffer_of(t.c.data, 1, (int64_t)dense_bytes(&t.c));
            }
            xs_force_spmm(NULL, NULL);
            close_spmm(&t);
            free_buffers();
        }
}

static bool plan_and_multiply(void *context)
{
    return preprocess_spmm(context) == ACL_SPARSE_STATUS_SUCCESS &&
           call_spmm(context) == ACL_SPARSE_STATUS_SUCCESS;
}

static void any_allocation_of_any_strategy_may_fail(void **state)
{
    for (int s = 0; s < STRATEGIES; s++) {
        struct spmm_case t =
            open_spmm(pruned_pattern(90, 100, 0.3), 128,
                      (struct spmm_options){.b_by_column = true, .format = ACL_SPARSE_FORMAT_COO});
        xs_force_spmm(&strategies[s], NULL);
        assert_ok(preprocess_spmm(&t)); /* The descriptor keeps a record of its buffer. */
        fail_each_allocation(plan_and_multiply, &t);
        verify_spmm(&t);
        close_spmm(&t);
    }
}

static struct pattern shuffled(struct pattern a)
{
    int64_t *place = buffer(a.rows, sizeof *place);
    struct pattern out = {a.rows, a.cols, a.nnz, buffer(a.rows + 1, 8), buffer(a.nnz, 8)};
    for (int64_t i = 0; i < a.rows; i++) {
        const int64_t j = random_between(0, i);
        place[i] = place[j];
        place[j] = i;
    }
    out.offsets[0] = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        const int64_t from = a.offsets[place[i]], length = a.offsets[place[i] + 1] - from;
        memcpy(out.columns + out.offsets[i], a.columns + from, (size_t)length * 8);
        out.offsets[i + 1] = out.offsets[i] + length;
    }
    return out;
}

static void the_model_tells_the_kinds_of_matrix_apart(void **state)
{
    const int64_t beyond_l2 = xs_cpu()->l2_bytes / 64;
    assert_a_band_gets_windows();
    assert_explained(pruned_pattern(512, 2 * xs_cpu()->l2_bytes / 512, 0.15), 128, "stripes of");
    assert_explained(random_pattern(4000, 100000, 9), 8, "100% in slices");
    assert_explained(shuffled(banded_pattern(beyond_l2, 4)), 128, "changed");
    assert_explained(random_pattern(3, 3, 0), 8, "nothing to multiply");
}

static void an_explanation_gives_the_real_reason(void **state)
{
    assert_explained(banded_pattern(20, 5), 8, "no stripes, as B fits in L1");
    assert_explained(banded_pattern(5000, 0), 32, "no stripes, as the plan has no room");
    xs_force_spmm(&(struct xs_strategy){.stripe_columns = 40}, NULL);
    assert_explained(pruned_pattern(50, 100, 0.2), 200, "B taken a stripe at a time");
}

static void an_explanation_needs_room(void **state)
{
    char text[16] = "untouched";
    struct spmm_case t = open_spmm(banded_pattern(9, 1), 4, (struct spmm_options){0});
    xishu_matrix *matrix = matrix_of(&t);
    assert_fails(xishu_spmm_explain(matrix, &t.b, &t.c, text, sizeof text), XISHU_ERROR_VALUE,
                 "size is 16");
    assert_string_equal(text, "untouched");
    assert_fails(xishu_spmm_explain(matrix, &t.b, &t.c, NULL, 0), XISHU_ERROR_VALUE, "text");
    xishu_matrix_free(matrix);
    close_spmm(&t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORCING_TEST(forcing_takes_effect),
        FORCING_TEST(every_strategy_at_every_width),
        FORCING_TEST(every_strategy_over_several_of_the_widest_tiles),
        FORCING_TEST(the_models_own_choices_on_other_machines),
        FORCING_TEST(random_mixtures_of_strategy_tactics_and_options),
        FORCING_TEST(a_plan_serves_other_widths_layouts_and_algorithms),
        FORCING_TEST(no_strategy_lets_an_absent_entry_meet_infinity),
        FORCING_TEST(empty_blocks_beside_a_split_row),
        FORCING_TEST(values_may_change_under_every_strategy),
        FORCING_TEST(bits_depend_on_neither_threads_nor_stores_nor_prefetch),
        FORCING_TEST(any_allocation_of_any_strategy_may_fail),
        TEST(the_model_tells_the_kinds_of_matrix_apart),
        FORCING_TEST(an_explanation_gives_the_real_reason),
        TEST(an_explanation_needs_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
