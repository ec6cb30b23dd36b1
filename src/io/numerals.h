/* Numbers as text, in any locale. A word is read whole or not at all. */
#ifndef XS_IO_NUMERALS_H
#define XS_IO_NUMERALS_H

#include "io/input.h"

enum { XS_NUMERAL_BYTES = 32 };

/* `what` names the word in the message. Both take an empty word for a missing one. */

/* Also takes 3.0 and 3e0, as programs that keep everything in floating point write them. */
xishu_status xs_parse_integer(struct xs_word word, const char *what, long double *out);

/* Also takes Fortran's 1.5D+02 and 1.5+100, and inf and nan. Rounds correctly. */
xishu_status xs_parse_real(struct xs_word word, const char *what, double *out);

/* An integer in [lo, hi]. */
xishu_status xs_parse_index(struct xs_word word, const char *what, int64_t lo, int64_t hi,
                            int64_t *out);

/* Fails with "`what` is 'word', `complaint`". */
xishu_status xs_bad_word(struct xs_word word, const char *what, const char *complaint);

/* These write at most XS_NUMERAL_BYTES, unterminated, and return the end. A real gets the fewest
 * digits, from 15 to 17, that read back exactly. */
char *xs_print_count(char *to, uint64_t x);
char *xs_print_integer(char *to, long double x);
char *xs_print_real(char *to, double x);

#endif
