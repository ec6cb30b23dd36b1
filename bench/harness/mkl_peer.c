#include "mkl_peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "race.h"
#include "xishu.h"

static bool is_mapped(const char *library)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps))
        found = strstr(line, library) != NULL;
    if (maps)
        fclose(maps);
    return found;
}

void start_mkl(void)
{
    /* Both sides then share one pool of threads. */
    setenv("MKL_THREADING_LAYER", "GNU", 1);
    mkl_set_num_threads(xishu_get_num_threads());

    float x[64] = {1}, y[64] = {0};
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 8, 8, 8, 1, x, 8, x, 8, 0, y, 8);
    char wanted[32], text[64];
    snprintf(wanted, sizeof wanted, "libmkl_%s.", xishu_get_isa());
    if (!is_mapped(wanted))
        die("MKL has not loaded %sso, so a race would not be fair", wanted);

    MKLVersion version;
    mkl_get_version(&version);
    snprintf(text, sizeof text, "%d.%d", version.MajorVersion, version.UpdateVersion);
    record_version("MKL", text);
}

void require_mkl(sparse_status_t status)
{
    if (status != SPARSE_STATUS_SUCCESS)
        die("MKL failed with status %d", (int)status);
}
