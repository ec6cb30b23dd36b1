/* A job, repeated over the dimensions that do not fit into it. All of it is one command, so it is
 * accepted or refused whole. */
#ifndef XS_API_ACLNN_SERIES_H
#define XS_API_ACLNN_SERIES_H

#include "api/aclnn/aclnn.h"
#include "runtime/stream.h"

struct xs_series {
    const struct xs_front *front;
    const struct xs_loops *loops;
    struct xs_job job; /* The first. */
};

/* Adds an axis of checked tensors, as part of another where the strides allow that. */
void xs_add_axis(struct xs_loops *loops, struct xs_axis axis);

/* Makes `inner` run through `outer` too, if one stride serves each tensor for both. */
bool xs_join_axes(struct xs_axis *inner, const struct xs_axis *outer);

/* Removes and returns the longest axis, or that with the output's shortest stride. With none left,
 * the answer has one element. */
struct xs_axis xs_take_longest_axis(struct xs_loops *loops);
struct xs_axis xs_take_densest_axis(struct xs_loops *loops);

xishu_status xs_check_series_shapes(const struct xs_series *series);
xishu_status xs_check_series_data(const struct xs_series *series);
xishu_status xs_submit_series(const struct xs_series *series, struct xs_stream *stream);

#endif
