#include "result_pool.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "acl/acl_rt.h"
#include "array.hpp"

namespace
{

const size_t most_idle_blocks = 64, most_idle_bytes = size_t{1} << 30;

/* Beyond this, the pool keeps only sizes that the program has come back for. */
const size_t bytes_kept_on_trust = 8 << 20;

/* A block that this many results have passed over is freed. */
const uint64_t patience = 1024;

struct Block {
    void *data;
    size_t size;
    bool recurs;        /* Its size was wanted again after a block of that size had died. */
    uint64_t last_used; /* By `results_made`. */
};

/* The oldest first. Never destroyed, since arrays may die after static objects do. */
std::vector<Block> &idle = *new std::vector<Block>;
size_t idle_bytes, live_bytes, peak_live_bytes;
uint64_t results_made;

/* Of the latest blocks that were freed, as a ring. */
std::array<size_t, most_idle_blocks> freed_sizes;
size_t next_freed;

/* Results of nearly one size, as from batches of graphs, share their blocks. */
bool suits(size_t block, size_t wanted)
{
    return block >= wanted && block - wanted <= wanted / 8;
}

void free_block(const Block &block)
{
    aclrtFreeHost(block.data);
    freed_sizes[next_freed++ % freed_sizes.size()] = block.size;
}

void free_oldest()
{
    free_block(idle.front());
    idle_bytes -= idle.front().size;
    idle.erase(idle.begin());
}

/* With its idle blocks, a program holds at most twice what its results have ever needed at once. */
void trim()
{
    const size_t budget =
        std::clamp(2 * peak_live_bytes - live_bytes, bytes_kept_on_trust, most_idle_bytes);
    while (!idle.empty() && (idle_bytes > budget || idle.size() > most_idle_blocks ||
                             results_made - idle.front().last_used > patience))
        free_oldest();
}

/* Whether a block of about this size was freed lately. Each answers for one new block. */
bool was_missed(size_t size)
{
    const auto found = std::find_if(freed_sizes.begin(), freed_sizes.end(), [&](size_t freed) {
        return suits(freed, size) || suits(size, freed);
    });
    return found != freed_sizes.end() && std::exchange(*found, 0);
}

Block take(size_t size)
{
    /* The latest is the likeliest to be in cache. */
    const auto found = std::find_if(idle.rbegin(), idle.rend(),
                                    [&](const Block &block) { return suits(block.size, size); });
    if (found != idle.rend()) {
        const Block block = {found->data, found->size, true, 0};
        idle.erase(std::next(found).base());
        idle_bytes -= block.size;
        return block;
    }
    Block block = {nullptr, size, was_missed(size), 0};
    if (aclrtMallocHost(&block.data, size) != ACL_SUCCESS) {
        empty_pool();
        if (aclrtMallocHost(&block.data, size) != ACL_SUCCESS)
            throw_status(XISHU_ERROR_MEMORY);
    }
    return block;
}

void give_back(void *pointer) noexcept
{
    const std::unique_ptr<Block> block(static_cast<Block *>(pointer));
    live_bytes -= block->size;
    const bool is_kept = block->recurs ? block->size <= most_idle_bytes
                                       : idle_bytes + block->size <= bytes_kept_on_trust;
    if (!is_kept) {
        free_block(*block);
        return;
    }
    block->last_used = results_made;
    idle.push_back(*block);
    idle_bytes += block->size;
    trim();
}

} // namespace

nb::object pooled_bytes(size_t size)
{
    idle.reserve(most_idle_blocks + 1); /* So that give_back cannot fail. */
    Block *block = new Block(take(size));
    results_made++;
    live_bytes += block->size;
    peak_live_bytes = std::max(peak_live_bytes, live_bytes);
    trim();
    return bytes_view(block->data, size, nb::capsule(block, give_back));
}

size_t empty_pool()
{
    const size_t released = idle_bytes;
    while (!idle.empty())
        free_oldest();
    freed_sizes.fill(0);
    peak_live_bytes = live_bytes;
    return released;
}
