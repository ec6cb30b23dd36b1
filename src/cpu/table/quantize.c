/* Dense rows to int8: 256 evenly spaced codes from each row's least value to its greatest. */
#include <math.h>

#include "cpu/table/table.h"
#include "runtime/threads/cancel.h"

/* Low enough that decoding cannot overflow. */
static const double largest_value = 1e38;

struct quantization {
    const struct xs_table_call *call;
    struct xs_table_trailer *trailers; /* With a NaN scale for a row that is refused. */
    double *widened;                   /* A row for each worker. */
    int64_t pitch;
    xishu_dense out;
};

static const double *read_row(const struct quantization *x, int64_t slot, int worker)
{
    const struct xs_table_view *t = &x->call->t;
    double *values = x->widened + worker * x->pitch;
    x->call->sum->widen(t->dense + slot * t->row_pitch, 1, t->width, values);
    return values;
}

static struct xs_table_trailer trailer_for(const double *values, int64_t width)
{
    double lo = width ? values[0] : 0, hi = lo;
    bool fits = true;
    for (int64_t j = 0; j < width; j++) {
        lo = values[j] < lo ? values[j] : lo;
        hi = values[j] > hi ? values[j] : hi;
        fits &= fabs(values[j]) <= largest_value;
    }
    if (!fits)
        return (struct xs_table_trailer){NAN, 0};
    /* Rounded up, so that the codes span the row. */
    const float nearest = (float)((hi - lo) / 255);
    const float scale = nearest < (hi - lo) / 255 ? nextafterf(nearest, INFINITY) : nearest;
    return (struct xs_table_trailer){scale, (float)(lo + 128 * (double)scale)};
}

static void measure_rows(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct quantization *x = context;
    for (int64_t slot = lo; slot < hi; slot++)
        x->trailers[slot] = trailer_for(read_row(x, slot, worker), x->call->t.width);
}

static void encode_rows(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct quantization *x = context;
    const int64_t width = x->call->t.width;
    for (int64_t slot = lo; slot < hi; slot++) {
        const struct xs_table_trailer trailer = x->trailers[slot];
        const double *values = read_row(x, slot, worker);
        const double steps = trailer.scale > 0 ? 1 / (double)trailer.scale : 0;
        int8_t *codes = xs_row_of(&x->out, slot);
        for (int64_t j = 0; j < width; j++) {
            const double level = (values[j] - trailer.offset) * steps + 128.5;
            codes[j] = (int8_t)((int)(level < 0 ? 0 : level > 255 ? 255 : level) - 128);
        }
        memcpy(codes + width, &trailer, sizeof trailer);
    }
}

xishu_status xs_table_quantize(struct xs_table_call *call, const struct xs_table_job *job)
{
    const int64_t count = call->t.dense_rows;
    const double cycles = 20 + 3 * (double)call->t.width;
    struct quantization x = {.call = call, .pitch = xs_round_up(call->t.width, XS_CACHE_LINE)};
    XS_TABLE_TAKE(call, x.trailers, count);
    XS_TABLE_TAKE(call, x.widened, call->threads * x.pitch);
    XS_TRY(xs_table_stage(call, XS_WRITTEN, job->out, &x.out));
    XS_TRY(xs_cancellable_ranges(call->threads, count, cycles, measure_rows, &x));
    for (int64_t slot = 0; slot < count; slot++)
        if (isnan(x.trailers[slot].scale))
            return XS_FAIL(XISHU_ERROR_VALUE,
                           "the row in slot %" PRId64 " has a NaN, or a value beyond %g", slot,
                           largest_value);
    return xs_cancellable_ranges(call->threads, count, cycles, encode_rows, &x);
}
