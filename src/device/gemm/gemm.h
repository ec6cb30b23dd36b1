/* The device's dense engine, in fp32, fp16 and bf16. */
#ifndef XS_DEVICE_GEMM_GEMM_H
#define XS_DEVICE_GEMM_GEMM_H

#include "device/common/operands.h"
#include "device/gemm/arguments.h"

/* Enqueues activation(job). If `rows` has memory, it is a struct xs_found_row for each row of the
 * output, and lies in the queue's scratch, which the product then leaves alone. */
xishu_status xs_device_gemm(struct xs_queue *queue, const struct xs_addmm_job *job,
                            xishu_activation activation, struct xs_place rows);

#endif
