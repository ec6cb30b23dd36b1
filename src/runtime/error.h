/* The text that goes with a status, kept for each thread. */
#ifndef XS_RUNTIME_ERROR_H
#define XS_RUNTIME_ERROR_H

#include <inttypes.h>

#include "xishu/core.h"

enum { XS_MESSAGE_BYTES = 1024 };

__attribute__((cold, format(printf, 1, 2))) void xs_set_message(const char *format, ...);

/* Puts "context: " before the message. */
__attribute__((cold, format(printf, 1, 2))) void xs_prefix_message(const char *format, ...);

const char *xs_message(void);

/* Sets the message and gives `status`. A macro, so that analysers see which status. */
#define XS_FAIL(status, ...) (xs_set_message(__VA_ARGS__), (status))

/* Returns a failure to the caller. For functions that hold nothing to release. */
#define XS_TRY(call)                                                                               \
    do {                                                                                           \
        const xishu_status tried = (call);                                                         \
        if (tried != XISHU_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

static inline xishu_status xs_check_not_null(const void *pointer, const char *name)
{
    return pointer ? XISHU_OK : XS_FAIL(XISHU_ERROR_VALUE, "%s is NULL", name);
}

#endif
