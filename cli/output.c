/* Looks at the name of an output file before there is anything to write. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) >= strlen(ending) &&
           strcasecmp(text + strlen(text) - strlen(ending), ending) == 0;
}

void check_output_name(const char *path)
{
    char copy[PATH_MAX];
    struct stat file;
    if (ends_with(path, ".smtx") || ends_with(path, ".smtx.gz"))
        fail(EXIT_USAGE, "%s: .smtx is read but not written; name a .mtx or .mtx.gz file", path);

    const bool exists = stat(path, &file) == 0;
    if (exists && S_ISDIR(file.st_mode))
        fail(EXIT_FAILURE, "%s: cannot write: %s", path, strerror(EISDIR));
    snprintf(copy, sizeof copy, "%s", path);
    if (!exists && access(dirname(copy), W_OK) != 0)
        fail(EXIT_FAILURE, "%s: cannot create: %s", path, strerror(errno));
}

FILE *report_stream(const char *output)
{
    struct stat file, standard;
    const bool same = output && stat(output, &file) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
                      file.st_dev == standard.st_dev && file.st_ino == standard.st_ino;
    return same ? stderr : stdout;
}
