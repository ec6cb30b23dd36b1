/* Process-wide settings, which start from the XISHU_* environment variables. */
#ifndef XS_RUNTIME_SETTINGS_H
#define XS_RUNTIME_SETTINGS_H

#include "runtime/cpu.h"
#include "xishu/threads.h"

enum { XS_MAX_THREADS = 1024 };

/* Fails if a variable has a value that means nothing. Whatever makes a handle or a matrix calls
 * this, so that a typing mistake is not ignored. */
xishu_status xs_check_environment(void);

/* The widest instruction set that this processor runs, up to the cap. */
enum xs_isa xs_isa(void);
void xs_cap_isa(enum xs_isa cap);

/* What device 0 is: one of these, or the number of an OpenCL device. */
enum { XS_CPU_DEVICE = -2, XS_PREFERRED_OPENCL = -1 };
#define XS_DEVICE_NAMES "cpu, opencl or opencl:N"
bool xs_parse_device(const char *name, int *choice);
int xs_device_choice(void);
void xs_choose_device(int choice);

/* Whether the acl* functions refuse what the NPU's specifications refuse. */
bool xs_strict(void);
void xs_set_strict(bool strict);

/* Read this on the calling thread and copy it into the job: OpenMP's setting is per thread. */
int xs_threads(void);
void xs_set_threads(int count);

/* The host's setting for this thread, or else OMP_NUM_THREADS, or else the number of CPUs that the
 * process may use. The quota lowers a setting that nobody chose. */
int xs_default_threads(int cpu_quota);

/* Nobody chose the number of CPUs, or of physical cores, to which PyTorch sets OpenMP unasked.
 * A core is one CPU or two. */
static inline int xs_team_within_quota(int setting, int cpus, int cpu_quota)
{
    const bool is_default = setting >= cpus / 2 && setting <= cpus;
    return is_default && cpu_quota < setting ? cpu_quota : setting;
}

void xs_set_lender(const xishu_lender *lender);

/* The lender if it has a loop that this process can use, else NULL. */
const xishu_lender *xs_lender_of_loops(void);

#endif
