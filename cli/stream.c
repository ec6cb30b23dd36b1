#include "stream.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "acl/acl.h"
#include "cli.h"

enum { BLOCK = 1 << 16, TAR_RECORD = 512, MAX_PADDING = 64 << 20 };

struct stream {
    size_t (*supply)(struct stream *s); /* Puts the next bytes in `block`. */
    const char *name;
    struct stream *below;
    int descriptor;
    FILE *copy; /* Of a zip archive that came through a pipe. */
    z_stream zlib;
    struct archive *archive;
    struct archive_entry *first; /* Read to learn the format, and not yet handed out. */
    bool inside_member, ended, borrowed;
    int64_t supplied, content_end; /* The second leaves out trailing zeros. */
    char *next;
    size_t left;
    char block[BLOCK];
};

static struct stream *new_stream(size_t (*supply)(struct stream *), const char *name,
                                 struct stream *below)
{
    struct stream *s = allocate(1, 1, sizeof *s, "a buffer");
    s->supply = supply;
    s->name = name;
    s->below = below;
    return s;
}

/* How many bytes are ready at s->next: none only at the end. */
static size_t ready(struct stream *s)
{
    if (s->left > 0 || s->ended)
        return s->left;
    s->next = s->block;
    s->left = s->supply(s);
    s->ended = s->left == 0;
    size_t content = s->left;
    while (content > 0 && s->block[content - 1] == 0)
        content--;
    if (content > 0)
        s->content_end = s->supplied + (int64_t)content;
    s->supplied += (int64_t)s->left;
    return s->left;
}

static const char *take(struct stream *s, size_t count)
{
    s->left -= count;
    s->next += count;
    return s->next - count;
}

static bool starts_with(struct stream *s, const char *mark)
{
    return ready(s) >= strlen(mark) && memcmp(s->next, mark, strlen(mark)) == 0;
}

size_t read_stream(struct stream *s, void *to, size_t capacity)
{
    const size_t count = ready(s) < capacity ? s->left : capacity;
    memcpy(to, take(s, count), count);
    return count;
}

void close_stream(struct stream *s)
{
    while (s) {
        struct stream *below = s->below;
        inflateEnd(&s->zlib);
        if (!s->borrowed)
            archive_read_free(s->archive);
        if (s->copy)
            fclose(s->copy);
        aclrtFreeHost(s);
        s = below;
    }
}

/* ---- Files ---- */

static size_t supply_from_file(struct stream *s)
{
    size_t filled = 0;
    while (filled < BLOCK && s->descriptor >= 0) {
        const ssize_t count = read(s->descriptor, s->block + filled, BLOCK - filled);
        if (count > 0)
            filled += (size_t)count;
        else if (count == 0)
            s->descriptor = -1; /* A terminal would wait for a second end. */
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = s->descriptor, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            fail(EXIT_FAILURE, "%s: cannot read: %s", s->name, strerror(errno));
    }
    return filled;
}

struct stream *stream_of_file(int descriptor, const char *name)
{
    struct stream *s = new_stream(supply_from_file, name, NULL);
    s->descriptor = descriptor;
    return s;
}

/* ---- gzip, whose checksum libarchive does not check ---- */

static size_t supply_from_gzip(struct stream *s)
{
    z_stream *z = &s->zlib;
    z->next_out = (Bytef *)s->block;
    z->avail_out = BLOCK;
    while (z->avail_out > 0 && (ready(s->below) > 0 || s->inside_member)) {
        if (!s->inside_member && *s->below->next == 0) { /* Padding, as on a tape. */
            take(s->below, 1);
            continue;
        }
        z->next_in = (Bytef *)s->below->next;
        z->avail_in = (uInt)s->below->left;
        const int code = inflate(z, Z_NO_FLUSH);
        if (code != Z_OK && code != Z_STREAM_END)
            fail(EXIT_FAILURE, "%s: the gzip data is %s", s->name,
                 code == Z_BUF_ERROR ? "cut short" : "damaged");
        take(s->below, s->below->left - z->avail_in);
        s->inside_member = code == Z_OK;
        if (!s->inside_member)
            inflateReset(z);
    }
    return BLOCK - z->avail_out;
}

static struct stream *gunzipped(struct stream *below)
{
    struct stream *s = new_stream(supply_from_gzip, below->name, below);
    if (inflateInit2(&s->zlib, 16 + MAX_WBITS) != Z_OK)
        fail(EXIT_FAILURE, "out of memory");
    return s;
}

/* ---- libarchive ---- */

__attribute__((noreturn)) static void fail_unpacking(const struct stream *s)
{
    const char *cause = archive_error_string(s->archive);
    cause = cause ? cause : "it cannot be unpacked";
    fail(EXIT_FAILURE, "%s: damaged or cut short: %.*s", s->name, (int)strcspn(cause, "\n"), cause);
}

/* libarchive stops without a word at what it does not recognise, such as a damaged member. Reading
 * on also reaches the checksums of the layers below. */
