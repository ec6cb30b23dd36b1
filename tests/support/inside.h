/* The little that tests of the public interface need from inside the library. Of the support code,
 * only inside.c sees the library's own headers. */
#ifndef TESTS_INSIDE_H
#define TESTS_INSIDE_H

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#include "acl/acl.h"

/* ---- Settings that users make in the environment ---- */

/* Strict mode also gets the device that it asks for. Blocks, streams and events must be released in
 * the mode that made them. */
void set_strict(bool strict);

/* Runs its body under each instruction set that this processor has. */
enum isa { ISA_PORTABLE, ISA_NEON, ISA_AVX2, ISA_AVX512, ISAS };
#define FOR_EACH_ISA(isa)                                                                          \
    for (enum isa isa = next_isa(0); (isa) < ISAS; (isa) = next_isa((isa) + 1))

/* Chooses the first from this one on that runs; or returns ISAS, having chosen the widest. */
enum isa next_isa(enum isa from);

/* ---- Caches: plans are cut to them, so tests also pretend to have those of other machines ---- */

/* Machine 0 is this one. The last has caches so small that a test's operands leave them. */
enum { MACHINES = 4 };
#define FOR_EACH_MACHINE() for (int machine = 0; pretend_caches(machine); machine++)

/* Returns false, having gone back to this machine's caches, if there is no such machine. */
bool pretend_caches(int machine);
int64_t last_cache_bytes(void);

/* ---- Allocations ---- */

int64_t allocations_made(void);
int64_t allocations_live(void);

/* The allocation that follows `successes` more fails. Negative turns this off. */
void fail_allocation_after(int64_t successes);

/* Frees what the library keeps between calls: this thread's scratch, or the streams' thread too. */
void release_scratch(void);
void release_all_that_is_kept(void);

#define NO_MESSAGE "no message"
void clear_message(void);

/* ---- Streams ---- */

/* The stream gets no further until the gate is posted. */
void hold_stream(aclrtStream stream, sem_t *gate);

#endif
