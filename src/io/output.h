/* Text on its way to a file or a callback. */
#ifndef XS_IO_OUTPUT_H
#define XS_IO_OUTPUT_H

#include <stddef.h>

#include "io/progress.h"

struct xs_output;

/* Gzips a file whose path ends in .gz. */
xishu_status xs_output_open(const xishu_destination *destination,
                            const struct xs_progress *progress, struct xs_output **out);
xishu_status xs_output_write(struct xs_output *out, const char *text, size_t bytes);

/* Puts the file in place if `status` is XISHU_OK, or else drops the text. Returns the outcome. */
xishu_status xs_output_close(struct xs_output *out, xishu_status status);

#endif