static void expect_only_padding(struct stream *s)
{
    struct stream *below = s->below;
    const int64_t used = archive_filter_bytes(s->archive, -1);
    do {
        take(below, ready(below));
        if (below->content_end > used || below->supplied > used + MAX_PADDING)
            fail(EXIT_FAILURE, "%s: damaged: there is data after the end", s->name);
    } while (!below->ended);
}

static size_t supply_from_archive(struct stream *s)
{
    const la_ssize_t count = archive_format(s->archive) == ARCHIVE_FORMAT_EMPTY
                                 ? 0
                                 : archive_read_data(s->archive, s->block, BLOCK);
    if (count < 0)
        fail_unpacking(s);
    if (count == 0 && s->below)
        expect_only_padding(s);
    return (size_t)count;
}

static la_ssize_t feed_archive(struct archive *archive, void *below, const void **bytes)
{
    (void)archive;
    const size_t count = ready(below);
    *bytes = take(below, count);
    return (la_ssize_t)count;
}

/* NULL at the end. */
static struct archive_entry *next_entry(struct stream *s)
{
    struct archive_entry *entry;
    const int code = archive_read_next_header(s->archive, &entry);
    if (code == ARCHIVE_EOF)
        return NULL;
    /* A name in another character set draws a warning. */
    if ((code != ARCHIVE_OK && code != ARCHIVE_WARN) || !archive_entry_pathname(entry))
        fail_unpacking(s);
    if (archive_entry_is_encrypted(entry))
        fail(EXIT_FAILURE, "%s: the archive is encrypted; unpack it first", s->name);
    return entry;
}

static struct stream *new_layer(struct stream *below)
{
    struct stream *s = new_stream(supply_from_archive, below->name, below);
    s->archive = archive_read_new();
    if (!s->archive)
        fail(EXIT_FAILURE, "out of memory");
    return s;
}

static struct stream *start_layer(struct stream *s)
{
    archive_read_support_format_raw(s->archive);
    archive_read_support_format_empty(s->archive);
    if (archive_read_open(s->archive, s->below, NULL, feed_archive, NULL) != ARCHIVE_OK)
        fail_unpacking(s);
    s->first = next_entry(s);
    return s;
}

/* A zip archive's list of members is at its end, so it is read from a file. */
static bool is_zip(struct stream *s)
{
    return starts_with(s, "PK\3\4") || starts_with(s, "PK\5\6");
}

static struct stream *start_zip(struct stream *s)
{
    struct stream *below = s->below;
    int file = below->descriptor;
    if (below->supply != supply_from_file || lseek(file, 0, SEEK_CUR) != below->supplied) {
        s->copy = tmpfile();
        for (size_t count; s->copy && !ferror(s->copy) && (count = ready(below)) > 0;)
            fwrite(take(below, count), 1, count, s->copy);
        if (!s->copy || ferror(s->copy) || fflush(s->copy) != 0)
            fail(EXIT_FAILURE, "%s: cannot copy to a temporary file: %s", s->name, strerror(errno));
        file = fileno(s->copy);
    }
    lseek(file, 0, SEEK_SET);
    archive_read_support_format_zip_seekable(s->archive);
    if (archive_read_open_fd(s->archive, file, BLOCK) != ARCHIVE_OK)
        fail_unpacking(s);
    s->first = next_entry(s);
    return s;
}

struct stream *decompressed(struct stream *below)
{
    if (starts_with(below, "\x1F\x8B"))
        return gunzipped(below);
    if (is_zip(below))
        return below;
    struct stream *s = new_layer(below);
    archive_read_support_filter_bzip2(s->archive);
    archive_read_support_filter_xz(s->archive);
    archive_read_support_filter_zstd(s->archive);
    return start_layer(s);
}

struct stream *unarchived(struct stream *below)
{
    struct stream *s = new_layer(below);
    if (is_zip(below))
        return start_zip(s);
    archive_read_support_format_tar(s->archive);
    return start_layer(s);
}

bool is_archive(const struct stream *s)
{
    const int format = archive_format(s->archive);
    return format != ARCHIVE_FORMAT_RAW && format != ARCHIVE_FORMAT_EMPTY;
}

static void check_end_of_tar(struct stream *s)
{
    if (archive_filter_bytes(s->archive, 0) - archive_read_header_position(s->archive) < TAR_RECORD)
        fail(EXIT_FAILURE, "%s: the archive is cut short", s->name);
    expect_only_padding(s);
}

const char *next_member(struct stream *s)
{
    struct archive_entry *entry = s->inside_member ? next_entry(s) : s->first;
    s->inside_member = true;
    while (entry && (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry)))
        entry = next_entry(s);
    if (!entry && (archive_format(s->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR)
        check_end_of_tar(s);
    return entry ? archive_entry_pathname(entry) : NULL;
}

struct stream *stream_of_member(struct stream *archive, const char *name)
{
    struct stream *s = new_stream(supply_from_archive, name, NULL);
    s->archive = archive->archive;
    s->borrowed = true;
    return s;
}
