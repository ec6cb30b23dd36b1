/* Version, statuses and settings. Include xishu.h. */
#ifndef XISHU_CORE_H
#define XISHU_CORE_H

#include "acl/acl_base.h"

XISHU_BEGIN_DECLS

#define XISHU_VERSION "0.2.0"

/* After a failure, xishu_last_error names the argument and the value. */
typedef enum xishu_status {
    XISHU_OK = 0,
    XISHU_ERROR_VALUE = 1,       /* A bad pointer, size, shape or option. */
    XISHU_ERROR_TYPE = 2,        /* Value types that the call does not take, or not together. */
    XISHU_ERROR_INDEX = 3,       /* An index or offset out of range. */
    XISHU_ERROR_UNSUPPORTED = 4, /* Valid, but not offered. */
    XISHU_ERROR_MEMORY = 5,
    XISHU_ERROR_IO = 6,    /* The system could not read or write a file. */
    XISHU_ERROR_PARSE = 7, /* Stored data is malformed. */
    XISHU_ERROR_CANCELLED = 8
} xishu_status;

/* The library's version, which may be newer than XISHU_VERSION. */
XISHU_API const char *xishu_version(void);

/* The same text as aclGetRecentErrMsg. */
XISHU_API const char *xishu_last_error(void);

/* The instruction set in use: "avx512", "avx2", "neon" or "portable". XISHU_ISA caps it. */
XISHU_API const char *xishu_get_isa(void);

/* Sets the threads of later calls, for the whole process: 1 to 1024, or 0 for the default, which
 * is XISHU_NUM_THREADS or else the calling thread's OpenMP setting. While that is simply the number
 * of CPUs or of cores, the CPU quota of a container or service lowers it. */
XISHU_API xishu_status xishu_set_num_threads(int count);
XISHU_API int xishu_get_num_threads(void);

XISHU_END_DECLS

#endif
