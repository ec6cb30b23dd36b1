#include "cpu/simd/vec/expansions.h"

#define LANE(m, i) ((m) >> (i)&1 ? __builtin_popcount((m) % (1 << (i))) : -1)
#define MASKS_1(m)                                                                                 \
    {                                                                                              \
        LANE(m, 0), LANE(m, 1), LANE(m, 2), LANE(m, 3), LANE(m, 4), LANE(m, 5), LANE(m, 6),        \
            LANE(m, 7)                                                                             \
    }
#define MASKS_4(m) MASKS_1(m), MASKS_1((m) + 1), MASKS_1((m) + 2), MASKS_1((m) + 3)
#define MASKS_16(m) MASKS_4(m), MASKS_4((m) + 4), MASKS_4((m) + 8), MASKS_4((m) + 12)
#define MASKS_64(m) MASKS_16(m), MASKS_16((m) + 16), MASKS_16((m) + 32), MASKS_16((m) + 48)

const int8_t xs_expansions[256][8] = {MASKS_64(0), MASKS_64(64), MASKS_64(128), MASKS_64(192)};
