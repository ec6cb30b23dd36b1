#include "xishu/gemm.h"

#include <stdatomic.h>

#include "api/status.h"
#include "core/rules.h"
#include "core/submit.h"
#include "cpu/gemm/gemm.h"
#include "runtime/settings.h"

static atomic_int chosen_schedule;

static xishu_status multiply(const char *const *names, const xishu_dense *addend,
                             const xishu_dense *a, const xishu_dense *b, const double beta[2],
                             const double alpha[2], const xishu_dense *out, unsigned flags)
{
    struct xs_job job;
    XS_TRY(xs_check_not_null(a, names[1]));
    XS_TRY(xs_check_not_null(b, names[2]));
    XS_TRY(xs_check_not_null(out, names[3]));
    xs_begin_job(&job, XS_ADDMM, names);
    job.addmm = (struct xs_addmm_job){xishu_single(addend ? *addend : *out),
                                      xishu_single(*a),
                                      xishu_single(*b),
                                      xishu_single(*out),
                                      addend != NULL,
                                      {alpha[0], alpha[1]},
                                      {beta[0], beta[1]},
                                      flags,
                                      chosen_schedule,
                                      xs_threads()};
    /* A caller cannot vouch for what a device lacks. */
    if (flags & XISHU_GEMM_UNCHECKED && !xs_backend_of(&job)->accelerator)
        return xs_run_unchecked(&job);
    XS_TRY(xs_check_environment());
    return xs_run(&job);
}

xishu_status xishu_addmm(const xishu_dense *addend, const xishu_dense *a, const xishu_dense *b,
                         const double *beta, const double *alpha, const xishu_dense *out,
                         unsigned flags)
{
    static const char *const names[] = {"addend", "a", "b", "out"};
    static const double one[2] = {1, 0};
    return XISHU_RESULT(
        multiply(names, addend, a, b, beta ? beta : one, alpha ? alpha : one, out, flags));
}

xishu_status xishu_gemm(double alpha, const xishu_dense *a, const xishu_dense *b, double beta,
                        const xishu_dense *c)
{
    static const char *const names[] = {"c", "a", "b", "c"};
    return XISHU_RESULT(multiply(names, c, a, b, (double[]){beta, 0}, (double[]){alpha, 0}, c, 0));
}

static xishu_status check_schedule(xishu_schedule schedule)
{
    if ((unsigned)schedule <= XISHU_SCHEDULE_STREAM_K)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "schedule is %d, which is not a xishu_schedule",
                   (int)schedule);
}

xishu_status xishu_set_gemm_schedule(xishu_schedule schedule)
{
    const xishu_status status = check_schedule(schedule);
    if (status == XISHU_OK)
        chosen_schedule = schedule;
    return XISHU_RESULT(status);
}

xishu_schedule xishu_get_gemm_schedule(void)
{
    return chosen_schedule;
}

static xishu_status check_shared(aclDataType type, int64_t m, int64_t n, int64_t k, int threads,
                                 xishu_schedule schedule)
{
    XS_TRY(xs_check_floating(type, "type"));
    XS_TRY(xs_check_count(m, "m"));
    XS_TRY(xs_check_count(n, "n"));
    XS_TRY(xs_check_count(k, "k"));
    XS_TRY(xs_check_product_size(m, n, xs_max(k, 1)));
    if (m == 0 || n == 0)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the product is %" PRId64 " x %" PRId64 ", which has no work to share", m,
                       n);
    if (threads < 1 || threads > XS_MAX_THREADS)
        return XS_FAIL(XISHU_ERROR_VALUE, "threads is %d; it must be from 1 to %d", threads,
                       XS_MAX_THREADS);
    return check_schedule(schedule);
}

xishu_status xishu_gemm_balance(aclDataType type, int64_t m, int64_t n, int64_t k, int threads,
                                xishu_schedule schedule, xishu_schedule *used, double *balance)
{
    const xishu_status status = check_shared(type, m, n, k, threads, schedule);
    if (status != XISHU_OK)
        return XISHU_RESULT(status);
    const double share = xs_balance_of(type, m, n, k, threads, &schedule);
    GIVE(used, schedule);
    GIVE(balance, share);
    return XISHU_OK;
}
