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

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static bool ends_with(const char *path, const char *ending)
{
    const size_t length = strlen(path), ending_length = strlen(ending);
    return length >= ending_length && strcasecmp(path + length - ending_length, ending) == 0;
}

/* Other programs go by the name, and would fail on Matrix Market text under one of these. */
static xishu_status check_name(const char *path)
{
    static const char *const endings[] = {".smtx", ".smtx.gz", ".npy", ".npz", ".tar", ".tar.gz",
                                          ".tgz",  ".zip",     ".bz2", ".xz",  ".zst"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(path, endings[i]))
            return XS_FAIL(XISHU_ERROR_VALUE, "%s is not written; name a .mtx or .mtx.gz file",
                           endings[i]);
    return XISHU_OK;
}

/* N if the path is /dev/fd/N by any name, or else -1. */
static int descriptor_named(const char *path)
{
    char folder[PATH_MAX + 1], resolved[PATH_MAX], own[PATH_MAX], *end;
    const char *name = path + folder_length(path);
    const long number = strtol(name, &end, 10);
    if (end == name || *end || number < 0 || number > INT_MAX)
        return -1;
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    return realpath(folder, resolved) && realpath("/proc/self/fd", own) &&
                   strcmp(resolved, own) == 0
               ? (int)number
               : -1;
}

/* Leaves in out->path the end of a chain of links, which need not exist yet. */
static xishu_status follow_links(struct xs_output *out, const char *path)
{
    enum { MAX_LINKS = 40 }; /* As in Linux. */
    char target[PATH_MAX];
    for (int links = 0; links <= MAX_LINKS; links++) {
        const size_t kept = *path == '/' ? 0 : (size_t)folder_length(out->path),
                     length = strlen(path);
        if (length == 0 || kept + length >= sizeof out->path) {
            errno = length ? ENAMETOOLONG : ENOENT;
            return system_failure("write");
        }
        memcpy(out->path + kept, path, length + 1);
        const ssize_t count = readlink(out->path, target, sizeof target - 1);
        if (count < 0 || descriptor_named(out->path) >= 0)
            return XISHU_OK;
        target[count] = '\0';
        path = target;
    }
    errno = ELOOP;
    return system_failure("write");
}

static xishu_status create(struct xs_output *out, const char *path)
{
    XS_TRY(follow_links(out, path));
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return system_failure("write");

    /* Replacing the file behind /dev/stdout would lose whatever else is written there. */
    const int shared = descriptor_named(out->path);
    if (shared >= 0 || (exists && !S_ISREG(old.st_mode))) {
        out->descriptor =
            shared >= 0 ? fcntl(shared, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
        return out->descriptor < 0 ? system_failure("open") : XISHU_OK;
    }
    /* A file that may not be written is not replaced either. */
    if (exists && access(path, W_OK) != 0)
        return system_failure("write");

    snprintf(out->temporary, sizeof out->temporary, "%.*s.xishu-%016" PRIx64,
             folder_length(out->path), out->path, xs_new_token());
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
    *out = NULL;
    XS_TRY(check_name(path));
    struct xs_output *opened = xs_alloc_zeroed(1, sizeof *opened);
    if (!opened)
        return XISHU_ERROR_MEMORY;
    opened->descriptor = -1;

    xishu_status status = create(opened, path);
    if (status == XISHU_OK)
        status = start_zlib(opened, ends_with(path, ".gz"));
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
