/* Failures, progress and interrupts. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "acl/acl.h"
#include "cli.h"

static const double quiet_seconds = 0.4, redraw_seconds = 0.1;
static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

static struct {
    const char *verb, *subject;
    double next_draw;
    bool drawn;
} progress;

static volatile sig_atomic_t caught_signal;

void fail(int exit_code, const char *format, ...)
{
    va_list args;
    end_progress();
    fflush(stdout);
    fputs("xishu: ", stderr);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    _exit(exit_code);
}

void check(xishu_status status)
{
    if (status != XISHU_OK)
        fail(EXIT_FAILURE, "%s", xishu_last_error());
}

void *allocate(int64_t rows, int64_t cols, size_t size, const char *what)
{
    const double bytes = (double)rows * (double)cols * (double)size;
    void *block;
    if (bytes >= (double)SIZE_MAX || aclrtMallocHost(&block, (size_t)bytes) != ACL_SUCCESS)
        fail(EXIT_FAILURE, "out of memory: %s is %" PRId64 " x %" PRId64 ", which takes %.3g GB",
             what, rows, cols, bytes / 1e9);
    return memset(block, 0, (size_t)bytes);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void start_progress(const char *verb, const char *subject)
{
    const char *slash = strrchr(subject, '/');
    progress.verb = isatty(STDERR_FILENO) ? verb : NULL;
    progress.subject = slash ? slash + 1 : subject;
    progress.next_draw = seconds_now() + quiet_seconds;
}

void show_progress(double done)
{
    if (!progress.verb || seconds_now() < progress.next_draw)
        return;
    fprintf(stderr, "\r%s %.50s: %3.0f%%\033[K", progress.verb, progress.subject, 100 * done);
    progress.next_draw = seconds_now() + redraw_seconds;
    progress.drawn = true;
}

void end_progress(void)
{
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    progress.drawn = false;
}

static int report(void *unused, double done)
{
    (void)unused;
    show_progress(done);
    return caught_signal;
}

static const xishu_progress reporter = {report, NULL};

static void note_signal(int number)
{
    caught_signal = number;
}

static void handle_stop_signals(void (*handler)(int))
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction action;
        if (sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

static void start_writing(const char *path)
{
    start_progress("writing", path);
    handle_stop_signals(note_signal);
    signal(SIGXFSZ, SIG_IGN); /* A size limit then fails the write, which cleans up. */
}

static void end_writing(xishu_status status)
{
    end_progress();
    handle_stop_signals(SIG_DFL);
    if (caught_signal)
        raise(caught_signal);
    check(status);
}

void write_matrix(const char *path, const xishu_matrix *matrix, const xishu_banner *banner,
                  const char *comments)
{
    const xishu_destination file = {.name = path, .comments = comments};
    start_writing(path);
    end_writing(xishu_write_matrix_to(&file, matrix, banner, &reporter));
}

void write_dense(const char *path, const xishu_dense *dense)
{
    start_writing(path);
    end_writing(xishu_write_dense(path, dense, NULL, &reporter));
}

static int cancel(void *unused, double done)
{
    (void)unused;
    (void)done;
    return 1;
}

void rehearse_write(const char *path)
{
    const xishu_dense empty = xishu_row_major(NULL, ACL_FLOAT, 0, 0);
    start_writing(path);
    const xishu_status status =
        xishu_write_dense(path, &empty, NULL, &(xishu_progress){cancel, NULL});
    end_writing(status == XISHU_ERROR_CANCELLED ? XISHU_OK : status);
}
