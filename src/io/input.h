/* Text from a file, as words and lines, whatever its compression, encoding or line ends. */
#ifndef XS_IO_INPUT_H
#define XS_IO_INPUT_H

#include <stdbool.h>

#include "runtime/error.h"
#include "xishu/files.h"

/* The longest word. A line may have any length: a .smtx file has three. */
enum { XS_MAX_WORD = 1100 };

struct xs_input;

/* The text is followed by white space, and is valid until the next word is read. */
struct xs_word {
    const char *text;
    int64_t length; /* 0 at the end of a line. As an int, it stalls each load of the pair. */
};

xishu_status xs_input_open(const xishu_source *source, const xishu_progress *progress,
                           struct xs_input **out);
void xs_input_close(struct xs_input *in);

/* The next word of the current line. */
xishu_status xs_input_word(struct xs_input *in, struct xs_word *word);

/* Drops the rest of the current line, and moves to the next, if there is one. */
xishu_status xs_input_next_line(struct xs_input *in);

/* The common case of that: moves only if the line ends here and the next starts like a number. */
bool xs_input_step_to_number(struct xs_input *in);

/* If what follows on this line starts with % or #, hands it to the source as a comment. */
xishu_status xs_input_skip_comment(struct xs_input *in);

/* Whether the text is used up. */
bool xs_input_ended(const struct xs_input *in);
int64_t xs_input_line_number(const struct xs_input *in);

#endif
