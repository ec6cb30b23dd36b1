/* The sides of the races on a device. Each keeps its own copy of the operands there. */
#ifndef BENCH_DEVICE_ENTRANTS_H
#define BENCH_DEVICE_ENTRANTS_H

#ifdef __cplusplus
extern "C" {
#endif

#include "../harness/matrices.h"
#include "../harness/race.h"

/* The result is m x n, and everything is fp32 and row-major, on the host.
 *
 * SpMM and GEMM multiply `left`, which is m x k, by `right`. For SpMM it holds the values of
 * `pattern`. Gather takes m `indices` from the k values of `right`. */
struct problem {
    int64_t m, n, k;
    const float *left, *right;
    const struct pattern *pattern;
    const int32_t *indices;
};

/* The side's `run` waits for the device. `finish` fetches the result, and frees the context. */
struct entrant {
    struct side side;
    void (*finish)(void *context, float *result);
};

struct entrant enter_xishu_spmm(const struct problem *p);
struct entrant enter_xishu_gemm(const struct problem *p);
struct entrant enter_xishu_gather(const struct problem *p);

/* A block from aclrtMalloc with a copy of `from`, unless that is NULL. */
void *on_device(const void *from, int64_t count, size_t size);

/* From -2 to 2, so that every order of adding gives the same sum. From `allocate`. */
float *small_integers(int64_t count);

/* Each of these opens the device that Xishu has chosen, and records its peers' versions. */
void start_opencl_peers(void);
bool start_nvidia_peers(void); /* False unless CUDA is installed and drives that device. */

struct entrant enter_viennacl_spmm(const struct problem *p);
struct entrant enter_viennacl_gemm(const struct problem *p);
struct entrant enter_clblast_gemm(const struct problem *p);

enum { CUSPARSE_ALGORITHMS = 3 };
struct entrant enter_cusparse_spmm(const struct problem *p, int algorithm);
struct entrant enter_cusparse_gather(const struct problem *p);
struct entrant enter_cublas_gemm(const struct problem *p);

#ifdef __cplusplus
}
#endif

#endif
