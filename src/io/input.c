#include "io/input.h"

#include <string.h>
#include <strings.h>

#include "io/decoder.h"
#include "runtime/memory.h"

enum { CHUNK = 1 << 18 };

/* What bounds an endless or hugely compressed file: all its text may take this much, and this much
 * more for each word that is not in a comment. */
enum { FREE_MIB = 64, BYTES_PER_WORD = 256 };

struct xs_input {
    struct xs_decoder *decoder;
    xishu_source source;
    int64_t text_bytes, words, line;
    bool in_comment, file_ended, text_ended;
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

static bool is_comment_mark(char c)
{
    return c == '%' || c == '#';
}

/* The banner starts like a comment, but its words are read. */
static bool starts_comment(const char *c)
{
    static const char banner[] = "MatrixMarket";
    return is_comment_mark(*c) && strncasecmp(c + 1 + (c[1] == '%'), banner, strlen(banner)) != 0;
}

/* The ASCII for a character that word processors and web pages put in its place, or 0. */
static char stand_in(unsigned code)
{
    if (code == 0xA0 || (code >= 0x2000 && code <= 0x200B) || code == 0x202F || code == 0x3000 ||
        code == 0xFEFF)
        return ' ';
    return code == 0x2212 ? '-' : 0;
}

/* Replaces the stand-ins outside comments, in place, and returns the text's new end. */
static char *narrow_utf8(char *text, const char *end, bool in_comment)
{
    unsigned char seen = 0;
    for (const char *c = text; c < end; c++)
        seen |= (unsigned char)*c;
    if (seen < 0x80)
        return (char *)end;

    for (const unsigned char *c = (unsigned char *)text; (const char *)c < end;) {
        in_comment = in_comment ? !is_line_end((char)*c) : starts_comment((const char *)c);
        const int length = in_comment ? 1 : *c == 0xC2 ? 2 : *c >> 4 == 0xE ? 3 : 1;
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

/* Keeps the unread text, at most one word, and adds more after it. */
static xishu_status refill(struct xs_input *in)
{
    const size_t kept = (size_t)(in->end - in->next);
    char *fresh = (char *)memmove(in->text, in->next, kept) + kept;
    size_t count;
    in->next = in->text;
    in->end = fresh;
    XS_TRY(xs_decoder_read(in->decoder, fresh, CHUNK, &count, &in->file_ended));

    fresh[count] = '\n';
    /* From the start, as a character may have been cut in two. */
    in->end = narrow_utf8(in->next, fresh + count, in->in_comment);
    memset(in->end, '\n', sizeof(uint64_t));

    in->text_bytes += (int64_t)count;
    if (in->text_bytes > (FREE_MIB << 20) + BYTES_PER_WORD * in->words)
        return XS_FAIL(XISHU_ERROR_PARSE, "there are over %d MiB of comments or blank space",
                       FREE_MIB);
    return XISHU_OK;
}

xishu_status xs_input_open(const xishu_source *source, const xishu_progress *progress,
                           struct xs_input **out)
{
    *out = NULL;
    struct xs_input *in = xs_alloc(1, sizeof *in);
    if (!in)
        return XISHU_ERROR_MEMORY;
    memset(in, 0, offsetof(struct xs_input, text));
    in->source = *source;
    in->line = 1;
    in->next = in->end = in->text;

    xishu_status status = xs_decoder_open(source, progress, &in->decoder);
    if (status == XISHU_OK)
        status = refill(in);
    if (status == XISHU_OK)
        *out = in;
    else
        xs_input_close(in);
    return status;
}

void xs_input_close(struct xs_input *in)
{
    if (in) {
        xs_decoder_close(in->decoder);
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

static xishu_status hand_over_comment(const struct xs_input *in, const char *text, int64_t bytes)
{
    if (in->source.comment && bytes > 0 && in->source.comment(in->source.context, text, bytes) != 0)
        return XS_FAIL(XISHU_ERROR_CANCELLED, "cancelled");
    return XISHU_OK;
}

static xishu_status read_comment(struct xs_input *in)
{
    in->next++;
    for (in->in_comment = true; in->in_comment;) {
        const char *start = in->next;
        while (!is_line_end(*in->next))
            in->next++;
        XS_TRY(hand_over_comment(in, start, in->next - start));
        in->in_comment = in->next == in->end && !in->file_ended;
        if (in->in_comment)
            XS_TRY(refill(in));
    }
    return hand_over_comment(in, "\n", 1);
}

xishu_status xs_input_skip_comment(struct xs_input *in)
{
    for (;;) {
        while (is_blank(*in->next))
            in->next++;
        /* The last two bytes could be the start of a blank. */
        if (LIKELY(in->end - in->next > 2) || in->file_ended)
            return is_comment_mark(*in->next) ? read_comment(in) : XISHU_OK;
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
