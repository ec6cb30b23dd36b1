#include "runtime/cpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* The sizes stand in where the system does not tell. */
static struct xs_cpu cpu = {.l1_bytes = 32 << 10, .l2_bytes = 1 << 20, .l3_bytes = 16 << 20};
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void detect_instructions(void)
{
    cpu.runs[XS_ISA_PORTABLE] = true;
#if defined(__x86_64__)
    unsigned eax, ebx, ecx, edx;
    const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);

    __builtin_cpu_init();
    cpu.runs[XS_ISA_AVX2] = f16c && __builtin_cpu_supports("avx2") &&
                            __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                            __builtin_cpu_supports("bmi2");
    cpu.runs[XS_ISA_AVX512] = cpu.runs[XS_ISA_AVX2] && __builtin_cpu_supports("avx512f") &&
                              __builtin_cpu_supports("avx512bw") &&
                              __builtin_cpu_supports("avx512dq") &&
                              __builtin_cpu_supports("avx512vl");
    cpu.avx512_vnni = cpu.runs[XS_ISA_AVX512] && __builtin_cpu_supports("avx512vnni");
    cpu.avx512_bf16 = cpu.runs[XS_ISA_AVX512] && __builtin_cpu_supports("avx512bf16");
#elif defined(__aarch64__)
    cpu.runs[XS_ISA_NEON] = true;
#endif
}

/* What the options XISHU_EMULATE_AVX512 and XISHU_ISAS change. */
static void follow_build(void)
{
#ifdef EMULATED_AVX512
    cpu.runs[XS_ISA_AVX512] = cpu.avx512_vnni = cpu.avx512_bf16 = cpu.runs[XS_ISA_AVX2];
#endif
#ifdef WITHOUT_AVX512
    cpu.runs[XS_ISA_AVX512] = cpu.avx512_vnni = cpu.avx512_bf16 = false;
#endif
#ifdef WITHOUT_AVX2
    cpu.runs[XS_ISA_AVX2] = false;
#endif
#ifdef WITHOUT_NEON
    cpu.runs[XS_ISA_NEON] = false;
#endif
}

/* Linux lists L1 data, L1 code, L2 and L3 in this order. Unlike sysconf, it gives the L3 of one
 * group of cores, not the socket's total. */
static void read_cache_size(int index, int64_t *bytes)
{
    char text[64];
    snprintf(text, sizeof text, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
    FILE *file = fopen(text, "re");
    if (!file)
        return;
    if (fgets(text, sizeof text, file)) {
        char *unit;
        const int64_t kib = strtoll(text, &unit, 10);
        if (*unit == 'K' && kib >= 8 && kib <= 1 << 22)
            *bytes = kib << 10;
    }
    fclose(file);
}

static void detect(void)
{
    detect_instructions();
    follow_build();
    read_cache_size(0, &cpu.l1_bytes);
    read_cache_size(2, &cpu.l2_bytes);
    read_cache_size(3, &cpu.l3_bytes);
}

const struct xs_cpu *xs_cpu(void)
{
    pthread_once(&once, detect);
    return &cpu;
}

const char *xs_isa_name(enum xs_isa isa)
{
    static const char *const names[XS_ISA_COUNT] = {"portable", "neon", "avx2", "avx512"};
    return names[isa];
}
