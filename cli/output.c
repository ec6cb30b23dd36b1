/* Looks at the name of an output file before there is anything to write. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

const char *checked_output(const char *name)
{
    const char *path = strcmp(name, "-") == 0 ? "/dev/stdout" : name;
    /* A pipe or a device, or a link to one, would keep what a rehearsal sent it. */
    struct stat file;
    if (lstat(path, &file) != 0 || S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))
        rehearse_write(path);
    return path;
}

FILE *report_stream(const char *output)
{
    struct stat file, standard;
    const bool same = output && stat(output, &file) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
                      file.st_dev == standard.st_dev && file.st_ino == standard.st_ino;
    return same ? stderr : stdout;
}
