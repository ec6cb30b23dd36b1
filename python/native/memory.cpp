/* Memory for large results. Faulting in a fresh page costs about ten times as much as writing it,
 * so the blocks of results that have died are kept for the next. The GIL guards them. */
#include <algorithm>
#include <memory>
#include <vector>

#include "acl/acl_rt.h"
#include "array.hpp"

namespace
{

const size_t most_idle_blocks = 16, most_idle_bytes = size_t{1} << 30;

struct Block {
    void *data;
    size_t size;
};

/* The oldest first. Never destroyed, since arrays may die after static objects do. */
std::vector<Block> &idle = *new std::vector<Block>;
size_t idle_bytes;

/* Eight sizes to each doubling, so that results of nearly one size share their blocks. */
size_t round_up(size_t size)
{
    size_t step = 1;
    while (step <= size / 16)
        step *= 2;
    return (size + step - 1) / step * step;
}

void trim(size_t blocks, size_t bytes)
{
    while (idle.size() > blocks || idle_bytes > bytes) {
        aclrtFreeHost(idle.front().data);
        idle_bytes -= idle.front().size;
        idle.erase(idle.begin());
    }
}

Block take(size_t size)
{
    /* The latest is the likeliest to be in cache. */
    const auto found =
        std::find_if(idle.rbegin(), idle.rend(), [&](Block block) { return block.size == size; });
    if (found != idle.rend()) {
        const Block block = *found;
        idle.erase(std::next(found).base());
        idle_bytes -= size;
        return block;
    }
    Block block = {nullptr, size};
    if (aclrtMallocHost(&block.data, size) != ACL_SUCCESS) {
        trim(0, 0);
        if (aclrtMallocHost(&block.data, size) != ACL_SUCCESS)
            throw_status(XISHU_ERROR_MEMORY);
    }
    return block;
}

void give_back(void *pointer) noexcept
{
    const std::unique_ptr<Block> block(static_cast<Block *>(pointer));
    if (block->size > most_idle_bytes) {
        aclrtFreeHost(block->data);
        return;
    }
    trim(most_idle_blocks - 1, most_idle_bytes - block->size);
    idle.push_back(*block);
    idle_bytes += block->size;
}

nb::object allocate(size_t size)
{
    Block *block = new Block(take(round_up(size)));
    return bytes_view(block->data, size, nb::capsule(block, give_back));
}

} // namespace

void bind_memory(nb::module_ &module)
{
    idle.reserve(most_idle_blocks); /* So that give_back cannot fail. */
    module.def("allocate", allocate);
    module.def("release_memory", [] {
        const size_t released = idle_bytes;
        trim(0, 0);
        return released;
    });
}
