#include "runtime/settings.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "runtime/compiler.h"
#include "runtime/error.h"
#include "runtime/limits/capacity.h"

/* NULL unless the host program links an OpenMP runtime. */
__attribute__((weak, visibility("default"))) int omp_get_max_threads(void);

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_bool loaded, strict_mode;
static atomic_int isa, chosen_threads, device;
static int environment_threads, openmp_variable, cpus, quota;
static const xishu_lender *_Atomic host_lender, *_Atomic lender_of_loops;
static char complaint[160];

static void store_isa(int cap)
{
    while (!xs_cpu()->runs[cap])
        cap--;
    isa = cap;
}

static const char *variable(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static int read_number(const char *name, int lo, int hi)
{
    const char *text = variable(name);
    if (!text)
        return 0;
    char *end;
    const long number = strtol(text, &end, 10);
    if (!*end && number >= lo && number <= hi)
        return (int)number;
    snprintf(complaint, sizeof complaint, "%s is '%.40s'; it must be a number from %d to %d", name,
             text, lo, hi);
    return 0;
}

static int read_isa_cap(void)
{
    const char *text = variable("XISHU_ISA");
    for (int cap = 0; text && cap < XS_ISA_COUNT; cap++)
        if (strcasecmp(text, xs_isa_name(cap)) == 0)
            return cap;
    if (text)
        snprintf(complaint, sizeof complaint,
                 "XISHU_ISA is '%.40s'; it must be portable, neon, avx2 or avx512", text);
    return XS_ISA_COUNT - 1;
}

bool xs_parse_device(const char *name, int *choice)
{
    static const char prefix[] = "opencl:";
    if (strcasecmp(name, "cpu") == 0 || strcasecmp(name, "opencl") == 0) {
        *choice = name[3] ? XS_PREFERRED_OPENCL : XS_CPU_DEVICE;
        return true;
    }
    if (strncasecmp(name, prefix, strlen(prefix)) != 0)
        return false;
    const char *number = name + strlen(prefix);
    const size_t digits = strspn(number, "0123456789");
    if (digits == 0 || digits > 6 || number[digits])
        return false;
    *choice = (int)strtol(number, NULL, 10);
    return true;
}

static int read_device(void)
{
    const char *text = variable("XISHU_DEVICE");
    int choice = XS_CPU_DEVICE;
    if (text && !xs_parse_device(text, &choice))
        snprintf(complaint, sizeof complaint,
                 "XISHU_DEVICE is '%.40s'; it must be " XS_DEVICE_NAMES, text);
    return choice;
}

/* The first number of a list. The variable is OpenMP's, so a fault in it is not ours to report. */
static int read_openmp_variable(void)
{
    const char *text = variable("OMP_NUM_THREADS");
    return text ? (int)xs_clamp(strtol(text, NULL, 10), 0, XS_MAX_THREADS) : 0;
}

/* Those of the main thread, since the first caller may be pinned to one. */
static int count_allowed_cpus(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void end_loan_of_loops(void)
{
    lender_of_loops = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, end_loan_of_loops);
}

static void read_environment(void)
{
    store_isa(read_isa_cap());
    device = read_device();
    strict_mode = read_number("XISHU_STRICT", 0, 1);
    environment_threads = read_number("XISHU_NUM_THREADS", 0, XS_MAX_THREADS);
    openmp_variable = read_openmp_variable();
    cpus = count_allowed_cpus();
    quota = xs_cpu_quota("");
    loaded = true;
}

static void load(void)
{
    if (UNLIKELY(!loaded))
        pthread_once(&once, read_environment);
}

xishu_status xs_check_environment(void)
{
    load();
    return *complaint ? XS_FAIL(XISHU_ERROR_VALUE, "%s", complaint) : XISHU_OK;
}

enum xs_isa xs_isa(void)
{
    load();
    return isa;
}

void xs_cap_isa(enum xs_isa cap)
{
    load();
    store_isa((int)cap);
}

int xs_device_choice(void)
{
    load();
    return device;
}

void xs_choose_device(int choice)
{
    load();
    device = choice;
}

bool xs_strict(void)
{
    load();
    return strict_mode;
}

void xs_set_strict(bool strict)
{
    load();
    strict_mode = strict;
}

void xs_set_lender(const xishu_lender *lender)
{
    host_lender = lender;
    lender_of_loops = lender && lender->run ? lender : NULL;
}

const xishu_lender *xs_lender_of_loops(void)
{
    return lender_of_loops;
}

static int hosts_setting(void)
{
    const xishu_lender *host = host_lender;
    const int count = host && host->count ? host->count(host->host) : 0;
    if (count > 0)
        return count;
    if (omp_get_max_threads)
        return omp_get_max_threads();
    return openmp_variable ? openmp_variable : cpus;
}

int xs_default_threads(int cpu_quota)
{
    load();
    const int setting = hosts_setting();
    return openmp_variable ? setting : xs_team_within_quota(setting, cpus, cpu_quota);
}

int xs_threads(void)
{
    load();
    const int chosen = chosen_threads;
    if (chosen)
        return chosen;
    return environment_threads ? environment_threads
                               : (int)xs_clamp(xs_default_threads(quota), 1, XS_MAX_THREADS);
}

void xs_set_threads(int count)
{
    chosen_threads = count;
}
