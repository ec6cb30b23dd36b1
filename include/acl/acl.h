/* The AscendCL runtime interface. Xishu is an independent implementation. */
#ifndef XISHU_ACL_ACL_H
#define XISHU_ACL_ACL_H

#include "acl/acl_base.h"
#include "acl/acl_rt.h"

XISHU_BEGIN_DECLS

/* Optional: everything works without it. `configPath` may be NULL and is not read. A second call
 * gives ACL_ERROR_REPEAT_INITIALIZE and does no harm. */
XISHU_API aclError aclInit(const char *configPath);

/* Waits for queued work and stops the thread that runs it. The library stays usable. */
XISHU_API aclError aclFinalize(void);

XISHU_END_DECLS

#endif
