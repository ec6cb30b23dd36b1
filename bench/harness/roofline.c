#include "roofline.h"

#include <omp.h>

#include "race.h"
#include "xishu.h"

#ifdef __AVX512F__
enum { VECTOR_BYTES = 64 };
#else
enum { VECTOR_BYTES = 32 };
#endif
enum { READERS = 4 };

/* Results go here, so that the work cannot be dropped. */
static _Thread_local volatile float sink;

enum { AHEAD = 16, MOST_READS = 1 << 21, LINE_FLOATS = 16 };

struct reads {
    const float *b;
    const int32_t *rows;
    int64_t width, count;
    bool prefetch;
};

/* `lanes` and `pieces` are constants. The last piece may overlap the one before. */
#define DEFINE_ADDING(name, lanes, pieces)                                                         \
    static void name(void *context)                                                                \
    {                                                                                              \
        typedef float piece __attribute__((vector_size(4 * (lanes)), aligned(4)));                 \
        const struct reads r = *(const struct reads *)context;                                     \
        _Pragma("omp parallel num_threads(xishu_get_num_threads()) firstprivate(r)")               \
        {                                                                                          \
            piece total[2 * READERS] = {0};                                                        \
            _Pragma("omp for schedule(static) nowait") for (int64_t p = 0; p < r.count;            \
                                                            p += READERS)                          \
            {                                                                                      \
                _Pragma("GCC unroll 4") for (int q = 0; q < READERS; q++)                          \
                {                                                                                  \
                    const float *row = r.b + r.rows[p + q] * r.width;                              \
                    for (int j = 0; r.prefetch && j < (lanes) * (pieces); j += LINE_FLOATS)        \
                        __builtin_prefetch(r.b + r.rows[p + q + AHEAD] * r.width + j);             \
                    _Pragma("GCC unroll 32") for (int v = 0; v < (pieces); v++)                    \
                        total[(q * (pieces) + v) % (2 * READERS)] +=                               \
                        *(const piece *)(row +                                                     \
                                         (v + 1 < (pieces) ? v * (lanes) : r.width - (lanes)));    \
                }                                                                                  \
            }                                                                                      \
            _Pragma("GCC unroll 8") for (int v = 0; v < 2 * READERS;                               \
                                         v++) for (int lane = 0; lane < (lanes); lane++) sink =    \
                total[v][lane];                                                                    \
        }                                                                                          \
    }

enum { LANES = VECTOR_BYTES / sizeof(float) };
DEFINE_ADDING(add_8, 8, 1)
DEFINE_ADDING(add_32, LANES, 32 / LANES)
DEFINE_ADDING(add_100, LANES, 100 / LANES + 1)
DEFINE_ADDING(add_128, LANES, 128 / LANES)
DEFINE_ADDING(add_256, LANES, 256 / LANES)

double bare_loop_seconds(const float *b, int64_t rows, int64_t width, int64_t count)
{
    void (*const add)(void *) = width == 8     ? add_8
                                : width == 32  ? add_32
                                : width == 100 ? add_100
                                : width == 128 ? add_128
                                : width == 256 ? add_256
                                               : NULL;
    if (!add)
        die("there is no bare loop of width %d", (int)width);
    const int64_t timed = (count < MOST_READS ? count : MOST_READS) / READERS * READERS + READERS;
    int32_t *picks = allocate(timed + AHEAD, sizeof *picks);
    for (int64_t p = 0; p < timed; p++)
        picks[p] = (int32_t)(random_unit() * (double)rows);

    struct reads plain = {b, picks, width, timed, false}, ahead = {b, picks, width, timed, true};
    struct side sides[] = {{.run = add, .context = &plain}, {.run = add, .context = &ahead}};
    time_sides(sides, COUNT_OF(sides));
    release(picks);
    return fastest(sides, COUNT_OF(sides))->seconds * (double)count / (double)timed;
}
