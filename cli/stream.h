/* Bytes from a file, or from a layer of packing over another stream. Damage ends the program. */
#ifndef XISHU_CLI_STREAM_H
#define XISHU_CLI_STREAM_H

#include <stdbool.h>
#include <stddef.h>

struct stream;

/* `name` is for messages. */
struct stream *stream_of_file(int descriptor, const char *name);

/* These take over `below`. Bytes that are not packed pass through. */
struct stream *decompressed(struct stream *below);
struct stream *unarchived(struct stream *below);

/* For an unarchived stream: whether it has members, or else is itself the only file. */
bool is_archive(const struct stream *s);

/* Moves to the next regular file, and gives its name. NULL after the last. */
const char *next_member(struct stream *s);

/* The current member. The archive stays open when this is closed. */
struct stream *stream_of_member(struct stream *archive, const char *name);

/* Gives 0 only at the end, and only once every checksum has held. */
size_t read_stream(struct stream *s, void *to, size_t capacity);

void close_stream(struct stream *s);

#endif
