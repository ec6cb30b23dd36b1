/* A file that gets its new contents whole or not at all, and stays the same in every other way. */
#ifndef XS_IO_REPLACEMENT_H
#define XS_IO_REPLACEMENT_H

#include <limits.h>
#include <stdbool.h>

#include "io/progress.h"

struct xs_replacement {
    int descriptor; /* Where the contents go, or -1. */
    /* DIRECT is for a device, a pipe or an open descriptor; the others finish a draft first. */
    enum { XS_DIRECT, XS_RENAME, XS_COPY } method;
    bool existed;
    char path[PATH_MAX];
    char draft[PATH_MAX + 32]; /* Empty if it has no name. */
};

/* The caller finishes `r` after a failure too. */
xishu_status xs_replacement_start(struct xs_replacement *r, const char *path,
                                  const struct xs_progress *progress);

/* Puts the contents in place if `status` is XISHU_OK, or else drops them. Returns the outcome. */
xishu_status xs_replacement_finish(struct xs_replacement *r, xishu_status status);

#endif
