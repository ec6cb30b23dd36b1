/* Tells the caller how far the work is, and lets it cancel. */
#ifndef XS_IO_PROGRESS_H
#define XS_IO_PROGRESS_H

#include "runtime/error.h"
#include "xishu/files.h"

struct xs_progress {
    const xishu_progress *listener; /* May be NULL. */
    double done;
};

/* For when a signal has cut a wait short: its handler may want the work cancelled. */
static inline xishu_status xs_report_again(const struct xs_progress *progress)
{
    const xishu_progress *listener = progress->listener;
    if (listener && listener->report && listener->report(listener->context, progress->done))
        return XS_FAIL(XISHU_ERROR_CANCELLED, "cancelled");
    return XISHU_OK;
}

/* `total` is 0 if it is not known. */
static inline xishu_status xs_report(struct xs_progress *progress, int64_t done, int64_t total)
{
    const double part = total > 0 ? (double)done / (double)total : 0;
    progress->done = part < 1 ? part : 1;
    return xs_report_again(progress);
}

#endif
