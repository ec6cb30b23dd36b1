/* Turns a fuzzer's bytes into choices and arrays. */
#ifndef TESTS_FUZZ_INPUT_H
#define TESTS_FUZZ_INPUT_H

#include <stdbool.h>
#include <stdint.h>

#include "xishu.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Also frees the last input's arrays. Once the bytes run out, every choice is the first. */
void start_input(const uint8_t *data, size_t size);
bool has_input(void);

/* From 0 to count - 1, for a count of at most 65536. */
int choose(int count);

/* A small number, or one at the edge of some integer type. */
int64_t hostile_number(void);

/* Zeroed, and of exactly this size, so that AddressSanitizer sees any step outside. */
void *array(int64_t count, size_t size);
xishu_dense matrix(aclDataType type, int64_t rows, int64_t cols);

/* Small whole numbers, which every type multiplies exactly. */
xishu_dense filled_matrix(aclDataType type, int64_t rows, int64_t cols);

/* Stops the run, with the library's last message, unless `holds`. */
#define EXPECT(holds) expect(holds, #holds)
void expect(bool holds, const char *what);

#endif
