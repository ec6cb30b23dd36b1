#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const struct command *const commands[] = {&spmm_command, &spgemm_command, &info_command,
                                                 &convert_command, &devices_command};

static void print_help(FILE *to)
{
    fprintf(
        to,
        "usage: xishu COMMAND [ARGUMENTS]\n\nSparse matrix operators, on Matrix Market "
        "(.mtx) and DLMC (.smtx) files,\nwhich may be compressed, or in a tar or zip archive.\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-8s %-8s %s\n", commands[i]->name, commands[i]->files,
                commands[i]->summary);
    fprintf(
        to,
        "\n'xishu COMMAND --help' lists a command's options; 'xishu --version' prints the "
        "version.\n"
        "XISHU_NUM_THREADS sets the threads, XISHU_ISA caps the instruction set, and XISHU_DEVICE\n"
        "chooses the device.\n");
}

static void run(int argc, char **argv)
{
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
        strcmp(argv[0], "help") == 0) {
        print_help(stdout);
        return;
    }
    if (strcmp(argv[0], "--version") == 0) {
        printf("xishu %s\n", xishu_version());
        return;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[0], commands[i]->name) == 0) {
            const struct arguments args = parse_arguments(commands[i], argc, argv);
            commands[i]->run(&args);
            return;
        }
    fail(EXIT_USAGE, "there is no command '%s'; try 'xishu --help'", argv[0]);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    run(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(EXIT_FAILURE, "cannot write to standard output: %s", strerror(errno));
    return EXIT_SUCCESS;
}
