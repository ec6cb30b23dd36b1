/* The checks that CSR-Block's entry points share. */
#ifndef XS_API_XISHU_TABLE_CHECKS_H
#define XS_API_XISHU_TABLE_CHECKS_H

#include "api/status.h"
#include "cpu/table/table.h"

/* A call, and the operands checked so far. Inputs come before outputs, each of which must be apart
 * from everything before it. */
struct xs_table_args {
    struct xs_table_call call;
    int64_t dimensions;
    struct xs_span spans[XS_TABLE_ARRAYS + 4];
    const xishu_dense *views[8];
    const char *view_names[8];
    int span_count, view_count;
};

/* For `rows` or `cols` that an operand sets rather than follows. */
enum { XS_ANY_SIZE = -1 };

/* These begin the call: on a view, and on a caller's tensor once its header is checked. */
void xs_table_args_of(struct xs_table_args *args, const struct xs_table_view *t, aclDataType type,
                      int64_t dimensions);
xishu_status xs_table_open(struct xs_table_args *args, const xishu_block_tensor *tensor);

/* The body of a public function: opens `tensor`, and returns run(&args, ...). */
#define RETURN_BLOCK_CALL(tensor, run, ...)                                                        \
    do {                                                                                           \
        struct xs_table_args args;                                                                 \
        const xishu_status opened = xs_table_open(&args, tensor);                                  \
        return XISHU_RESULT(opened == XISHU_OK ? xs_table_end(&args.call, run(&args, __VA_ARGS__)) \
                                               : opened);                                          \
    } while (0)

xishu_status xs_table_check_input(struct xs_table_args *args, const xishu_dense *d,
                                  const char *name, int64_t rows, int64_t cols);
xishu_status xs_table_check_output(struct xs_table_args *args, const xishu_dense *d,
                                   const char *name, int64_t rows, int64_t cols);
xishu_status xs_table_check_integers(struct xs_table_args *args, const xishu_dense *d,
                                     const char *name, int64_t rows, int64_t cols, bool output);

static inline xishu_status xs_table_check_indices(struct xs_table_args *args,
                                                  const xishu_dense *indices)
{
    return xs_table_check_integers(args, indices, "indices", XS_ANY_SIZE, args->dimensions - 1,
                                   false);
}

/* The arrays of a gradient: up to their capacity for an output, which may be NULL, and up to their
 * count for an input. */
xishu_status xs_table_check_gradient(struct xs_table_args *args,
                                     const xishu_block_gradient *gradient, bool output);

/* For a call that adds alpha times something to the stored values, once the rest is checked. */
xishu_status xs_table_check_in_place(const struct xs_table_args *args, double alpha);

#endif
