/* What every file of bindings needs: calls into the library, and their errors as exceptions. */
#ifndef XISHU_PYTHON_BINDING_HPP
#define XISHU_PYTHON_BINDING_HPP

#include <nanobind/nanobind.h>

#include "xishu.h"

namespace nb = nanobind;

/* Throws the Python exception that suits a failed status, with the library's message. */
[[noreturn]] void throw_status(xishu_status status);

/* Throws `type` with a message in the notation of PyErr_Format. */
template <typename... Args> [[noreturn]] void fail(PyObject *type, const char *format, Args... args)
{
    PyErr_Format(type, format, args...);
    throw nb::python_error();
}

inline void check(xishu_status status)
{
    if (status != XISHU_OK)
        throw_status(status);
}

/* Calls `work` without the GIL, and checks the status that it returns. */
template <typename Work> void run(Work work)
{
    xishu_status status;
    {
        const nb::gil_scoped_release released;
        status = work();
    }
    check(status);
}

void bind_block(nb::module_ &module);
void bind_files(nb::module_ &module);
void bind_matrix(nb::module_ &module);
void bind_memory(nb::module_ &module);
void bind_operators(nb::module_ &module);
void bind_semirings(nb::module_ &module);
void bind_vectors(nb::module_ &module);

#endif
