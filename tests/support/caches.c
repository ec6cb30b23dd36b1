#include "caches.h"

#include "runtime/cpu.h"

bool pretend_caches(int machine)
{
    static int64_t sizes[MACHINES][3] = {{0},
                                         {48 << 10, 1 << 20, 32 << 20},  /* Zen 5 */
                                         {48 << 10, 2 << 20, 105 << 20}, /* Sapphire Rapids */
                                         {8 << 10, 32 << 10, 128 << 10}};
    struct xs_cpu *cpu = (struct xs_cpu *)xs_cpu();
    if (!sizes[0][0]) {
        sizes[0][0] = cpu->l1_bytes;
        sizes[0][1] = cpu->l2_bytes;
        sizes[0][2] = cpu->l3_bytes;
    }
    const int64_t *chosen = sizes[machine < MACHINES ? machine : 0];
    cpu->l1_bytes = chosen[0];
    cpu->l2_bytes = chosen[1];
    cpu->l3_bytes = chosen[2];
    return machine < MACHINES;
}
