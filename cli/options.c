#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli.h"

/* getopt's code for an option with no letter is this plus its place. */
enum { LONG_ONLY = 256 };

static int code_of(const struct command *command, int index)
{
    return command->options[index].letter ? command->options[index].letter : LONG_ONLY + index;
}

static void print_command_help(const struct command *command)
{
    printf("usage: xishu %s %s [OPTIONS]\n\n%s\n\n", command->name, command->files,
           command->summary);
    for (const struct option_spec *o = command->options; o->name; o++) {
        char form[64];
        snprintf(form, sizeof form, "--%s %s", o->name, o->value ? o->value : "");
        if (o->letter)
            printf("  -%c, %-20s %s\n", o->letter, form, o->help);
        else
            printf("      %-20s %s\n", form, o->help);
    }
    printf("  -h, %-20s %s\n", "--help", "show this");
}

struct arguments parse_arguments(const struct command *command, int argc, char **argv)
{
    struct option table[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_OPTIONS + 3] = ":h", *next_letter = letters + 2;
    int count = 0;
    for (const struct option_spec *o = command->options; o->name; o++, count++) {
        table[count + 1] = (struct option){o->name, o->value ? required_argument : no_argument,
                                           NULL, code_of(command, count)};
        if (o->letter)
            *next_letter++ = o->letter;
        if (o->letter && o->value)
            *next_letter++ = ':';
    }

    struct arguments args = {0};
    for (int code; (code = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        if (code == 'h') {
            print_command_help(command);
            exit(EXIT_SUCCESS);
        }
        if (code == ':')
            fail(EXIT_USAGE, "%s needs a value", argv[optind - 1]);
        if (code == '?' && optopt > 0 && optopt < LONG_ONLY)
            fail(EXIT_USAGE, "%s has no option -%c; try 'xishu %s --help'", command->name, optopt,
                 command->name);
        if (code == '?')
            fail(EXIT_USAGE, "%s has no option %s; try 'xishu %s --help'", command->name,
                 argv[optind - 1], command->name);
        for (int i = 0; i < count; i++)
            if (code == code_of(command, i))
                args.options[i] = command->options[i].value ? optarg : "";
    }
    args.files = argv + optind;
    args.file_count = argc - optind;
    if (args.file_count < command->min_files || args.file_count > command->max_files)
        fail(EXIT_USAGE, "usage: xishu %s %s [OPTIONS]", command->name, command->files);
    return args;
}

int64_t parse_count(const char *text, const char *option, int64_t lo, int64_t hi)
{
    char *end;
    errno = 0;
    const int64_t count = strtoll(text, &end, 10);
    if (end == text || *end || errno || count < lo || count > hi)
        fail(EXIT_USAGE, "%s is '%s'; it must be a whole number from %" PRId64 " to %" PRId64,
             option, text, lo, hi);
    return count;
}

int parse_choice(const char *text, const char *option, const char *const *words, size_t count)
{
    char list[256] = "";
    for (size_t i = 0; i < count; i++) {
        if (words[i] && strcasecmp(text, words[i]) == 0)
            return (int)i;
        if (words[i])
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", *list ? ", " : "",
                     words[i]);
    }
    fail(EXIT_USAGE, "%s is '%s'; it must be one of %s", option, text, list);
}
