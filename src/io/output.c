#include "io/output.h"

#include <string.h>
#include <strings.h>
#include <zlib.h>

#include "io/replacement.h"
#include "io/system.h"
#include "runtime/memory.h"

enum { CHUNK = 1 << 17 };

struct xs_output {
    xishu_destination destination;
    const struct xs_progress *progress;
    struct xs_replacement file; /* Unless the destination has a callback. */
    bool gzipped;
    z_stream zlib;
    size_t used;
    char text[CHUNK], packed[CHUNK];
};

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

static xishu_status start_file(struct xs_output *out, const char *path)
{
    XS_TRY(check_name(path));
    XS_TRY(xs_replacement_start(&out->file, path, out->progress));
    if (!ends_with(path, ".gz"))
        return XISHU_OK;
    enum { GZIP_WINDOW = 16 + MAX_WBITS, DEFAULT_MEMORY_LEVEL = 8 };
    out->gzipped = deflateInit2(&out->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                                DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
    return out->gzipped ? XISHU_OK : XS_FAIL(XISHU_ERROR_MEMORY, "out of memory");
}

xishu_status xs_output_open(const xishu_destination *destination,
                            const struct xs_progress *progress, struct xs_output **out)
{
    *out = NULL;
    struct xs_output *opened = xs_alloc_zeroed(1, sizeof *opened);
    if (!opened)
        return XISHU_ERROR_MEMORY;
    opened->destination = *destination;
    opened->progress = progress;
    opened->file.descriptor = -1;

    const xishu_status status =
        destination->write ? XISHU_OK : start_file(opened, destination->name);
    if (status != XISHU_OK)
        return xs_output_close(opened, status);
    *out = opened;
    return XISHU_OK;
}

static xishu_status flush(struct xs_output *out, bool last)
{
    const xishu_destination *to = &out->destination;
    const size_t bytes = out->used;
    out->used = 0;
    errno = 0;
    if (to->write)
        return to->write(to->context, out->text, (int64_t)bytes) == 0 ? XISHU_OK
                                                                      : xs_system_failure("write");
    if (!out->gzipped)
        return xs_write_all(out->file.descriptor, out->text, bytes, out->progress);

    z_stream *z = &out->zlib;
    z->next_in = (Bytef *)out->text;
    z->avail_in = (uInt)bytes;
    do {
        z->next_out = (Bytef *)out->packed;
        z->avail_out = CHUNK;
        deflate(z, last ? Z_FINISH : Z_NO_FLUSH);
        XS_TRY(
            xs_write_all(out->file.descriptor, out->packed, CHUNK - z->avail_out, out->progress));
    } while (z->avail_out == 0);
    return XISHU_OK;
}

xishu_status xs_output_write(struct xs_output *out, const char *text, size_t bytes)
{
    for (size_t part; bytes > 0; text += part, bytes -= part) {
        if (out->used == CHUNK)
            XS_TRY(flush(out, false));
        part = bytes < CHUNK - out->used ? bytes : CHUNK - out->used;
        memcpy(out->text + out->used, text, part);
        out->used += part;
    }
    return XISHU_OK;
}

xishu_status xs_output_close(struct xs_output *out, xishu_status status)
{
    if (status == XISHU_OK)
        status = flush(out, true);
    if (out->gzipped)
        deflateEnd(&out->zlib);
    status = xs_replacement_finish(&out->file, status);
    xs_free(out);
    return status;
}
