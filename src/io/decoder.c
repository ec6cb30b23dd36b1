#include "io/decoder.h"

#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "io/system.h"
#include "runtime/memory.h"

enum { CHARACTER_BYTES = 4 };

/* Bytes on their way from one step to the next. */
struct queue {
    char *next;
    size_t left;
    bool ended;
    char bytes[1 << 16];
};

struct xs_decoder {
    xishu_source source;
    struct xs_progress progress;
    int descriptor;
    int64_t position, file_bytes;
    bool gzipped, inside_member;
    z_stream zlib;
    const char *encoding; /* NULL for UTF-8. */
    iconv_t converter;
    struct queue stored, unpacked;
};

/* Gives some bytes, or none at the end. */
typedef xishu_status step(struct xs_decoder *d, char *to, size_t capacity, size_t *count);

static xishu_status top_up(struct xs_decoder *d, struct queue *q, step *supply, size_t wanted)
{
    while (q->left < wanted && !q->ended) {
        size_t count = 0;
        q->next = q->left ? memmove(q->bytes, q->next, q->left) : q->bytes;
        XS_TRY(supply(d, q->bytes + q->left, sizeof q->bytes - q->left, &count));
        q->left += count;
        q->ended = count == 0;
    }
    return XISHU_OK;
}

static bool starts_with(const struct queue *q, const char *mark, size_t length)
{
    return q->left >= length && memcmp(q->next, mark, length) == 0;
}

/* A step with nothing to do: empties its queue, and from then on goes round it. */
static xishu_status pass_on(struct xs_decoder *d, struct queue *q, step *supply, char *to,
                            size_t capacity, size_t *count)
{
    if (q->left == 0 && !q->ended)
        return supply(d, to, capacity, count);
    *count = q->left < capacity ? q->left : capacity;
    memcpy(to, q->next, *count);
    q->next += *count;
    q->left -= *count;
    return XISHU_OK;
}

static xishu_status read_stored(struct xs_decoder *d, char *to, size_t capacity, size_t *count)
{
    for (;;) {
        errno = 0;
        const int64_t got = d->source.read
                                ? d->source.read(d->source.context, to, (int64_t)capacity)
                                : read(d->descriptor, to, capacity);
        if (got > (int64_t)capacity)
            return XS_FAIL(XISHU_ERROR_VALUE, "`read` returned %" PRId64 ", with room for %zu", got,
                           capacity);
        if (got >= 0) {
            *count = (size_t)got;
            d->position += got;
            return xs_report(&d->progress, d->position, got ? d->file_bytes : d->position);
        }
        XS_TRY(errno == EINTR ? xs_report_again(&d->progress) : xs_system_failure("read"));
    }
}

/* Not gzread, which takes a member with a damaged header for the end of the file. */
static xishu_status read_unpacked(struct xs_decoder *d, char *to, size_t capacity, size_t *count)
{
    struct queue *q = &d->stored;
    if (!d->gzipped)
        return pass_on(d, q, read_stored, to, capacity, count);

    for (*count = 0; *count == 0;) {
        XS_TRY(top_up(d, q, read_stored, 1));
        if (!d->inside_member && q->left == 0)
            return XISHU_OK;
        if (!d->inside_member && *q->next == 0) { /* Padding, as on a tape. */
            q->next++;
            q->left--;
            continue;
        }
        z_stream *z = &d->zlib;
        z->next_in = (Bytef *)q->next;
        z->avail_in = (uInt)q->left;
        z->next_out = (Bytef *)to;
        z->avail_out = (uInt)capacity;
        const int code = inflate(z, Z_NO_FLUSH);
        if (code == Z_MEM_ERROR)
            return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory while decompressing");
        if (code != Z_OK && code != Z_STREAM_END)
            return XS_FAIL(XISHU_ERROR_PARSE, "the gzip data is %s",
                           code == Z_BUF_ERROR ? "cut short" : "damaged");
        q->next = (char *)z->next_in;
        q->left = z->avail_in;
        *count = capacity - z->avail_out;
        d->inside_member = code == Z_OK;
        if (!d->inside_member)
            inflateReset(z);
    }
    return XISHU_OK;
}

static xishu_status read_utf8(struct xs_decoder *d, char *to, size_t capacity, size_t *count)
{
    struct queue *q = &d->unpacked;
    if (!d->encoding)
        return pass_on(d, q, read_unpacked, to, capacity, count);

    for (*count = 0; *count == 0;) {
        XS_TRY(top_up(d, q, read_unpacked, CHARACTER_BYTES));
        const size_t before = q->left;
        size_t room = capacity;
        if (before == 0)
            return XISHU_OK;
        iconv(d->converter, &q->next, &q->left, &to, &room);
        if (q->left == before)
            return XS_FAIL(XISHU_ERROR_PARSE, "the %s text is %s", d->encoding,
                           errno == EINVAL ? "cut short" : "damaged");
        *count = capacity - room;
    }
    return XISHU_OK;
}

static xishu_status start_gunzip(struct xs_decoder *d)
{
    XS_TRY(top_up(d, &d->stored, read_stored, 2));
    if (!starts_with(&d->stored, "\x1F\x8B", 2))
        return XISHU_OK;
    d->gzipped = inflateInit2(&d->zlib, 16 + MAX_WBITS) == Z_OK;
    return d->gzipped ? XISHU_OK : XS_FAIL(XISHU_ERROR_MEMORY, "out of memory");
}

static xishu_status start_converter(struct xs_decoder *d)
{
    const struct queue *q = &d->unpacked;
    XS_TRY(top_up(d, &d->unpacked, read_unpacked, CHARACTER_BYTES));
    const bool utf32 = starts_with(q, "\xFF\xFE\0\0", 4) || starts_with(q, "\0\0\xFE\xFF", 4);
    if (!utf32 && !starts_with(q, "\xFF\xFE", 2) && !starts_with(q, "\xFE\xFF", 2))
        return XISHU_OK;
    const char *encoding = utf32 ? "UTF-32" : "UTF-16";
    d->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)d->converter == -1)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "this system's iconv cannot read %s", encoding);
    d->encoding = encoding;
    return XISHU_OK;
}

xishu_status xs_decoder_open(const xishu_source *source, const xishu_progress *progress,
                             struct xs_decoder **out)
{
    struct xs_decoder *d = *out = xs_alloc_zeroed(1, sizeof *d);
    if (!d)
        return XISHU_ERROR_MEMORY;
    d->source = *source;
    d->progress.listener = progress;
    d->descriptor = -1;
    if (!source->read) {
        struct stat file;
        XS_TRY(xs_open(source->name, O_RDONLY, &d->progress, &d->descriptor));
        d->file_bytes = fstat(d->descriptor, &file) == 0 ? file.st_size : 0;
    }
    XS_TRY(start_gunzip(d));
    return start_converter(d);
}

void xs_decoder_close(struct xs_decoder *d)
{
    if (!d)
        return;
    if (d->encoding)
        iconv_close(d->converter);
    if (d->gzipped)
        inflateEnd(&d->zlib);
    if (d->descriptor >= 0)
        close(d->descriptor);
    xs_free(d);
}

xishu_status xs_decoder_read(struct xs_decoder *d, char *to, size_t capacity, size_t *count,
                             bool *ended)
{
    for (*count = 0, *ended = false; capacity - *count >= CHARACTER_BYTES && !*ended;) {
        size_t more = 0;
        XS_TRY(read_utf8(d, to + *count, capacity - *count, &more));
        *count += more;
        *ended = more == 0;
    }
    return XISHU_OK;
}
