/* What every file of bindings needs: calls into the library, and their errors as exceptions. */
#ifndef XISHU_PYTHON_BINDING_HPP
#define XISHU_PYTHON_BINDING_HPP

#include <nanobind/nanobind.h>

#include "xishu.h"

namespace nb = nanobind;

/* A Python object that is made on first use, and kept. It has no lock, which an import could hold
 * while it waits for the GIL. */
#define ONCE(make)                                                                                 \
    ([]() -> nb::handle {                                                                          \
        static nb::handle made_once;                                                               \
        if (!made_once.is_valid())                                                                 \
            made_once = nb::object(make).release();                                                \
        return made_once;                                                                          \
    }())
#define NAME(text) ONCE(nb::steal(PyUnicode_InternFromString(text)))
#define NUMPY(name) ONCE(nb::module_::import_("numpy").attr(name))
#define DTYPE(code) ONCE(nb::module_::import_("numpy").attr("dtype")(code))
#define TORCH(name) ONCE(nb::module_::import_("torch").attr(name))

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

/* Exports enumerators under the words that users write, as a dict. */
nb::handle export_words(nb::module_ &module, const char *name,
                        std::initializer_list<std::pair<const char *, int>> words);

void bind_block(nb::module_ &module);
void bind_dense(nb::module_ &module);
void bind_direct(nb::module_ &module);
void bind_files(nb::module_ &module);
void bind_matrix(nb::module_ &module);
void bind_operators(nb::module_ &module);
void bind_results(nb::module_ &module);
void bind_semirings(nb::module_ &module);

#endif
