/* What this processor can do. */
#ifndef XS_RUNTIME_CPU_H
#define XS_RUNTIME_CPU_H

#include "runtime/compiler.h"

/* From the narrowest to the widest. */
enum xs_isa { XS_ISA_PORTABLE, XS_ISA_NEON, XS_ISA_AVX2, XS_ISA_AVX512, XS_ISA_COUNT };

struct xs_cpu {
    bool runs[XS_ISA_COUNT]; /* The processor has it and the system saves its registers. */
    bool avx512_vnni, avx512_bf16;
    int64_t l1_bytes, l2_bytes; /* Data caches of one core. */
    int64_t l3_bytes;           /* The part that a group of cores shares. */
};

const struct xs_cpu *xs_cpu(void);
const char *xs_isa_name(enum xs_isa isa);

#endif
