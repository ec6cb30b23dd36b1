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

/* From now on, follows PyTorch's number of threads if PyTorch has been imported. */
void notice_pytorch();

/* Between these, this thread's calls are on tensors, and so run on PyTorch's threads. Calls on
 * arrays must not: a forked child that used PyTorch would then hang. */
void enter_tensor_scope();
void leave_tensor_scope();

class TensorScope
{
  public:
    explicit TensorScope(bool has_tensors) : is_open(has_tensors)
    {
        if (is_open)
            enter_tensor_scope();
    }
    ~TensorScope()
    {
        if (is_open)
            leave_tensor_scope();
    }
    TensorScope(const TensorScope &) = delete;

  private:
    bool is_open;
};

bool is_main_thread();

/* While it lives, a signal handler that raises cancels this thread's call. */
class SignalWatch
{
  public:
    SignalWatch();
    ~SignalWatch();
    SignalWatch(const SignalWatch &) = delete;

    /* Throws what a handler has raised, even if the call ran to its end. */
    void rethrow() const;

  private:
    bool is_outermost;
};

/* Calls `work` without the GIL, and checks the status that it returns. Ctrl-C can throw even after
 * `work` has succeeded, so whatever that makes needs an owner by then. */
template <typename Work> void run(Work work)
{
    notice_pytorch();
    const SignalWatch signals;
    xishu_status status;
    {
        const nb::gil_scoped_release released;
        status = work();
    }
    signals.rethrow();
    check(status);
}

/* Exports enumerators under the words that users write, as a dict. */
nb::handle export_words(nb::module_ &module, const char *name,
                        std::initializer_list<std::pair<const char *, int>> words);

void bind_attention(nb::module_ &module);
void bind_block(nb::module_ &module);
void bind_compact(nb::module_ &module);
void bind_dense(nb::module_ &module);
void bind_direct(nb::module_ &module);
void bind_files(nb::module_ &module);
void bind_matrix(nb::module_ &module);
void bind_operators(nb::module_ &module);
void bind_results(nb::module_ &module);
void bind_semirings(nb::module_ &module);
void bind_threads(nb::module_ &module);

#endif
