#include "io/replacement.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "io/system.h"
#include "runtime/memory.h"
#include "runtime/token.h"

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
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

/* Leaves in r->path the end of a chain of links, which need not exist yet. */
static xishu_status follow_links(struct xs_replacement *r, const char *path)
{
    enum { MAX_LINKS = 40 }; /* As in Linux. */
    char target[PATH_MAX];
    for (int links = 0; links <= MAX_LINKS; links++) {
        const size_t kept = *path == '/' ? 0 : (size_t)folder_length(r->path),
                     length = strlen(path);
        if (length == 0 || kept + length >= sizeof r->path) {
            errno = length ? ENAMETOOLONG : ENOENT;
            return xs_system_failure("write");
        }
        memcpy(r->path + kept, path, length + 1);
        const ssize_t count = readlink(r->path, target, sizeof target - 1);
        if (count < 0 || descriptor_named(r->path) >= 0)
            return XISHU_OK;
        target[count] = '\0';
        path = target;
    }
    errno = ELOOP;
    return xs_system_failure("write");
}

/* ---- The draft ---- */

static bool create_draft(struct xs_replacement *r, const char *folder, int length)
{
    snprintf(r->draft, sizeof r->draft, "%.*s%s.xishu-%016" PRIx64, length, folder,
             length > 0 && folder[length - 1] != '/' ? "/" : "", xs_new_token());
    /* Private, until it has the old file's permissions. */
    r->descriptor = open(r->draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, r->existed ? 0600 : 0666);
    if (r->descriptor < 0)
        *r->draft = '\0';
    return r->descriptor >= 0;
}

static bool create_draft_elsewhere(struct xs_replacement *r)
{
    const char *folder = secure_getenv("TMPDIR");
    if (!folder || !*folder)
        folder = P_tmpdir;
    /* A container may have no writable folder at all. */
    if (!create_draft(r, folder, (int)strnlen(folder, PATH_MAX)))
        r->descriptor = memfd_create("xishu", MFD_CLOEXEC);
    return r->descriptor >= 0;
}

/* Access control lists are among these. */
static xishu_status copy_attributes(const struct xs_replacement *r, bool *copied)
{
    char *names = xs_alloc(XATTR_LIST_MAX + XATTR_SIZE_MAX, 1);
    if (!names)
        return XISHU_ERROR_MEMORY;
    char *value = names + XATTR_LIST_MAX;
    fremovexattr(r->descriptor, "system.posix_acl_access"); /* Inherited from the folder. */
    const ssize_t length = listxattr(r->path, names, XATTR_LIST_MAX);
    *copied = length >= 0 || errno == ENOTSUP;
    for (ssize_t at = 0; *copied && at < length; at += (ssize_t)strlen(names + at) + 1) {
        const ssize_t size = getxattr(r->path, names + at, value, XATTR_SIZE_MAX);
        *copied = size >= 0 && fsetxattr(r->descriptor, names + at, value, (size_t)size, 0) == 0;
    }
    xs_free(names);
    return XISHU_OK;
}

/* A rename will do if the draft can be made to pass for the old file. */
static xishu_status choose_method(struct xs_replacement *r, const struct stat *old)
{
    struct stat draft;
    bool copied;
    r->method = XS_COPY;
    if (old->st_nlink > 1 || fstat(r->descriptor, &draft) != 0)
        return XISHU_OK;
    if ((draft.st_uid != old->st_uid || draft.st_gid != old->st_gid) &&
        fchown(r->descriptor, old->st_uid, old->st_gid) != 0)
        return XISHU_OK;
    XS_TRY(copy_attributes(r, &copied));
    if (copied &&
        (fchmod(r->descriptor, old->st_mode & 07777) == 0 || draft.st_mode == old->st_mode))
        r->method = XS_RENAME;
    return XISHU_OK;
}

xishu_status xs_replacement_start(struct xs_replacement *r, const char *path,
                                  const struct xs_progress *progress)
{
    *r = (struct xs_replacement){.descriptor = -1, .method = XS_DIRECT};
    XS_TRY(follow_links(r, path));
    struct stat old;
    r->existed = stat(path, &old) == 0;
    if (!r->existed && errno != ENOENT)
        return xs_system_failure("write");

    /* Replacing the file behind /dev/stdout would lose whatever else is written there. */
    const int shared = descriptor_named(r->path);
    if (shared >= 0) {
        r->descriptor = fcntl(shared, F_DUPFD_CLOEXEC, 0);
        return r->descriptor < 0 ? xs_system_failure("open") : XISHU_OK;
    }
    if (r->existed && !S_ISREG(old.st_mode))
        return xs_open(path, O_WRONLY, progress, &r->descriptor);
    /* A file that may not be written is not replaced either. */
    if (r->existed && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return xs_system_failure("write");

    if (create_draft(r, r->path, folder_length(r->path))) {
        r->method = XS_RENAME;
        return r->existed ? choose_method(r, &old) : XISHU_OK;
    }
    r->method = XS_COPY;
    return r->existed && create_draft_elsewhere(r) ? XISHU_OK : xs_system_failure("create");
}

/* ---- Putting it in place ---- */

/* On failure the file has its old length again. */
static xishu_status reserve(int file, off_t bytes)
{
    struct stat old;
    if (fstat(file, &old) != 0)
        return xs_system_failure("write");
    int error;
    do
        error = posix_fallocate(file, 0, bytes);
    while (error == EINTR);
    if (error == 0)
        return XISHU_OK;
    if (ftruncate(file, old.st_size) == 0)
        errno = error;
    return xs_system_failure("write");
}

/* The first byte is spoiled first and written last, so that a crash cannot leave a mixture of old
 * and new lines that reads as a matrix. */
static bool overwrite(int file, int draft, off_t bytes)
{
    char first;
    if (pread(draft, &first, 1, 0) != 1 || write(file, "", 1) != 1 || fdatasync(file) != 0)
        return false;
    for (off_t done = 1; done < bytes;) {
        errno = 0;
        if (sendfile(file, draft, &done, (size_t)(bytes - done)) <= 0 && errno != EINTR)
            return false;
    }
    return ftruncate(file, bytes) == 0 && fdatasync(file) == 0 && pwrite(file, &first, 1, 0) == 1 &&
           fsync(file) == 0;
}

static xishu_status copy_in(struct xs_replacement *r)
{
    const off_t bytes = lseek(r->descriptor, 0, SEEK_END);
    /* Where the file system cannot reserve space, posix_fallocate needs to read. */
    int file = open(r->path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        file = open(r->path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return xs_system_failure("write");

    xishu_status status = reserve(file, bytes);
    if (status == XISHU_OK && !overwrite(file, r->descriptor, bytes)) {
        status = xs_system_failure("write");
        if (*r->draft)
            xs_prefix_message("half written, but whole in %s", r->draft);
        *r->draft = '\0';
    }
    close(file);
    return status;
}

static xishu_status put_in_place(struct xs_replacement *r)
{
    if (r->method == XS_COPY)
        return copy_in(r);
    if (fsync(r->descriptor) != 0)
        return xs_system_failure("write");
    if (rename(r->draft, r->path) != 0) /* As onto a mount point. */
        return r->existed ? copy_in(r) : xs_system_failure("write");
    *r->draft = '\0';
    return XISHU_OK;
}

xishu_status xs_replacement_finish(struct xs_replacement *r, xishu_status status)
{
    if (status == XISHU_OK && r->method != XS_DIRECT)
        status = put_in_place(r);
    if (*r->draft)
        unlink(r->draft);
    if (r->descriptor >= 0)
        close(r->descriptor);
    return status;
}
