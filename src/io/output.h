/* A file that appears whole or not at all: it is written beside its path, then renamed. */
#ifndef XS_IO_OUTPUT_H
#define XS_IO_OUTPUT_H

#include <stddef.h>

#include "xishu/core.h"

struct xs_output;

/* Gzips if the path ends in .gz. A device, a pipe or an open descriptor is written directly. */
xishu_status xs_output_open(const char *path, struct xs_output **out);
xishu_status xs_output_write(struct xs_output *out, const char *text, size_t bytes);

/* Puts the file in place if `status` is XISHU_OK, or else removes it. Returns the outcome. */
xishu_status xs_output_close(struct xs_output *out, xishu_status status);

#endif
