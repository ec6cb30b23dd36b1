/* Says in words what the planner saw and chose. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "cpu/spmm/execute.h"
#include "cpu/spmm/model.h"

struct page {
    char *text;
    size_t size, used;
};

__attribute__((format(printf, 2, 3))) static void say(struct page *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (page->used < page->size)
        page->used +=
            (size_t)vsnprintf(page->text + page->used, page->size - page->used, format, args);
    va_end(args);
}

static int percent(double part)
{
    return (int)lround(100 * part);
}

static void say_traits(struct page *page, const struct xs_spmm_product *product,
                       const struct xs_traits *traits)
{
    say(page, "row lengths      %" PRId64 " on average, %" PRId64 " at most\n",
        (traits->entries + product->a.rows / 2) / product->a.rows, traits->longest_row);
    say(page,
        "shared columns   %d%% of the entries repeat a column within their window of %d rows\n",
        percent(traits->shared), XS_WINDOW_HEIGHT);
    say(page,
        "reads of B       %d%% would miss L1 (%" PRId64 " KB), and %d%% L2 (%" PRId64 " KB)\n",
        percent(traits->l1_misses), xs_cpu()->l1_bytes >> 10, percent(traits->l2_misses),
        xs_cpu()->l2_bytes >> 10);
}

static const char *why_no_stripes(const struct xs_spmm_product *product,
                                  const struct xs_traits *traits)
{
    if (!traits->sorted)
        return "the rows are not sorted";
    return xs_plan_most_stripes(&product->a) > 1 ? "B fits in L1" : "the plan has no room for them";
}

static void say_estimates(struct page *page, const struct xs_spmm_product *product,
                          const struct xs_spmm_summary *summary)
{
    const double entries = (double)summary->traits.entries;
    say(page, "model            cycles for 10 entries: %.0f in rows, %.0f in windows",
        10 * summary->cycles.rows / entries, 10 * summary->cycles.windows / entries);
    if (isfinite(summary->cycles.stripes))
        say(page, ", %.0f in stripes\n", 10 * summary->cycles.stripes / entries);
    else
        say(page, "; no stripes, as %s\n", why_no_stripes(product, &summary->traits));
}

static void say_strategy(struct page *page, const struct xs_spmm_plan *plan)
{
    const struct xs_spmm_summary *summary = &plan->summary;
    const double entries = (double)summary->traits.entries;
    const int windowed = percent((double)summary->windowed_entries / entries),
              sliced = percent((double)summary->sliced_entries / entries);

    if (summary->stripes > 1)
        say(page,
            "strategy         %" PRId64 " stripes of %" PRId64 " columns, so that B stays in L1\n",
            summary->stripes, summary->strategy.stripe_columns);
    else
        say(page,
            "strategy         %d%% of the entries in windows, %d%% in slices, %d%% in plain rows\n",
            windowed, sliced, (int)xs_max(0, 100 - windowed - sliced));
    if (summary->traits.reordered_l2_misses >= 0)
        say(page, "order            %s: with related rows together, %d%% would miss L2\n",
            summary->strategy.reorder ? "changed" : "kept",
            percent(summary->traits.reordered_l2_misses));
    say(page, "chunks           %" PRId64 ", with %" PRId64 " rows split; values %s\n",
        summary->counts.chunks, summary->counts.split_rows,
        !plan->packed        ? "read afresh"
        : summary->one_value ? "kept once a row"
                             : "repacked");
}

static void say_tactics(struct page *page, struct xs_tactics tactics, bool striped)
{
    const char *b = striped ? "taken a stripe at a time" : "read in place";
    say(page, "passes           %" PRId64 " columns at a time; B %s; C %s\n", tactics.pass_width,
        tactics.pack_b ? "packed" : b, tactics.stream_c ? "streamed past the caches" : "cached");
    if (tactics.prefetch)
        say(page, "prefetch         %d entries ahead\n", tactics.prefetch);
}

size_t xs_spmm_explain(const struct xs_spmm_product *product, const struct xs_spmm_plan *plan,
                       char *text, size_t size)
{
    struct page page = {text, size, 0};
    if (xs_dense_is_empty(&product->c) || product->a.nnz == 0) {
        say(&page, "strategy         none: there is nothing to multiply\n");
    } else if (!plan || plan->summary.traits.entries == 0) {
        say(&page, "strategy         no plan: the matrix is read as it is stored\n");
    } else {
        say_traits(&page, product, &plan->summary.traits);
        say_estimates(&page, product, &plan->summary);
        say_strategy(&page, plan);
        say_tactics(&page, xs_spmm_tactics(product, plan), plan->summary.stripes > 1);
    }
    return page.used;
}
