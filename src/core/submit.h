/* The one way from a front end to a back end: check the job, find its plan, and run it. */
#ifndef XS_CORE_SUBMIT_H
#define XS_CORE_SUBMIT_H

#include "core/backend.h"

/* The back end of the memory that aclrtMalloc gives. */
const struct xs_backend *xs_device(void);

/* Whether it is an accelerator's memory, which the host cannot read. */
static inline bool xs_is_out_of_reach(const void *address)
{
    const struct xs_accelerator *accelerator = xs_device()->accelerator;
    return accelerator && accelerator->room_at(address) >= 0;
}

/* The back end that owns the memory of a job whose shapes are checked. */
const struct xs_backend *xs_backend_of(const struct xs_job *job);

/* Sets all but the operator's own part, which is too large to clear for a tiny product. */
static inline void xs_begin_job(struct xs_job *job, enum xs_operator op, const char *const *names)
{
    job->op = op;
    job->function = NULL;
    job->names = names;
    job->on_device = false;
    job->alpha = job->beta = NULL;
    job->plans = (struct xs_plan_source){0};
}

/* Shapes and types, and that the back end supports them. */
xishu_status xs_check_shapes(const struct xs_job *job);

/* For checked shapes: pointers and overlaps, for a run or for `planning`. */
xishu_status xs_check_data(const struct xs_job *job, bool planning);

/* Both, for a run. */
xishu_status xs_check(const struct xs_job *job);

/* For work that is not one job: that a device holds all of the operands. */
struct xs_operands;
xishu_status xs_check_reachable(const struct xs_backend *backend,
                                const struct xs_operands *operands);

enum xs_delivery {
    XS_RUN = 0,
    XS_PLAN_ONLY = 1, /* Write the job's given plan, and run nothing. */
    /* The caller needs the result, and gets the job's own status. Otherwise that of a job on a
     * stream is kept for the next synchronize. */
    XS_AND_WAIT = 2,
};

/* Runs a checked job after the stream's work. Without a stream it is done on return. */
xishu_status xs_submit(const struct xs_job *job, struct xs_stream *stream, unsigned delivery);

/* Checks a job and runs it now; and the same for one whose maker vouches for it. */
xishu_status xs_run(const struct xs_job *job);
xishu_status xs_run_unchecked(const struct xs_job *job);

/* Checks and runs two jobs, either of which may be NULL. If one fails, neither writes. `rehearsal`
 * is the second one's. */
xishu_status xs_run_both(const struct xs_job *first, const struct xs_job *second, bool *rehearsal);

/* Finds or makes the plan of a job whose shapes are checked, and runs nothing. */
xishu_status xs_prepare(const struct xs_job *job);

/* Says how a checked job would run. */
xishu_status xs_explain(const struct xs_job *job, char *text, size_t size, size_t *length);

#endif
