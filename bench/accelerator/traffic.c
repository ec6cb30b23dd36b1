#include "traffic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../harness/race.h"

enum { MOST_KERNELS = 8, NAME_BYTES = 32 };

/* The kernels that have run since the last case ended. */
struct tally {
    char names[MOST_KERNELS][NAME_BYTES];
    double bytes[MOST_KERNELS];
    int count;
};

static void print_case(const struct tally *tally, const char *name, double least)
{
    double total = 0;
    printf("note\t| %s |", name);
    for (int i = 0; i < tally->count; i++) {
        printf("%s `%s` %.1f", i ? "," : "", tally->names[i], tally->bytes[i] / 1024);
        total += tally->bytes[i];
    }
    printf(" | %.1f | %.2f× |\n", least / 1024, total / least);
    if (total < least)
        die("Oclgrind counted less for %s than is possible", name);
}

static void read_line(struct tally *tally, const char *line)
{
    char text[128];
    double bytes;
    if (strstr(line, "llvm.mem") && strstr(line, "p1")) /* Address space 1 is global memory. */
        die("Oclgrind does not count the bytes of%s", line);
    if (tally->count < MOST_KERNELS && sscanf(line, "Instructions executed for kernel '%31[^']",
                                              tally->names[tally->count]) == 1) {
        tally->count++;
    } else if (tally->count > 0 && sscanf(line, "%*d - %*s global (%lf", &bytes) == 1) {
        tally->bytes[tally->count - 1] += bytes;
    } else if (sscanf(line, "case\t%127[^\t]%lf", text, &bytes) == 2) {
        print_case(tally, text, bytes);
        *tally = (struct tally){0};
    } else if (strcmp(line, "start\n") == 0) {
        *tally = (struct tally){0};
    }
}

void report_traffic(void)
{
    struct tally tally = {0};
    char line[512];
    /* Other locales group the digits. */
    FILE *counts = popen("LC_ALL=C oclgrind --inst-counts '" TRAFFIC_CASES "'", "r");
    if (!counts)
        die("cannot start Oclgrind");
    printf("note\t\nnote\tTraffic with global memory, in KiB. Oclgrind counts each work-item's "
           "loads and stores, as if there were no cache. The least possible reads each input once "
           "and writes each output once.\nnote\t\n"
           "note\t| case | by kernel | least | ratio |\nnote\t| --- | --- | --- | --- |\n");
    while (fgets(line, sizeof line, counts))
        read_line(&tally, line);
    if (pclose(counts) != 0)
        die("the cases failed under Oclgrind");
}
