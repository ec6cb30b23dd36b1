/* The device's operators, and what each says that it lacks for a job: words, or NULL. */
#ifndef XS_DEVICE_OPERATORS_H
#define XS_DEVICE_OPERATORS_H

#include "core/backend.h"

extern const struct xs_operator_table xs_device_spmm, xs_device_spmv, xs_device_sddmm,
    xs_device_addmm, xs_device_vector, xs_device_table;

const char *xs_device_lacks_spmm(const struct xs_job *job);
const char *xs_device_lacks_sddmm(const struct xs_job *job);
const char *xs_device_lacks_addmm(const struct xs_job *job);
const char *xs_device_lacks_vector(const struct xs_job *job);
const char *xs_device_lacks_table(const struct xs_job *job);

xishu_status xs_device_clear(const xishu_stack *out);

#endif
