/* Working memory that a calling thread keeps between calls, since a fresh page costs about ten
 * times as much to fault in as to write. */
#ifndef XS_RUNTIME_SCRATCH_H
#define XS_RUNTIME_SCRATCH_H

#include "runtime/compiler.h"

/* At least `bytes`, aligned like xs_alloc, with any contents. It is valid until this thread next
 * asks, so an operator asks once, before it writes output, and shares it out among its workers.
 * NULL, with the message set, on failure. */
void *xs_scratch(int64_t bytes);

/* Gives this thread's scratch back. That also happens when the thread ends. */
void xs_scratch_release(void);

/* Gives it back only if there is too much to keep. */
void xs_scratch_trim(void);

/* Lets this thread make other calls in the middle of one, whose scratch stays valid meanwhile. */
struct xs_scratch {
    void *block;
    int64_t capacity;
};
struct xs_scratch xs_scratch_set_aside(void);
void xs_scratch_take_back(struct xs_scratch aside);

/* Lays arrays out in one block: returns the offset for `bytes` more, on a line of their own. */
static inline int64_t xs_place(int64_t *total, int64_t bytes)
{
    const int64_t offset = *total;
    *total += xs_round_up(bytes, XS_CACHE_LINE);
    return offset;
}

#endif
