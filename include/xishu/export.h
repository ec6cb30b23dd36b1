/* Linkage of the public functions. */
#ifndef XISHU_EXPORT_H
#define XISHU_EXPORT_H

/* A module that embeds the static library defines this as empty, and so exports none of it. */
#ifndef XISHU_API
#define XISHU_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define XISHU_BEGIN_DECLS extern "C" {
#define XISHU_END_DECLS }
#else
#define XISHU_BEGIN_DECLS
#define XISHU_END_DECLS
#endif

#endif
