/* Python's signal handlers run during a long call, and one that raises cancels it. */
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "binding.hpp"

namespace
{

/* Taking the GIL can mean waiting 5 ms for another thread. */
const int64_t milliseconds_between_looks = 100;

/* Only the main thread runs handlers, and so uses these. */
bool is_watching, was_raised;
int64_t next_look;

thread_local long thread_id;
long process_id;

bool handler_raised(void * /*context*/)
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    const int64_t now = time.tv_sec * int64_t{1000} + time.tv_nsec / 1000000;
    if (next_look && now < next_look)
        return false;
    const bool has_just_begun = !next_look;
    next_look = now + milliseconds_between_looks;
    if (has_just_begun)
        return false;
    const nb::gil_scoped_acquire acquired;
    was_raised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
    return was_raised;
}

} // namespace

bool is_main_thread()
{
    if (!thread_id) {
        static const int forgets_in_children = pthread_atfork(nullptr, nullptr, [] {
            thread_id = 0;
            is_watching = false;
        });
        (void)forgets_in_children;
        thread_id = syscall(SYS_gettid);
        process_id = getpid();
    }
    return thread_id == process_id;
}

SignalWatch::SignalWatch() : is_outermost(is_main_thread() && !is_watching)
{
    if (is_outermost) {
        is_watching = true;
        was_raised = false;
        next_look = 0;
        xishu_set_cancel_check(handler_raised, nullptr);
    }
}

SignalWatch::~SignalWatch()
{
    if (is_outermost) {
        is_watching = false;
        xishu_set_cancel_check(nullptr, nullptr);
    }
}

void SignalWatch::rethrow() const
{
    if (is_outermost && was_raised)
        throw nb::python_error();
}
