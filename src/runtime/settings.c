#include "runtime/settings.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "runtime/error.h"
#include "runtime/limits/capacity.h"
#include "runtime/parallel.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_bool loaded, strict_mode;
static atomic_int isa, chosen_threads;
static int environment_threads, cpu_quota;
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

static void read_environment(void)
{
    store_isa(read_isa_cap());
    strict_mode = read_number("XISHU_STRICT", 0, 1);
    environment_threads = read_number("XISHU_NUM_THREADS", 0, XS_MAX_THREADS);
    cpu_quota = xs_cpu_quota("");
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

int xs_threads(void)
{
    load();
    const int chosen = chosen_threads;
    if (chosen)
        return chosen;
    return environment_threads ? environment_threads
                               : (int)xs_clamp(xs_default_team_size(cpu_quota), 1, XS_MAX_THREADS);
}

void xs_set_threads(int count)
{
    chosen_threads = count;
}
