#ifndef XS_API_ACL_DEVICE_H
#define XS_API_ACL_DEVICE_H

#include "xishu/core.h"

/* Under XISHU_STRICT, refuses a thread that has no device, or whose device has ended. */
xishu_status xs_check_device(void);

#endif
