#include "formats/convert/canonical.h"

#include <stdatomic.h>

#include "runtime/parallel.h"
#include "runtime/settings.h"

enum { CHUNK = 8192 };

struct survey {
    const struct xs_sparse *a;
    atomic_bool falls, repeats;
};

/* Compares each of the entries [lo, hi) with the one before it. */
static struct xs_steps steps_in_lines(const struct xs_sparse *a, int64_t lo, int64_t hi)
{
    /* All neighbours at once, and then back out those that lie in different lines. */
    const struct xs_indices none = {0};
    struct xs_steps steps =
        xs_indices_tables[xs_isa()]->count_steps(none, xs_indices_from(a->inner, lo - 1), hi - lo);
    for (int64_t line = xs_line_of(a->outer, xs_sparse_lines(a), lo - 1) + 1, last = 0;; line++) {
        const int64_t p = xs_index(a->outer, line);
        if (p >= hi)
            return steps;
        const int64_t step = p == last ? 1 : xs_index(a->inner, p) - xs_index(a->inner, p - 1);
        steps.falls -= step < 0;
        steps.repeats -= step == 0;
        last = p;
    }
}

static void survey_chunk(void *context, int64_t chunk, int worker)
{
    struct survey *s = context;
    const struct xs_sparse *a = s->a;
    const int64_t lo = 1 + chunk * CHUNK, hi = xs_min(lo + CHUNK, a->nnz);
    (void)worker;
    if (s->falls)
        return;
    const struct xs_steps steps =
        a->format != XISHU_FORMAT_COO
            ? steps_in_lines(a, lo, hi)
            : xs_indices_tables[xs_isa()]->count_steps(xs_indices_from(a->outer, lo - 1),
                                                       xs_indices_from(a->inner, lo - 1), hi - lo);
    if (steps.falls)
        s->falls = true;
    if (steps.repeats && !s->repeats)
        s->repeats = true;
}

enum xs_order xs_order_of(const struct xs_sparse *a, int threads)
{
    struct survey s = {.a = a};
    xs_parallel_for(xs_threads_for(threads, (double)a->nnz / 2), xs_ceil_div(a->nnz - 1, CHUNK),
                    survey_chunk, &s);
    return s.falls ? XS_UNSORTED : s.repeats ? XS_SORTED : XS_CANONICAL;
}
