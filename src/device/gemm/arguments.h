/* What the host and the dense kernels agree on. */
#ifndef XS_DEVICE_GEMM_ARGUMENTS_H
#define XS_DEVICE_GEMM_ARGUMENTS_H

/* A work-group is 16 x 16 items. VARIANT 0 gives each 4 x 4 sums, and VARIANT 1 gives 8 x 8. The
 * depth is that at which each item fetches four values of A and four of B in an iteration. */
enum { XS_GEMM_ITEMS = 256 };
#define XS_GEMM_TILE(variant) (64 << (variant))
#define XS_GEMM_DEPTH(variant) (16 >> (variant))

enum { XS_KEEP_BITS, XS_ROUND_TO_FP16, XS_ROUND_TO_HF32 };

/* A's lines are its rows, and B's its columns. An output's and an addend's are their rows. */
struct xs_gemm_operand {
    int64_t type, member_stride, line_stride;
    int64_t stride;      /* Along a line. */
    int64_t along_lines; /* Which way a fetch of four goes. */
    int64_t is_aligned;  /* Such a fetch can be one load. */
    int64_t rounding;
    int64_t plain_steps; /* The iterations in which it is one load of fp32, with no rounding. */
};

struct xs_gemm_arguments {
    int64_t m, n, k;
    int64_t grid_rows, grid_cols, steps; /* Of one member. */
    int64_t slots_per_share;             /* With none, each share is a tile. */
    int64_t is_gathered; /* A's rows are those of a table, and only the dense ones are done. */
    struct xs_gemm_operand a, b, addend, out;
    int64_t activation;
    float alpha, beta;
};

/* A row of a table: `count` values from `start` among the scattered ones, or a dense row. */
enum { XS_IS_DENSE = -1 };
struct xs_found_row {
    int64_t start, count;
};

#endif
