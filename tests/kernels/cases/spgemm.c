/* The columns of a sparse product's rows, and groups of its rows. */
#include "cpu/spgemm/kernels/column_sets.h"
#include "cpu/spgemm/kernels/row_groups.h"
#include "csr.h"

#define KERNELS ((const struct xs_column_sets_kernels *)t->table)
#define GROUP_KERNELS ((const struct xs_row_groups_kernels *)t->table)

enum {
    STRETCHES = 2,
    WORDS = STRETCHES * XS_STRETCH_WORDS,
    COLS = STRETCHES * XS_STRETCH_BITS - 9,
    DEPTH = 12
};

/* Rows of about n / 4 entries. */
static struct xs_csr random_right(const struct trial *t)
{
    return random_csr(DEPTH, COLS, (double)t->n / 4 / COLS);
}

/* Of the even rows. */
static struct xs_row_bitmaps bitmaps_of(const struct xs_csr *b)
{
    struct xs_bitmap_span *spans = buffer(DEPTH + 1, sizeof *spans);
    uint64_t *words = buffer(DEPTH / 2, WORDS * sizeof *words);
    for (int64_t k = 0; k < DEPTH; k++) {
        spans[k + 1].start = spans[k].start + (k % 2 ? 0 : STRETCHES);
        for (int64_t q = b->offsets[k]; k % 2 == 0 && q < b->offsets[k + 1]; q++)
            words[k / 2 * WORDS + b->columns[q] / 64] |= (uint64_t)1 << b->columns[q] % 64;
    }
    return (struct xs_row_bitmaps){.spans = spans, .words = words};
}

static void mark(const struct trial *t)
{
    const struct xs_csr a = random_csr(1, DEPTH, 0.6);
    const struct xs_csr b = random_right(t);
    const struct xs_row row = xs_csr_row(&a, 0);
    const struct xs_row_bitmaps bitmaps = coin() ? bitmaps_of(&b) : (struct xs_row_bitmaps){0};
    uint64_t *words = buffer(WORDS, sizeof *words);
    KERNELS->mark(words, &row, &b, &bitmaps);
    observe(words, ACL_UINT8, WORDS * sizeof *words);
}

static uint8_t *some_bytes_set(int64_t count, int64_t set)
{
    uint8_t *bytes = buffer(count, 1);
    for (int64_t i = 0; i < set; i++) {
        const int64_t at = random_between(0, count - 1);
        bytes[at] = (uint8_t)random_between(1, 255);
    }
    return bytes;
}

static void mark_bytes(const struct trial *t)
{
    uint64_t *words = buffer(WORDS, sizeof *words);
    KERNELS->mark_bytes(words, some_bytes_set((int64_t)STRETCHES * XS_STRETCH_BITS, t->n),
                        STRETCHES);
    observe(words, ACL_UINT8, WORDS * sizeof *words);
}

static struct xs_bitmap random_bitmap(const struct trial *t)
{
    struct xs_bitmap bitmap = {.lo = coin()};
    bitmap.hi = bitmap.lo + random_between(1, 20);
    bitmap.words = (uint64_t *)some_bytes_set(bitmap.hi * XS_STRETCH_BYTES, t->n);
    bitmap.summary = blank(xs_summary_bytes(bitmap.hi - bitmap.lo), ACL_UINT8);
    return bitmap;
}

static void count_bits(const struct trial *t)
{
    const struct xs_bitmap bitmap = random_bitmap(t);
    observe_count(KERNELS->count_bits(&bitmap));
    observe(bitmap.words, ACL_UINT8, bitmap.hi * XS_STRETCH_BYTES);
}

static void list_bits(const struct trial *t)
{
    const struct xs_bitmap bitmap = random_bitmap(t);
    const int64_t room = 8 * t->n + XS_LIST_SLACK;
    int32_t *list = blank(room, ACL_INT32);
    xs_column_sets(t->isa); /* It fills xs_bit_places. */
    observe(list, ACL_INT32, KERNELS->list_bits(&bitmap, list, blank(room, ACL_INT32)));
    observe(bitmap.words, ACL_UINT8, bitmap.hi * XS_STRETCH_BYTES);
}

static void stamp(const struct trial *t)
{
    const struct xs_csr a = random_csr(1, DEPTH, 0.6);
    const struct xs_csr b = random_right(t);
    const struct xs_row row = xs_csr_row(&a, 0);
    uint32_t *stamps = buffer(COLS, sizeof *stamps);
    int32_t *list = coin() ? blank(COLS + XS_LIST_SLACK, ACL_INT32) : NULL;
    const int64_t count = KERNELS->stamp(stamps, 5, &row, &b, list);
    observe_count(count);
    observe(list, ACL_INT32, list ? count : 0);
    observe(stamps, ACL_UINT32, COLS);
}

