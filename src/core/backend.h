/* A back end is a table of functions. It is given only jobs whose shapes, types and pointers are
 * checked, and it keeps nothing between them but what it writes into plans. */
#ifndef XS_CORE_BACKEND_H
#define XS_CORE_BACKEND_H

#include "core/job.h"
#include "runtime/stream.h"
#include "xishu/device.h"

/* Jobs whose keys are equal can share the plans that a matrix keeps. */
struct xs_plan_kind {
    uint64_t key;     /* 0 if a plan would not help. */
    bool uses_values; /* It may copy them, if they are constant. */
    uint64_t variant; /* Tells apart the plans that suit such jobs best. */
    double price;     /* The cycles that making it takes; 0 to make it at the first call. */
};

/* Operators without plans leave out all but `run`, and `supports` unless they take every job. */
struct xs_operator_table {
    bool (*supports)(const struct xs_job *job);
    /* These two take one member of a batch. The size follows from shapes and types alone. */
    int64_t (*plan_bytes)(const struct xs_job *job);
    xishu_status (*prepare)(const struct xs_job *job, const struct xs_plan *plan);
    struct xs_plan_kind (*plan_kind)(const struct xs_job *job);
    /* By this plan, which may have been made for another job; or by none, if it has no memory. */
    bool (*can_run)(const struct xs_job *job, const struct xs_plan *plan);
    /* The indices of the job's sparse matrix are checked. A failure writes nothing. */
    xishu_status (*run)(const struct xs_job *job, const struct xs_plan *plan);
    /* Optional: says how `run` would go. Returns at least `size` if the text was cut. */
    size_t (*explain)(const struct xs_job *job, const struct xs_plan *plan, char *text,
                      size_t size);
    /* With a price: the cycles that the job loses by this plan, or by none, against one made for
     * it. Its bits are the same either way. */
    double (*regret)(const struct xs_job *job, const struct xs_plan *plan);
    /* Optional: how much of plan_bytes a kept plan filled. It may be moved. */
    int64_t (*bytes_used)(const struct xs_job *job, const struct xs_plan *plan);
};

/* What a back end has if its memory is not the host's. */
struct xs_accelerator {
    /* Every other call does so too, but this one can say what is wrong before any work. */
    xishu_status (*open)(void);
    const char *(*name)(void);
    xishu_status (*describe_chosen)(xishu_device_info *info);
    bool (*describe)(int index, xishu_device_info *info); /* Of its kind. False past the last. */
    xishu_status (*memory_info)(size_t *free_bytes, size_t *total_bytes);
    /* The bytes from `address` to the end of its block, or -1 if it is not the device's. */
    int64_t (*room_at)(const void *address);
    /* Zeroes a view with any strides. A fill for each run would take a command each. */
    xishu_status (*clear)(const xishu_stack *out);
    /* What keeps a job of one of its operators off it, in words; or NULL. */
    const char *(*lacks)(const struct xs_job *job);
};

struct xs_backend {
    const struct xs_accelerator *accelerator; /* NULL for the CPU. */

    /* NULL, with the message set, on failure. */
    void *(*allocate)(size_t bytes, bool small_pages);
    void (*release)(const void *block);

    /* Either side of a copy may be the host's. Both are done on return. */
    xishu_status (*copy)(void *to, const void *from, size_t bytes);
    xishu_status (*fill)(void *to, int byte, size_t bytes);

    xishu_status (*enqueue)(struct xs_stream *stream, const struct xs_command *command);
    xishu_status (*synchronize)(struct xs_stream *stream);

    xishu_status (*check_indices)(const struct xs_sparse *a, int threads);
    const struct xs_operator_table *operators[XS_OPERATORS];
};

extern const struct xs_backend xs_cpu_backend, xs_opencl_backend;

#endif
