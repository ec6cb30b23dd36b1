#include <pthread.h>

#include "cpu/spgemm/kernels/column_sets.h"

struct xs_bit_places xs_bit_places;

static void fill_table(void)
{
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                xs_bit_places.places[byte][xs_bit_places.counts[byte]++] = bit;
}

const struct xs_column_sets_kernels *xs_column_sets(enum xs_isa isa)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    return xs_column_sets_tables[isa];
}