static void sort(const struct trial *t)
{
    int32_t *list = blank(t->n + XS_LIST_SLACK, ACL_INT32),
            *out = blank(t->n + XS_LIST_SLACK, ACL_INT32);
    for (int64_t i = 0; i < t->n; i++)
        list[i] = (int32_t)(random_between(0, 1 << 20) * 1024 + i);
    KERNELS->sort(list, t->n, out);
    observe(out, ACL_INT32, t->n);
}

static const struct kernel_case cases[] = {
    CASE(column_sets, mark, mark),
    CASE(column_sets, mark_bytes, mark_bytes),
    CASE(column_sets, count_bits, count_bits),
    CASE(column_sets, list_bits, list_bits),
    CASE(column_sets, stamp, stamp),
    CASE(column_sets, sort, sort),
};
const struct family column_sets_family = {FAMILY(column_sets, cases), .most = 532};

/* ---- Groups of rows ---- */

enum { INNER = 150, OUTER = 11 }; /* The first is more than one window of columns. */

static double identity_of(xishu_semiring_kind kind)
{
    return kind == XISHU_PLUS_TIMES ? 0 : kind == XISHU_MIN_PLUS ? INFINITY : -INFINITY;
}

/* A group's own cost follows its lanes, so this takes what the entries of b add to it. */
static void weigh(const struct trial *t)
{
    const struct xs_csr a = with_values(random_csr(2, INNER, 0.1), t->type, small_numbers);
    const struct xs_csr b = random_csr(INNER, t->n, 0.3);
    const struct xs_csr empty = random_csr(INNER, t->n, 0);
    const int64_t cache_bytes = coin() ? 0 : 1 << 20;
    observe_count(
        GROUP_KERNELS->weigh(&(struct xs_row_group){.a = &a, .b = &b, .count = 2}, cache_bytes) -
        GROUP_KERNELS->weigh(&(struct xs_row_group){.a = &a, .b = &empty, .count = 2},
                             cache_bytes));
}

static void scatter(const struct trial *t)
{
    const int64_t lanes = GROUP_KERNELS->lanes;
    const struct xs_csr a = with_values(random_csr(t->n, INNER, 0.1), t->type, small_numbers);
    const struct xs_csr b = with_values(random_csr(INNER, OUTER, 0.4), t->type, small_numbers);
    struct xs_row_group group = {
        .a = &a,
        .b = &b,
        .sums = blank(OUTER * lanes, t->type),
        .kind = (xishu_semiring_kind)random_between(XISHU_PLUS_TIMES, XISHU_MAX_MIN)};
    for (; group.first < t->n; group.first += lanes) {
        group.count = lesser(lanes, t->n - group.first);
        for (int64_t i = 0; i < OUTER * lanes; i++)
            put(group.sums, t->type, i, identity_of(group.kind));
        GROUP_KERNELS->scatter(&group);
        for (int64_t lane = 0; lane < group.count; lane++)
            for (int64_t j = 0; j < OUTER; j++)
                observe(offset_by(group.sums, (j * lanes + lane) * size_of(t->type)), t->type, 1);
    }
}

static void collect(const struct trial *t)
{
    const int64_t lanes = GROUP_KERNELS->lanes, lane = t->n % lanes;
    const struct xs_csr wanted = random_csr(1, t->n, 0.7);
    const struct xs_row row = xs_csr_row(&wanted, 0);
    const xishu_semiring_kind kind =
        (xishu_semiring_kind)random_between(XISHU_PLUS_TIMES, XISHU_MAX_MIN);
    const void *before = small_numbers(t->n * lanes, t->type);
    void *sums = buffer_of(before, t->n * lanes, size_of(t->type)),
         *out = blank(row.count, t->type);
    GROUP_KERNELS->collect(&(struct xs_row_group){.kind = kind, .sums = sums}, lane, row.columns,
                           row.count, out);
    for (int64_t i = 0; i < t->n * lanes; i++) {
        const int64_t place = i % lanes == lane ? xs_find_column(row, (int32_t)(i / lanes)) : -1;
        expect(get(sums, t->type, i), place < 0 ? get(before, t->type, i) : identity_of(kind));
        if (place >= 0)
            expect(get(out, t->type, place), get(before, t->type, i));
    }
}

static const struct kernel_case group_cases[] = {
    CASE(row_groups, weigh, weigh),
    CASE(row_groups, scatter, scatter),
    CASE(row_groups, collect, collect),
};
const struct family row_groups_family = {FAMILY(row_groups, group_cases), .least = 1, .most = 33,
                                         .constant_bytes =
                                             offsetof(struct xs_row_groups_kernels, weigh)};
