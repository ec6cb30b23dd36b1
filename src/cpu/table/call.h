/* One call on a CSR-Block tensor: its kernels, its threads and the memory that it holds. */
#ifndef XS_CPU_TABLE_CALL_H
#define XS_CPU_TABLE_CALL_H

#include "cpu/common/staging.h"
#include "cpu/table/kernels/copy.h"
#include "cpu/table/kernels/index.h"
#include "cpu/table/kernels/int8.h"
#include "cpu/table/kernels/sum.h"
#include "formats/table/table.h"
#include "runtime/parallel.h"

enum { XS_TABLE_MAX_HELD = 40 };

/* An operator takes all of its memory before it writes, and frees none: xs_table_end does. It is
 * not the thread's scratch, which the dense engine uses meanwhile. */
struct xs_table_call {
    struct xs_table_view t;
    aclDataType type;
    int threads;
    const struct xs_table_index_kernels *index;
    const struct xs_table_copy_kernels *copy;
    const struct xs_table_sum_kernels *sum;
    const struct xs_table_int8_kernels *int8;

    void *held[XS_TABLE_MAX_HELD];
    int held_count;
    struct xs_staging output; /* Which xs_table_end copies back, */
    xishu_stack stand_in;     /* from here. */
};

/* `t` needs only its shape, if no stored row is to be read. */
void xs_table_begin(struct xs_table_call *call, const struct xs_table_view *t, aclDataType type,
                    int threads);

/* Delivers the staged output if `status` is XISHU_OK, frees what is held, and returns `status`. */
xishu_status xs_table_end(struct xs_table_call *call, xishu_status status);

/* NULL on failure. */
void *xs_table_take(struct xs_table_call *call, int64_t count, size_t size);

/* pointer = `count` of what it points to, or else the function returns. */
#define XS_TABLE_TAKE(call, pointer, count)                                                        \
    do {                                                                                           \
        (pointer) = xs_table_take(call, count, sizeof *(pointer));                                 \
        if (!(pointer))                                                                            \
            return XISHU_ERROR_MEMORY;                                                             \
    } while (0)

/* A row of the sum type for each worker. */
struct xs_worker_rows {
    char *data;
    int64_t pitch;
};
xishu_status xs_table_worker_rows(struct xs_table_call *call, int64_t width,
                                  struct xs_worker_rows *rows);

static inline void *xs_worker_row(struct xs_worker_rows rows, int worker)
{
    return rows.data + worker * rows.pitch;
}

/* *view is the operand itself if its rows are contiguous, or else a stand-in whose rows are. A
 * call has at most one such output. */
xishu_status xs_table_stage(struct xs_table_call *call, enum xs_use use, const xishu_dense *given,
                            xishu_dense *view);

/* The kernels of these names, for the rows of any table, int8 too. */
void xs_table_add_up(const struct xs_table_call *call, const struct xs_table_sum *sum);
void xs_table_expand(const struct xs_table_call *call, const struct xs_table_row *rows,
                     int64_t count, void *out, int64_t ld, bool streaming);

/* Row i of a view, which may have no columns and so no address. */
static inline void *xs_row_of(const xishu_dense *d, int64_t i)
{
    return d->cols ? xs_dense_at(d, i, 0) : d->data;
}

/* About what it takes to fetch one row and use it. */
static inline double xs_table_row_cycles(const struct xs_table_call *call)
{
    return 20 + (double)(call->t.width * xs_size_of(call->type)) / 8;
}

#endif
