/* Faulting in a fresh page costs about ten times as much as writing it, so the blocks of large
 * results that have died are kept for the next. The GIL guards them. */
#ifndef XISHU_PYTHON_RESULT_POOL_HPP
#define XISHU_PYTHON_RESULT_POOL_HPP

#include "binding.hpp"

/* An array of bytes, on 128, whose block returns to the pool when it dies. */
nb::object pooled_bytes(size_t size);

/* Frees the blocks that no result is using. Returns their bytes. */
size_t empty_pool();

#endif
