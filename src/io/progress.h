/* Tells the caller how far the work is, and lets it cancel. */
#ifndef XS_IO_PROGRESS_H
#define XS_IO_PROGRESS_H

#include "runtime/error.h"
#include "xishu/files.h"

/* `total` is 0 if it is not known. */
static inline xishu_status xs_report(const xishu_progress *progress, int64_t done, int64_t total)
{
    if (!progress || !progress->report)
        return XISHU_OK;
    const double part = total > 0 ? (double)done / (double)total : 0;
    if (progress->report(progress->context, part < 1 ? part : 1))
        return XS_FAIL(XISHU_ERROR_CANCELLED, "cancelled");
    return XISHU_OK;
}

#endif
