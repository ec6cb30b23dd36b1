/* The bytes of a file or a callback, gunzipped and as UTF-8. */
#ifndef XS_IO_DECODER_H
#define XS_IO_DECODER_H

#include <stdbool.h>
#include <stddef.h>

#include "xishu/files.h"

struct xs_decoder;

/* The caller closes *out after a failure too. */
xishu_status xs_decoder_open(const xishu_source *source, const xishu_progress *progress,
                             struct xs_decoder **out);
void xs_decoder_close(struct xs_decoder *d);

/* Fills `to`, to within a character, unless the text ends first. */
xishu_status xs_decoder_read(struct xs_decoder *d, char *to, size_t capacity, size_t *count,
                             bool *ended);

#endif
