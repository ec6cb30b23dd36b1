/* Error codes and value types. */
#ifndef XISHU_ACL_ACL_BASE_H
#define XISHU_ACL_ACL_BASE_H

#include <stddef.h>
#include <stdint.h>

#include "xishu/export.h"

XISHU_BEGIN_DECLS

typedef int aclError;

#define ACL_SUCCESS 0
#define ACL_ERROR_NONE 0
#define ACL_ERROR_INVALID_PARAM 100000
#define ACL_ERROR_UNINITIALIZE 100001
#define ACL_ERROR_REPEAT_INITIALIZE 100002
#define ACL_ERROR_UNSUPPORTED_DATA_TYPE 100026
#define ACL_ERROR_REPEAT_FINALIZE 100037
#define ACL_ERROR_BAD_ALLOC 200000
#define ACL_ERROR_API_NOT_SUPPORT 200001
#define ACL_ERROR_INVALID_DEVICE 200002
#define ACL_ERROR_FEATURE_UNSUPPORTED 200006
#define ACL_ERROR_INTERNAL_ERROR 500000

typedef void *aclrtStream;
typedef void *aclrtEvent;
typedef void *aclrtContext;

typedef enum aclDataType {
    ACL_DT_UNDEFINED = -1,
    ACL_FLOAT = 0,
    ACL_FLOAT16 = 1,
    ACL_INT8 = 2,
    ACL_INT32 = 3,
    ACL_UINT8 = 4,
    ACL_INT16 = 6,
    ACL_UINT16 = 7,
    ACL_UINT32 = 8,
    ACL_INT64 = 9,
    ACL_UINT64 = 10,
    ACL_DOUBLE = 11,
    ACL_BOOL = 12,
    ACL_STRING = 13,
    ACL_COMPLEX64 = 16,
    ACL_COMPLEX128 = 17,
    ACL_BF16 = 27
} aclDataType;

typedef enum aclFormat {
    ACL_FORMAT_UNDEFINED = -1,
    ACL_FORMAT_NCHW = 0,
    ACL_FORMAT_NHWC = 1,
    ACL_FORMAT_ND = 2,
    ACL_FORMAT_FRACTAL_NZ = 29,
    ACL_FORMAT_NCDHW = 30,
    ACL_FORMAT_NCL = 47
} aclFormat;

/* The bits of an IEEE binary16 number. */
typedef uint16_t aclFloat16;

XISHU_API float aclFloat16ToFloat(aclFloat16 value);

/* Rounds to nearest, ties to even. */
XISHU_API aclFloat16 aclFloatToFloat16(float value);

/* Bytes in one value, or 0 for a type that has no fixed size. */
XISHU_API size_t aclDataTypeSize(aclDataType dataType);

/* Why this thread's latest failed call failed, whichever header declares it; "" if none has.
 * The text is valid until the thread's next failure. */
XISHU_API const char *aclGetRecentErrMsg(void);

XISHU_END_DECLS

#endif
