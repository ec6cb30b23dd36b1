#include "io/system.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static _Thread_local int noted_errno;

void xs_note_errno(const char *action)
{
    noted_errno = errno ? errno : EIO;
    xs_set_message("cannot %s: %s", action, strerror(noted_errno));
}

xishu_status xs_restore_errno(xishu_status status)
{
    if (status == XISHU_ERROR_IO)
        errno = noted_errno;
    return status;
}

xishu_status xs_open(const char *path, int flags, const struct xs_progress *progress,
                     int *descriptor)
{
    /* A named pipe waits here for its other end. */
    while ((*descriptor = open(path, flags | O_CLOEXEC)) < 0)
        XS_TRY(errno == EINTR ? xs_report_again(progress) : xs_system_failure("open"));
    return XISHU_OK;
}

xishu_status xs_write_all(int descriptor, const char *bytes, size_t count,
                          const struct xs_progress *progress)
{
    while (count > 0) {
        const ssize_t written = write(descriptor, bytes, count);
        if (written >= 0) {
            bytes += written;
            count -= (size_t)written;
        } else if (errno == EAGAIN) { /* Whoever shares the descriptor has made it non-blocking. */
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return xs_system_failure("write");
        }
        if (count > 0)
            XS_TRY(xs_report_again(progress));
    }
    return XISHU_OK;
}
