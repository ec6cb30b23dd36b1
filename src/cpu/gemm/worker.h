/* A worker's buffers, and how operands pass through them. */
#ifndef XS_CPU_GEMM_WORKER_H
#define XS_CPU_GEMM_WORKER_H

#include "cpu/gemm/plan.h"

enum { XS_GEMM_MAX_FETCHES = 2048 };

/* Where a worker's buffers lie in its scratch. */
struct xs_gemm_buffers {
    int64_t a, b, sums, fetch;
    int64_t bytes;
    int64_t sums_pitch; /* Also that of partial sums. */
};

/* For tiles of up to rows x cols. */
struct xs_gemm_buffers xs_gemm_lay_out(const struct xs_gemm_plan *plan, int64_t rows, int64_t cols);

struct xs_gemm_worker {
    const struct xs_gemm_plan *plan;
    const struct xs_gemm_buffers *buffers;
    char *scratch;
};

/* A tile over part of k. */
struct xs_gemm_segment {
    struct xs_region tile;
    int64_t k_lo, k_hi;
    int64_t kc;
    char *partial; /* NULL if this is all of k, and so finishes the tile. */
};

/* The kernel's steps for `depth` values of k. */
int64_t xs_gemm_words_along(const struct xs_gemm_plan *plan, int64_t depth);

/* These make a region of an operand readable by the kernel, in place or by packing it. */
struct xs_lines xs_gemm_get_a(const struct xs_gemm_worker *worker, struct xs_region w);
void xs_gemm_get_b(const struct xs_gemm_worker *worker, struct xs_region w, int64_t rows_of_a,
                   struct xs_gemm_slab *slab);

bool xs_gemm_leaves_b_in_place(const struct xs_gemm_plan *plan, int64_t rows, int64_t depth);
void xs_gemm_point_at_b(const struct xs_gemm_plan *plan, struct xs_region w,
                        struct xs_gemm_slab *slab);

/* Makes a region of c from its bare sums, which are NULL if k is 0. */
void xs_gemm_finish(const struct xs_gemm_worker *worker, struct xs_region region, const char *sums);

/* Completes a region that the kernel added up in c. */
void xs_gemm_activate_in_place(const struct xs_gemm_plan *plan, struct xs_region w);

#endif
