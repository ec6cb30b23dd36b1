#include "cpu/spgemm/sieve.h"

#include <math.h>

#include "formats/number.h"
#include "formats/values.h"
#include "runtime/memory.h"

struct xs_row_place {
    int64_t start;
    int worker;
};

struct xs_kept_list {
    alignas(XS_CACHE_LINE) void *columns;
    void *results;
    int64_t count, capacity;
};

/* As NumPy compares an array with a Python number. One beyond the type's range stays as it is. */
static long double in_type_of_results(double threshold, aclDataType type)
{
    union xs_scalar rounded;
    if (xs_types[type].kind == XS_INTEGER ||
        xs_store_number((struct xs_number){threshold, 0}, &rounded, type) != XISHU_OK)
        return threshold;
    return xs_load_number(&rounded, type).real;
}

xishu_status xs_open_sieve(const struct xs_spgemm_run *product, int64_t *counts,
                           struct xs_sieve *sieve)
{
    const struct xs_spgemm_job *job = product->job;
    memset(counts, 0, (size_t)product->rows.count * sizeof *counts);
    *sieve = (struct xs_sieve){in_type_of_results(job->threshold, job->algebra.result), counts,
                               xs_alloc(product->rows.count, sizeof *sieve->places),
                               xs_alloc_zeroed(product->threads, sizeof *sieve->lists),
                               .workers = product->threads};
    return sieve->places && sieve->lists ? XISHU_OK : XISHU_ERROR_MEMORY;
}

void xs_close_sieve(struct xs_sieve *sieve)
{
    for (int w = 0; sieve->lists && w < sieve->workers; w++) {
        xs_free(sieve->lists[w].columns);
        xs_free(sieve->lists[w].results);
    }
    xs_free(sieve->lists);
    xs_free(sieve->places);
}

/* A NaN passes either way. */
#define PASSES(x, threshold, smallest) (!((smallest) ? (x) >= (threshold) : (x) <= (threshold)))

/* Of the sum as it will be stored. */
static long double size_of_result(const struct xs_algebra *algebra, const void *sum)
{
    union xs_scalar result;
    xs_narrow(algebra, sum, 1, &result);
    const struct xs_number x = xs_load_number(&result, algebra->result);
    return xs_types[algebra->result].kind == XS_COMPLEX ? hypotl(x.real, x.imaginary) : x.real;
}

/* `type` is a constant: the results' if that is fp32 or fp64, and else undefined. */
INLINE struct xs_row keep_passing(struct xs_accumulator *acc, struct xs_row row,
                                  long double threshold, bool smallest, aclDataType type)
{
    const int64_t size = type == ACL_FLOAT ? 4 : type == ACL_DOUBLE ? 8 : acc->algebra->sum_size;
    const double limit = (double)threshold;
    int64_t kept = 0;
    for (int64_t i = 0; i < row.count; i++) {
        const void *sum = xs_at(row.values, i * size);
        const bool passes = type == ACL_FLOAT ? PASSES(*(const float *)sum, limit, smallest)
                            : type == ACL_DOUBLE
                                ? PASSES(*(const double *)sum, limit, smallest)
                                : PASSES(size_of_result(acc->algebra, sum), threshold, smallest);
        if (!passes)
            continue;
        acc->spare_columns[kept] = row.columns[i];
        if (kept != i || row.values != acc->values)
            xs_copy_value(acc->values, kept, row.values, i, size);
        kept++;
    }
    return (struct xs_row){kept, acc->spare_columns, acc->values};
}

static bool make_room(struct xs_kept_list *list, int64_t more, size_t size)
{
    if (list->count + more <= list->capacity)
        return true;
    const int64_t capacity = xs_max(list->count + more, 1024) * 3 / 2;
    if (!xs_grow(&list->columns, list->count, capacity, sizeof(int32_t)) ||
        !xs_grow(&list->results, list->count, capacity, size))
        return false;
    list->capacity = capacity;
    return true;
}

void xs_sift_row(const struct xs_spgemm_run *product, struct xs_accumulator *acc,
                 struct xs_sieve *sieve, int64_t i, struct xs_row entries)
{
    const struct xs_spgemm_job *job = product->job;
    const aclDataType type = job->algebra.result;
    const bool smallest = job->flags & XISHU_KEEP_SMALLEST;
    struct xs_row kept =
        type == ACL_FLOAT ? keep_passing(acc, entries, sieve->threshold, smallest, ACL_FLOAT)
        : type == ACL_DOUBLE
            ? keep_passing(acc, entries, sieve->threshold, smallest, ACL_DOUBLE)
            : keep_passing(acc, entries, sieve->threshold, smallest, ACL_DT_UNDEFINED);
    if (xs_kept(product, kept.count) < kept.count)
        kept = xs_keep_top(acc, kept, job->top_k, smallest);
    if (kept.count == 0 || sieve->out_of_memory)
        return;

    struct xs_kept_list *list = &sieve->lists[acc->worker];
    if (!make_room(list, kept.count, (size_t)xs_size_of(type))) {
        sieve->out_of_memory = true;
        return;
    }
    memcpy((int32_t *)list->columns + list->count, kept.columns,
           (size_t)kept.count * sizeof(int32_t));
    xs_narrow(&job->algebra, kept.values, kept.count,
              xs_at(list->results, list->count * xs_size_of(type)));
    sieve->places[i] = (struct xs_row_place){list->count, acc->worker};
    sieve->counts[i] = kept.count;
    list->count += kept.count;
}

void xs_empty_sieve(const struct xs_spgemm_run *product, const struct xs_sieve *sieve,
                    const int64_t *offsets, const struct xs_sparse *c)
{
    const int64_t size = xs_size_of(c->type);
    for (int64_t i = 0; i < product->rows.count; i++) {
        const int64_t count = offsets[i + 1] - offsets[i];
        if (count == 0)
            continue;
        const struct xs_row_place place = sieve->places[i];
        const struct xs_kept_list *list = &sieve->lists[place.worker];
        xs_write_labels(product->cols, (const int32_t *)list->columns + place.start, count,
                        xs_indices_from(c->inner, offsets[i]));
        memcpy(xs_at(c->values, offsets[i] * size), xs_at(list->results, place.start * size),
               (size_t)(count * size));
    }
}
