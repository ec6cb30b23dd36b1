/* The checks that CSR-Block's entry points share. */
#ifndef XS_API_BLOCK_CHECKS_H
#define XS_API_BLOCK_CHECKS_H

#include "api/status.h"
#include "ops/block/block.h"

/* A call, and the operands checked so far. Inputs come before outputs, each of which must be apart
 * from everything before it. */
struct xs_block_args {
    struct xs_block_call call;
    int64_t dimensions;
    struct xs_span spans[XS_BLOCK_ARRAYS + 4];
    const xishu_dense *views[8];
    const char *view_names[8];
    int span_count, view_count;
};

/* For `rows` or `cols` that an operand sets rather than follows. */
enum { XS_ANY_SIZE = -1 };

/* These begin the call: on a view, and on a caller's tensor once its header is checked. */
void xs_block_args_of(struct xs_block_args *args, const struct xs_block_view *t, aclDataType type,
                      int64_t dimensions);
xishu_status xs_block_open(struct xs_block_args *args, const xishu_block_tensor *tensor);

/* The body of a public function: opens `tensor`, and returns run(&args, ...). */
#define RETURN_BLOCK_CALL(tensor, run, ...)                                                        \
    do {                                                                                           \
        struct xs_block_args args;                                                                 \
        const xishu_status opened = xs_block_open(&args, tensor);                                  \
        return XISHU_RESULT(opened == XISHU_OK ? xs_block_end(&args.call, run(&args, __VA_ARGS__)) \
                                               : opened);                                          \
    } while (0)

xishu_status xs_block_check_input(struct xs_block_args *args, const xishu_dense *d,
                                  const char *name, int64_t rows, int64_t cols);
xishu_status xs_block_check_output(struct xs_block_args *args, const xishu_dense *d,
                                   const char *name, int64_t rows, int64_t cols);
xishu_status xs_block_check_integers(struct xs_block_args *args, const xishu_dense *d,
                                     const char *name, int64_t rows, int64_t cols, bool output);

static inline xishu_status xs_block_check_indices(struct xs_block_args *args,
                                                  const xishu_dense *indices)
{
    return xs_block_check_integers(args, indices, "indices", XS_ANY_SIZE, args->dimensions - 1,
                                   false);
}

/* The arrays of a gradient: up to their capacity for an output, which may be NULL, and up to their
 * count for an input. */
xishu_status xs_block_check_gradient(struct xs_block_args *args,
                                     const xishu_block_gradient *gradient, bool output);

/* For a call that adds alpha times something to the stored values, once the rest is checked. */
xishu_status xs_block_check_in_place(const struct xs_block_args *args, double alpha);

#endif
