#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[XS_MESSAGE_BYTES];

void xs_set_message(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
}

void xs_prefix_message(const char *format, ...)
{
    /* The context gets half the room, so that a long path cannot push the cause out. */
    char context[XS_MESSAGE_BYTES / 2], cause[XS_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    memcpy(cause, message, sizeof cause);
    xs_set_message("%s: %s", context, cause);
}

const char *xs_message(void)
{
    return message;
}
