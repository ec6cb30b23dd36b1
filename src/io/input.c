#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "io/progress.h"
#include "runtime/memory.h"

enum { CHUNK = 1 << 18 };

/* What bounds an endless or hugely compressed file: all its text may take this much, and this much
 * more for each word that is not in a comment. */
enum { FREE_MIB = 64, BYTES_PER_WORD = 256 };

enum encoding { UNKNOWN, BYTES, UTF16_LITTLE, UTF16_BIG };

struct xs_input {
    gzFile file;
    int64_t file_bytes, text_bytes, words, line;
    const xishu_progress *progress;
    enum encoding encoding;
    bool file_ended, text_ended;
    char *next, *end; /* The unread text. Eight line feeds follow it, and stop every scan. */
    char text[XS_MAX_WORD + CHUNK + sizeof(uint64_t)];
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\f' || c == '\v' || c == '\x1A' /* DOS's end of file */;
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

/* The usual wrong files, which would otherwise be reported as a first word of gibberish. */
static xishu_status check_not_packed(const char *bytes, int count)
{
    static const struct {
        int offset;
        const char *mark, *kind;
    } packings[] = {{257, "ustar", "tar"},
                    {0, "PK\3\4", "zip"},
                    {0, "BZh", "bzip2"},
                    {0, "\3757zXZ", "xz"},
                    {0, "(\xB5/\xFD", "zstd"}};
    const bool text = !memchr(bytes, '\0', (size_t)xs_min(count, 257));
    for (size_t i = 0; i < COUNT_OF(packings); i++) {
        const int offset = packings[i].offset, length = (int)strlen(packings[i].mark);
        /* A comment could spell tar's mark, but has no padding before it. */
        if (count >= offset + length && !(offset > 0 && text) &&
            memcmp(bytes + offset, packings[i].mark, (size_t)length) == 0)
            return XS_FAIL(XISHU_ERROR_PARSE, "the file is packed with %s; unpack it first",
                           packings[i].kind);
    }
    return XISHU_OK;
}

/* Notes the encoding, and returns the length of its byte-order mark. */
static int detect_encoding(struct xs_input *in, const char *bytes, int count)
{
    const bool little = count >= 2 && memcmp(bytes, "\xFF\xFE", 2) == 0;
    const bool big = count >= 2 && memcmp(bytes, "\xFE\xFF", 2) == 0;
    in->encoding = BYTES;
    if (little || (count >= 2 && bytes[0] && !bytes[1]))
        in->encoding = UTF16_LITTLE;
    else if (big || (count >= 2 && !bytes[0] && bytes[1]))
        in->encoding = UTF16_BIG;
    if (count >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0)
        return 3;
    return little || big ? 2 : 0;
}

/* The ASCII for a character that word processors and web pages put in its place, or 0. */
static char stand_in(unsigned code)
{
    if (code == 0xA0 || (code >= 0x2000 && code <= 0x200B) || code == 0x202F || code == 0x3000 ||
        code == 0xFEFF)
        return ' ';
    return code == 0x2212 ? '-' : 0;
}

/* Only comments can hold other characters, so those need not survive. */
static int narrow_utf16(char *bytes, int count, bool big_endian)
{
    const unsigned char *from = (const unsigned char *)bytes;
    for (int i = 0; i + 1 < count; i += 2) {
        const unsigned code = from[i + big_endian] | (unsigned)from[i + !big_endian] << 8;
        bytes[i / 2] = (char)(code < 0x80 ? (char)code : stand_in(code) ? stand_in(code) : '?');
    }
    return count / 2;
}

/* Replaces UTF-8's stand-ins, in place, for text that starts and ends between characters. */
static char *narrow_utf8(char *text, const char *end)
{
    unsigned char seen = 0;
    for (const char *c = text; c < end; c++)
        seen |= (unsigned char)*c;
    if (seen < 0x80)
        return (char *)end;

    for (const unsigned char *c = (unsigned char *)text; (const char *)c < end;) {
        const int length = *c == 0xC2 ? 2 : *c >> 4 == 0xE ? 3 : 1;
        char ascii = 0;
        if (length > 1 && end - (const char *)c >= length && c[1] >> 6 == 2 &&
            c[length - 1] >> 6 == 2)
            ascii = stand_in(length == 2 ? c[1]
                                         : (c[0] & 15U) << 12 | (c[1] & 63U) << 6 | (c[2] & 63U));
        *text++ = (char)(ascii ? ascii : (char)*c);
        c += ascii ? length : 1;
    }
    return text;
}

static xishu_status read_bytes(struct xs_input *in, char *to, int *count)
{
    int code;
    *count = gzread(in->file, to, CHUNK);
    const int system_error = errno;
    gzerror(in->file, &code);
    if (code == Z_ERRNO)
        return XS_FAIL(XISHU_ERROR_IO, "cannot read: %s", strerror(system_error));
    if (code == Z_MEM_ERROR)
        return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory while decompressing");
    if (code != Z_OK || *count < 0)
        return XS_FAIL(XISHU_ERROR_PARSE, "the gzip data is %s",
                       code == Z_BUF_ERROR ? "cut short" : "damaged");
    in->file_ended = *count < CHUNK;
    return xs_report(in->progress, in->file_ended ? in->file_bytes : gzoffset(in->file),
                     in->file_bytes);
}

/* Keeps the unread text, at most one word, and adds more after it. */
static xishu_status refill(struct xs_input *in)
{
    const size_t kept = (size_t)(in->end - in->next);
    char *fresh = (char *)memmove(in->text, in->next, kept) + kept;
    int count;
    in->next = in->text;
    in->end = fresh;
    XS_TRY(read_bytes(in, fresh, &count));

    if (in->encoding == UNKNOWN) {
        XS_TRY(check_not_packed(fresh, count));
        in->next = fresh += detect_encoding(in, fresh, count);
    }
    count -= (int)(fresh - in->end);
    if (in->encoding == BYTES) /* From the start, as a character may have been cut in two. */
        in->end = narrow_utf8(in->next, fresh + count);
    else
        in->end = fresh + narrow_utf16(fresh, count, in->encoding == UTF16_BIG);
    memset(in->end, '\n', sizeof(uint64_t));

    in->text_bytes += count;
    if (in->text_bytes > (FREE_MIB << 20) + BYTES_PER_WORD * in->words)
        return XS_FAIL(XISHU_ERROR_PARSE, "there are over %d MiB of comments or blank space",
                       FREE_MIB);
    return XISHU_OK;
}

xishu_status xs_input_open(const char *path, const xishu_progress *progress, struct xs_input **out)
{
    *out = NULL;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return XS_FAIL(XISHU_ERROR_IO, "cannot open: %s", strerror(errno));

    struct xs_input *in = xs_alloc(1, sizeof *in);
    gzFile file = in ? gzdopen(descriptor, "rb") : NULL;
    if (!file) {
        close(descriptor);
        xs_free(in);
        return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory");
    }
    struct stat about;
    gzbuffer(file, CHUNK / 2);
    memset(in, 0, offsetof(struct xs_input, text));
    in->file = file;
    in->file_bytes = fstat(descriptor, &about) == 0 ? about.st_size : 0;
    in->line = 1;
    in->progress = progress;
    in->next = in->end = in->text;

    const xishu_status status = refill(in);
    if (status == XISHU_OK)
        *out = in;
    else
        xs_input_close(in);
    return status;
}

void xs_input_close(struct xs_input *in)
{
    if (in) {
        gzclose(in->file);
        xs_free(in);
    }
}

/* The first space or control character, sought eight bytes at a time. */
static char *skip_printing(char *c)
{
    const uint64_t each_byte = 0x0101010101010101;
    for (uint64_t bytes;; c += sizeof bytes) {
        memcpy(&bytes, c, sizeof bytes);
        const uint64_t found = (bytes - '!' * each_byte) & ~bytes & 0x80 * each_byte;
        if (found)
            return c + __builtin_ctzll(found) / 8;
    }
}

xishu_status xs_input_word(struct xs_input *in, struct xs_word *word)
{
    for (;;) {
        char *start = in->next;
        while (is_blank(*start))
            start++;
        char *stop = skip_printing(start);
        while (!is_blank(*stop) && !is_line_end(*stop))
            stop = skip_printing(stop + 1);
        if (stop - start > XS_MAX_WORD)
            return XS_FAIL(XISHU_ERROR_PARSE, "a word is longer than %d characters", XS_MAX_WORD);
        if (LIKELY(stop < in->end || in->file_ended)) {
            *word = (struct xs_word){start, stop - start};
            in->next = stop;
            in->words += stop > start;
            return XISHU_OK;
        }
        in->next = start;
        XS_TRY(refill(in));
    }
}

static xishu_status reach_line_end(struct xs_input *in)
{
    for (;;) {
        while (!is_line_end(*in->next))
            in->next++;
        /* A line end is up to three characters: CR CR LF is what a doubled conversion leaves. */
        if (LIKELY(in->end - in->next > 3) || in->file_ended)
            return XISHU_OK;
        XS_TRY(refill(in));
    }
}

xishu_status xs_input_skip_comment(struct xs_input *in)
{
    for (;;) {
        while (is_blank(*in->next))
            in->next++;
        if (LIKELY(in->next < in->end) || in->file_ended)
            return *in->next == '%' || *in->next == '#' ? reach_line_end(in) : XISHU_OK;
        XS_TRY(refill(in));
    }
}

xishu_status xs_input_next_line(struct xs_input *in)
{
    XS_TRY(reach_line_end(in));
    const size_t left = (size_t)(in->end - in->next);
    if (left >= 3 && memcmp(in->next, "\r\r\n", 3) == 0)
        in->next += 3;
    else if (left >= 2 && memcmp(in->next, "\r\n", 2) == 0)
        in->next += 2;
    else if (left >= 1)
        in->next++;
    in->text_ended = in->next == in->end && in->file_ended;
    in->line += !in->text_ended;
    return XISHU_OK;
}

bool xs_input_step_to_number(struct xs_input *in)
{
    char *c = in->next + (*in->next == '\r');
    if (*c != '\n' || c[1] < '+' || c[1] > '9')
        return false;
    in->next = c + 1;
    in->line++;
    return true;
}

bool xs_input_ended(const struct xs_input *in)
{
    return in->text_ended;
}

int64_t xs_input_line_number(const struct xs_input *in)
{
    return in->line;
}
