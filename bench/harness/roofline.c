#include "roofline.h"

#include <omp.h>

#include "race.h"
#include "xishu.h"

#ifdef __AVX512F__
enum { LANES = 16 };
#else
enum { LANES = 8 };
#endif
enum { READERS = 4, TOTALS = 8, AHEAD = 16, LINE_FLOATS = 16, FEWEST_READS = 1 << 17 };

typedef float narrow __attribute__((vector_size(8 * sizeof(float)), aligned(4)));
typedef float wide __attribute__((vector_size(LANES * sizeof(float)), aligned(4)));

/* Results go here, so that the work cannot be dropped. */
static _Thread_local volatile float sink;

struct reads {
    const float *b;
    const int32_t *rows;
    int64_t width, count;
    bool prefetch;
};

/* `width` is a constant. A row's last vector may overlap the one before. */
static inline __attribute__((always_inline)) void add_rows(struct reads r, int width)
{
    const int vectors = width == 8 ? 0 : (width + LANES - 1) / LANES;
    narrow narrow_total[READERS] = {0};
    wide total[TOTALS] = {0};
    for (int64_t p = 0; p + READERS <= r.count; p += READERS) {
#pragma GCC unroll 4
        for (int q = 0; q < READERS; q++) {
            const float *row = r.b + (int64_t)r.rows[p + q] * width;
            for (int j = 0; r.prefetch && j < width; j += LINE_FLOATS)
                __builtin_prefetch(r.b + (int64_t)r.rows[p + q + AHEAD] * width + j);
            if (vectors == 0)
                narrow_total[q] += *(const narrow *)row;
#pragma GCC unroll 32
            for (int v = 0; v < vectors; v++)
                total[(q * vectors + v) % TOTALS] +=
                    *(const wide *)(row + (v + 1 < vectors ? v * LANES : width - LANES));
        }
    }
#pragma GCC unroll 8
    for (int v = 0; v < TOTALS; v++)
        for (int lane = 0; lane < LANES; lane++)
            sink = total[v][lane] + narrow_total[v % READERS][lane % 8];
}

static void add_on_threads(void *context)
{
#pragma omp parallel num_threads(xishu_get_num_threads())
    {
        struct reads r = *(const struct reads *)context;
        r.count /= omp_get_num_threads();
        r.rows += r.count * omp_get_thread_num();
        if (r.width == 8)
            add_rows(r, 8);
        else if (r.width == 32)
            add_rows(r, 32);
        else if (r.width == 100)
            add_rows(r, 100);
        else if (r.width == 128)
            add_rows(r, 128);
        else if (r.width == 256)
            add_rows(r, 256);
        else
            die("there is no bare loop of width %d", (int)r.width);
    }
}

double bare_loop_seconds(const float *b, int64_t rows, int64_t width, int64_t count)
{
    /* Enough to touch most of B, so that no cache holds more of it than it would. */
    const int64_t enough = 2 * rows + FEWEST_READS, timed = count < enough ? count : enough;
    int32_t *picks = allocate(timed + AHEAD, sizeof *picks);
    for (int64_t p = 0; p < timed; p++)
        picks[p] = (int32_t)(random_unit() * (double)rows);

    struct reads plain = {b, picks, width, timed, false}, ahead = {b, picks, width, timed, true};
    struct side sides[] = {{.run = add_on_threads, .context = &plain},
                           {.run = add_on_threads, .context = &ahead}};
    time_sides(sides, COUNT_OF(sides));
    release(picks);
    return fastest(sides, COUNT_OF(sides))->seconds * (double)count / (double)timed;
}
