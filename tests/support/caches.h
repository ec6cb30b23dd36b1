/* Plans and blocks are cut to the caches, so tests also pretend to have those of other machines. */
#ifndef TESTS_CACHES_H
#define TESTS_CACHES_H

#include <stdbool.h>

/* Machine 0 is this one. The last has caches so small that a test's operands leave them. */
enum { MACHINES = 4 };

/* Returns false, having gone back to this machine's caches, if there is no such machine. */
bool pretend_caches(int machine);

#define FOR_EACH_MACHINE() for (int machine = 0; pretend_caches(machine); machine++)

#endif
