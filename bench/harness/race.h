/* Timing, and the lines that bench/report.py reads.
 *
 * A suite takes filters for tuning: --race TEXT and --case TEXT keep the names that contain TEXT,
 * and --column TEXT the columns equal to it. --matrices FOLDER names the real matrices. */
#ifndef BENCH_RACE_H
#define BENCH_RACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct side {
    const char *name;
    void (*run)(void *context);
    void *context;
    double seconds; /* Filled in by time_sides. */
};

/* A race's result is the geometric mean, over its cases, of the peer's time over ours. */
struct race {
    const char *name;
    double mean_target, worst_target; /* 0 if there is none. */
    bool detailed;                    /* Whether the report tabulates every case. */
};

struct outcome {
    const char *name, *column; /* Such as a matrix and a width. */
    double seconds;
    const struct side *peer;
    double operations;    /* For GFLOP/s; 0 if that means nothing here. */
    double floor_seconds; /* The roofline; 0 if there is none. */
};

void start_suite(int argc, char **argv);
const char *matrices_folder(void);
bool wants_race(const struct race *race);
bool wants_case(const char *name);
bool wants_column(const char *column);

/* Sides take turns in short bursts, and each one's time is its median burst. There are fewer
 * turns if a call is long. */
void time_sides(struct side *sides, size_t count);

/* Likewise, but side s first waits pauses[s] seconds, for another pool's threads to stop spinning.
 */
void time_sides_apart(struct side *sides, size_t count, const double *pauses);
const struct side *fastest(const struct side *sides, size_t count);

void record(const struct race *race, struct outcome outcome);
void record_version(const char *peer, const char *version);

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* For any of Xishu's statuses. */
void require(int status);

double seconds_now(void);

/* Zeroed, from aclrtMallocHost: every side gets the same alignment and huge pages. */
void *allocate(int64_t count, size_t size);
void release(void *block);

uint64_t random_bits(void);
double random_unit(void); /* In [0, 1). */

#endif
