#include "roofline.h"

#include <math.h>
#include <omp.h>

#include "race.h"
#include "xishu.h"

#ifdef __AVX512F__
enum { VECTOR_BYTES = 64 };
#else
enum { VECTOR_BYTES = 32 };
#endif
enum { CHAINS = 12, STEPS = 100000, READERS = 4 };

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

struct array {
    const vector *data;
    int64_t count;
};

/* Results go here, so that the work cannot be dropped. */
static _Thread_local volatile float sink;

static void multiply_and_add(void *unused)
{
    (void)unused;
#pragma omp parallel num_threads(xishu_get_num_threads())
    {
        vector chain[CHAINS];
        for (int c = 0; c < CHAINS; c++)
            chain[c] = (float)c + sink + (vector){0};
        for (int step = 0; step < STEPS; step++)
            for (int c = 0; c < CHAINS; c++)
                chain[c] = chain[c] * 0.5F + 1;
        for (int c = 0; c < CHAINS; c++)
            sink = chain[c][0];
    }
}

static void read_array(void *context)
{
    const struct array *array = context;
#pragma omp parallel num_threads(xishu_get_num_threads())
    {
        vector total[READERS] = {0};
#pragma omp for schedule(static) nowait
        for (int64_t i = 0; i < array->count; i += READERS)
            for (int r = 0; r < READERS; r++)
                total[r] += array->data[i + r];
        for (int r = 0; r < READERS; r++)
            for (size_t lane = 0; lane < VECTOR_BYTES / sizeof(float); lane++)
                sink = total[r][lane];
    }
}

double roofline_seconds(double operations, int64_t bytes)
{
    static double peak;
    if (peak == 0) {
        struct side arithmetic = {.run = multiply_and_add};
        time_sides(&arithmetic, 1);
        peak = 2.0 * VECTOR_BYTES / sizeof(float) * CHAINS * STEPS * xishu_get_num_threads() /
               arithmetic.seconds;
    }
    const int64_t count = (bytes / VECTOR_BYTES / READERS + 1) * READERS;
    struct array array = {allocate(count, VECTOR_BYTES), count};
    struct side reading = {.run = read_array, .context = &array};
    time_sides(&reading, 1);
    release((void *)array.data);
    return fmax(operations / peak, reading.seconds);
}
