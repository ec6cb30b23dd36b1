#include "input.h"

#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"

static const uint8_t *next, *end;
static void *arrays[256];
static size_t array_count;

void start_input(const uint8_t *data, size_t size)
{
    next = data;
    end = data + size;
    while (array_count > 0)
        free(arrays[--array_count]);
}

bool has_input(void)
{
    return next < end;
}

static int next_byte(void)
{
    return has_input() ? *next++ : 0;
}

int choose(int count)
{
    const int low = next_byte();
    return (count > 256 ? low + 256 * next_byte() : low) % count;
}

int64_t hostile_number(void)
{
    static const int bits[] = {0, 8, 16, 30, 31, 32, 47, 48, 62, 63};
    const uint64_t edge = (uint64_t)1 << bits[choose(sizeof bits / sizeof *bits)];
    const uint64_t near = edge + (uint64_t)choose(48) - 8;
    return (int64_t)(choose(4) == 3 ? -near : near);
}

void *array(int64_t count, size_t size)
{
    EXPECT(array_count < sizeof arrays / sizeof *arrays);
    return arrays[array_count++] = count ? calloc((size_t)count, size) : NULL;
}

xishu_dense matrix(aclDataType type, int64_t rows, int64_t cols)
{
    return xishu_row_major(array(rows * cols, aclDataTypeSize(type)), type, rows, cols);
}

xishu_dense filled_matrix(aclDataType type, int64_t rows, int64_t cols)
{
    const xishu_dense whole = matrix(ACL_INT8, rows, cols), out = matrix(type, rows, cols);
    for (int64_t i = 0; i < rows * cols; i++)
        ((int8_t *)whole.data)[i] = (int8_t)(i * 7 % 5 - 2);
    EXPECT(xishu_dense_copy(&whole, &out) == XISHU_OK);
    return out;
}

void expect(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "Expected %s. The last error: %s\n", what, xishu_last_error());
    abort();
}
