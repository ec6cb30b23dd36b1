#include "race.h"

#include <math.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "acl/acl.h"
#include "xishu.h"

enum { ROUNDS = 7, LONG_ROUNDS = 3, MAX_SIDES = 12 };
static const double burst_seconds = 2e-3;
static const double long_call_seconds = 50e-3; /* Beside this, warming up counts for nothing. */

static const char *race_filter, *case_filter, *column_filter, *folder;

static bool run_on_openmp(void *host, int threads, xishu_work *work, void *loop)
{
    (void)host;
#pragma omp parallel num_threads(threads)
    work(loop, omp_get_thread_num());
    return true;
}

void start_suite(int argc, char **argv)
{
    for (int i = 1; i < argc; i += 2) {
        const char *value = argv[i + 1];
        if (value && strcmp(argv[i], "--race") == 0)
            race_filter = value;
        else if (value && strcmp(argv[i], "--case") == 0)
            case_filter = value;
        else if (value && strcmp(argv[i], "--column") == 0)
            column_filter = value;
        else if (value && strcmp(argv[i], "--matrices") == 0)
            folder = value;
        else
            die("usage: %s [--matrices FOLDER] [--race TEXT] [--case TEXT] [--column TEXT]",
                argv[0]);
    }
    /* The peers run on OpenMP, whose threads spin between calls, so all sides share them. */
    static const xishu_lender openmp = {.run = run_on_openmp};
    xishu_lend_threads(&openmp);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("setting\t%s, %d threads\n", xishu_get_isa(), xishu_get_num_threads());
}

const char *matrices_folder(void)
{
    return folder;
}

bool wants_race(const struct race *race)
{
    return !race_filter || strstr(race->name, race_filter);
}

bool wants_case(const char *name)
{
    return !case_filter || strstr(name, case_filter);
}

bool wants_column(const char *column)
{
    return !column_filter || strcmp(column, column_filter) == 0;
}

static double time_burst(const struct side *side, int64_t calls)
{
    const double start = seconds_now();
    for (int64_t i = 0; i < calls; i++)
        side->run(side->context);
    return (seconds_now() - start) / (double)calls;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Waits, and then gives a side with short calls a burst in which its own threads wake. */
static void take_over(const struct side *side, double pause, double estimate)
{
    const double until = seconds_now() + pause;
    while (seconds_now() < until)
        continue;
    while (estimate < burst_seconds && seconds_now() < until + burst_seconds)
        side->run(side->context);
}

void time_sides(struct side *sides, size_t count)
{
    time_sides_apart(sides, count, NULL);
}

void time_sides_apart(struct side *sides, size_t count, const double *pauses)
{
    double bursts[MAX_SIDES][ROUNDS];
    if (count > MAX_SIDES)
        die("a race has %zu sides, more than %d", count, MAX_SIDES);
    int rounds = ROUNDS;
    for (int round = 0; round < rounds; round++)
        for (size_t s = 0; s < count; s++) {
            if (pauses)
                take_over(&sides[s], pauses[s], round ? bursts[s][round - 1] : INFINITY);
            /* The first call takes the caches back from the side before, and sizes the burst. */
            const double warming = time_burst(&sides[s], 1),
                         estimate = round ? bursts[s][round - 1] : warming;
            bursts[s][round] =
                warming > long_call_seconds
                    ? warming
                    : time_burst(&sides[s], (int64_t)ceil(burst_seconds / fmax(estimate, 1e-8)));
            if (round == 1 && fmin(warming, estimate) > long_call_seconds)
                rounds = LONG_ROUNDS;
        }
    for (size_t s = 0; s < count; s++) {
        qsort(bursts[s], (size_t)rounds, sizeof(double), compare);
        sides[s].seconds = bursts[s][rounds / 2];
    }
}

const struct side *fastest(const struct side *sides, size_t count)
{
    const struct side *best = sides;
    for (size_t s = 1; s < count; s++)
        best = sides[s].seconds < best->seconds ? &sides[s] : best;
    return best;
}

void record(const struct race *race, struct outcome o)
{
    if (wants_race(race))
        printf("result\t%s\t%g\t%g\t%d\t%s\t%s\t%.4e\t%s\t%.4e\t%.4e\t%.4e\n", race->name,
               race->mean_target, race->worst_target, race->detailed, o.name, o.column, o.seconds,
               o.peer->name, o.peer->seconds, o.operations, o.floor_seconds);
}

void record_version(const char *peer, const char *version)
{
    printf("peer\t%s %s\n", peer, version);
}

void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void require(int status)
{
    if (status != 0)
        die("%s", aclGetRecentErrMsg());
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void *allocate(int64_t count, size_t size)
{
    void *block;
    require(aclrtMallocHost(&block, (size_t)count * size));
    return memset(block, 0, (size_t)count * size);
}

void release(void *block)
{
    require(aclrtFreeHost(block));
}

uint64_t random_bits(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state ^ state >> 32;
}

double random_unit(void)
{
    return (double)(random_bits() >> 11) * 0x1p-53;
}
