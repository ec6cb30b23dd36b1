#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "runtime/error.h"
#include "runtime/memory.h"
#include "runtime/token.h"

struct xs_output {
    int descriptor;
    gzFile file;
    char path[PATH_MAX];
    char temporary[PATH_MAX + 32]; /* Empty when writing directly. */
};

static xishu_status system_failure(const char *action)
{
    return XS_FAIL(XISHU_ERROR_IO, "cannot %s: %s", action, strerror(errno));
}

static xishu_status create(struct xs_output *out, const char *path)
{
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        out->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return out->descriptor < 0 ? system_failure("open") : XISHU_OK;
    }
    /* A link is followed, and a file that may not be written is not replaced either. */
    if (exists ? !realpath(path, out->path) || access(path, W_OK) != 0 : errno != ENOENT || !*path)
        return system_failure("write");
    if (!exists)
        snprintf(out->path, sizeof out->path, "%s", path);

    const char *slash = strrchr(out->path, '/');
    const int folder_length = slash ? (int)(slash + 1 - out->path) : 0;
    snprintf(out->temporary, sizeof out->temporary, "%.*s.xishu-%016" PRIx64, folder_length,
             out->path, xs_new_token());
    out->descriptor = open(out->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (out->descriptor < 0) {
        *out->temporary = '\0';
        return system_failure("create");
    }
    if (exists)
        fchmod(out->descriptor, old.st_mode & 0777);
    return XISHU_OK;
}

/* zlib closes the descriptor that it is given, and ours must outlive that for fsync. */
static xishu_status start_zlib(struct xs_output *out, bool compress)
{
    const int copy = fcntl(out->descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return system_failure("create");
    out->file = gzdopen(copy, compress ? "wb" : "wbT");
    if (!out->file) {
        close(copy);
        return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory");
    }
    gzbuffer(out->file, 1 << 17);
    return XISHU_OK;
}

xishu_status xs_output_open(const char *path, struct xs_output **out)
{
    struct xs_output *opened = xs_alloc_zeroed(1, sizeof *opened);
    *out = NULL;
    if (!opened)
        return XISHU_ERROR_MEMORY;
    opened->descriptor = -1;

    const size_t length = strlen(path);
    xishu_status status = create(opened, path);
    if (status == XISHU_OK)
        status = start_zlib(opened, length >= 3 && strcasecmp(path + length - 3, ".gz") == 0);
    if (status != XISHU_OK)
        return xs_output_close(opened, status);
    *out = opened;
    return XISHU_OK;
}

xishu_status xs_output_write(struct xs_output *out, const char *text, size_t bytes)
{
    return gzwrite(out->file, text, (unsigned)bytes) == (int)bytes ? XISHU_OK
                                                                   : system_failure("write");
}

xishu_status xs_output_close(struct xs_output *out, xishu_status status)
{
    if (!out)
        return status;
    if (out->file && gzclose(out->file) != Z_OK && status == XISHU_OK)
        status = system_failure("write");
    if (*out->temporary) {
        if (status == XISHU_OK &&
            (fsync(out->descriptor) != 0 || rename(out->temporary, out->path) != 0))
            status = system_failure("write");
        if (status != XISHU_OK)
            unlink(out->temporary);
    }
    if (out->descriptor >= 0)
        close(out->descriptor);
    xs_free(out);
    return status;
}
