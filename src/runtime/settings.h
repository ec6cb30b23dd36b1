/* Process-wide settings, which start from the XISHU_* environment variables. */
#ifndef XS_RUNTIME_SETTINGS_H
#define XS_RUNTIME_SETTINGS_H

#include "runtime/cpu.h"
#include "xishu/core.h"

enum { XS_MAX_THREADS = 1024 };

/* Fails if a variable has a value that means nothing. Whatever makes a handle or a matrix calls
 * this, so that a typing mistake is not ignored. */
xishu_status xs_check_environment(void);

/* The widest instruction set that this processor runs, up to the cap. */
enum xs_isa xs_isa(void);
void xs_cap_isa(enum xs_isa cap);

/* Whether the acl* functions refuse what the NPU's specifications refuse. */
bool xs_strict(void);
void xs_set_strict(bool strict);

/* Read this on the calling thread and copy it into the job: OpenMP's setting is per thread. */
int xs_threads(void);
void xs_set_threads(int count);

#endif
