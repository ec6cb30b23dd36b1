#include "xishu/compact.h"

#include "api/status.h"
#include "core/submit.h"
#include "runtime/settings.h"

xishu_status xishu_compact_linear(const xishu_dense *x, const xishu_compact *w,
                                  const xishu_dense *bias, xishu_activation activation,
                                  const xishu_dense *y)
{
    struct xs_job job;
    REQUIRE(XISHU_RESULT, x);
    REQUIRE(XISHU_RESULT, w);
    REQUIRE(XISHU_RESULT, y);
    xs_begin_job(&job, XS_COMPACT, NULL);
    job.compact = (struct xs_compact_job){.w = *w,
                                          .x = *x,
                                          .y = *y,
                                          .bias = bias ? *bias : (xishu_dense){0},
                                          .has_bias = bias,
                                          .activation = activation,
                                          .threads = xs_threads()};
    return XISHU_RESULT(xs_run(&job));
}
