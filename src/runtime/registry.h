/* The blocks and objects that callers hold, so that a stale or foreign pointer is an error. */
#ifndef XS_RUNTIME_REGISTRY_H
#define XS_RUNTIME_REGISTRY_H

#include "runtime/compiler.h"

enum xs_owned {
    XS_DEVICE_MEMORY,
    XS_ENDED_MEMORY, /* The device's from before a reset, which strict mode lets callers only free.
                      */
    XS_HOST_MEMORY,
    XS_CONTEXT,
    XS_EVENT,
    XS_EXECUTOR,
    XS_KINDS_OWNED
};

/* False, with the message set, if memory ran out. */
bool xs_register(const void *start, size_t bytes, enum xs_owned kind);

/* False unless `start` is where a live `kind` begins. */
bool xs_unregister(const void *start, enum xs_owned kind);
bool xs_is_registered(const void *start, enum xs_owned kind);
bool xs_any_registered(enum xs_owned kind);

/* The bytes from `pointer` to the end of the `kind` that holds it, or -1 if none does. */
int64_t xs_room_at(const void *pointer, enum xs_owned kind);

/* All XS_DEVICE_MEMORY becomes XS_ENDED_MEMORY. */
void xs_end_device_memory(void);

#endif
