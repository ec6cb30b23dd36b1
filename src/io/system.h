/* System calls that outlast a handled signal, and whose failures keep their errno. */
#ifndef XS_IO_SYSTEM_H
#define XS_IO_SYSTEM_H

#include <errno.h>

#include "io/progress.h"

/* Sets the message from errno, and remembers that number past any cleaning up. */
__attribute__((cold)) void xs_note_errno(const char *action);

static inline xishu_status xs_system_failure(const char *action)
{
    xs_note_errno(action);
    return XISHU_ERROR_IO;
}

/* The last step of a public function: after XISHU_ERROR_IO, gives errno its number back. */
xishu_status xs_restore_errno(xishu_status status);

xishu_status xs_open(const char *path, int flags, const struct xs_progress *progress,
                     int *descriptor);
xishu_status xs_write_all(int descriptor, const char *bytes, size_t count,
                          const struct xs_progress *progress);

#endif
