/* Matrix files. A banner is its three enumerators, and a name is bytes. */
#include <nanobind/stl/array.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "matrix.hpp"

namespace
{

using Words = std::array<int, 3>;

xishu_banner banner_of(const Words &words)
{
    return {static_cast<xishu_layout>(words[0]), static_cast<xishu_field>(words[1]),
            static_cast<xishu_symmetry>(words[2])};
}

/* Lets Ctrl-C stop the work, and tells `callback`, unless it is None, how far that has come. */
int report(void *callback, double done)
{
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0)
        return 1;
    return callback != Py_None &&
           !nb::steal(PyObject_CallFunction(static_cast<PyObject *>(callback), "d", done));
}

/* If one of these raises, the exception waits until the library returns. */
int64_t call_read(void *read, void *to, int64_t capacity)
{
    const nb::gil_scoped_acquire acquired;
    const nb::object piece =
        nb::steal(PyObject_CallFunction(static_cast<PyObject *>(read), "n", Py_ssize_t{capacity}));
    char *bytes = nullptr;
    Py_ssize_t count = 0;
    if (!piece.is_valid() || PyBytes_AsStringAndSize(piece.ptr(), &bytes, &count) != 0)
        return -1;
    memcpy(to, bytes, static_cast<size_t>(std::min<int64_t>(count, capacity)));
    return count;
}

int call_write(void *write, const char *text, int64_t bytes)
{
    const nb::gil_scoped_acquire acquired;
    const nb::object piece = nb::steal(PyBytes_FromStringAndSize(text, bytes));
    return piece.is_valid() && nb::steal(PyObject_CallFunctionObjArgs(
                                   static_cast<PyObject *>(write), piece.ptr(), nullptr))
               ? 0
               : -1;
}

template <typename Work> void run_reporting(const char *name, nb::handle callback, Work work)
{
    const xishu_progress progress = {report, callback.ptr()};
    xishu_status status = XISHU_OK;
    int error = 0;
    run([&] {
        status = work(&progress);
        error = errno;
        return XISHU_OK;
    });
    if (status == XISHU_ERROR_IO && !PyErr_Occurred()) {
        /* OSError picks its subclass by the number, and shows the name itself. */
        const char *cause = xishu_last_error();
        if (strncmp(cause, name, strlen(name)) == 0)
            cause += strlen(name) + strlen(": ");
        const nb::object arguments = nb::steal(Py_BuildValue(
            "iNN", error, PyUnicode_DecodeFSDefault(cause), PyUnicode_DecodeFSDefault(name)));
        if (arguments.is_valid())
            PyErr_SetObject(PyExc_OSError, arguments.ptr());
    }
    if (PyErr_Occurred())
        throw nb::python_error();
    check(status);
}

Matrix read_matrix(const nb::bytes &name, nb::handle read, nb::handle dtype, nb::handle callback)
{
    const auto read_or_fail = [](void *context, void *to, int64_t capacity) {
        const int64_t count = call_read(context, to, capacity);
        errno = EIO; /* Never a stale EINTR, which would ask for another call. */
        return count;
    };
    const xishu_source source = {name.c_str(), read_or_fail, nullptr, read.ptr()};
    const aclDataType type = dtype.is_none() ? ACL_DT_UNDEFINED : type_of_dtype(dtype);
    Matrix result;
    run_reporting(source.name, callback, [&](const xishu_progress *progress) {
        xishu_matrix *made = nullptr;
        const xishu_status status = xishu_read_matrix_from(&source, type, nullptr, progress, &made);
        result.handle.reset(made);
        return status;
    });
    return result;
}

/* The file of this name, unless there is a `write` to call. */
xishu_destination destination_of(const nb::bytes &name, nb::handle write)
{
    return {name.c_str(), write.is_none() ? nullptr : call_write, write.ptr(), nullptr};
}

void write_matrix(const nb::bytes &name, nb::handle write, const Matrix &matrix, Words words,
                  nb::handle callback)
{
    const xishu_destination to = destination_of(name, write);
    const xishu_banner banner = banner_of(words);
    run_reporting(to.name, callback, [&](const xishu_progress *progress) {
        return xishu_write_matrix_to(&to, matrix, &banner, progress);
    });
}

void write_dense(const nb::bytes &name, nb::handle write, nb::handle values, Words words,
                 nb::handle callback)
{
    const xishu_destination to = destination_of(name, write);
    const xishu_banner banner = banner_of(words);
    const Array array = Array::input(values, 2, "the matrix");
    const xishu_dense dense = array.dense();
    run_reporting(to.name, callback, [&](const xishu_progress *progress) {
        return xishu_write_dense_to(&to, &dense, &banner, progress);
    });
}

} // namespace

void bind_files(nb::module_ &module)
{
    export_words(module, "LAYOUTS",
                 {{"auto", XISHU_LAYOUT_AUTO},
                  {"coordinate", XISHU_LAYOUT_COORDINATE},
                  {"array", XISHU_LAYOUT_ARRAY}});
    export_words(module, "FIELDS",
                 {{"auto", XISHU_FIELD_AUTO},
                  {"real", XISHU_FIELD_REAL},
                  {"integer", XISHU_FIELD_INTEGER},
                  {"complex", XISHU_FIELD_COMPLEX},
                  {"pattern", XISHU_FIELD_PATTERN}});
    export_words(module, "SYMMETRIES",
                 {{"general", XISHU_SYMMETRY_GENERAL},
                  {"symmetric", XISHU_SYMMETRY_SYMMETRIC},
                  {"skew-symmetric", XISHU_SYMMETRY_SKEW},
                  {"hermitian", XISHU_SYMMETRY_HERMITIAN}});
    module.def("read_matrix", read_matrix, nb::arg(), nb::arg(), nb::arg().none(),
               nb::arg().none());
    module.def("write_matrix", write_matrix, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
               nb::arg().none());
    module.def("write_dense", write_dense, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
               nb::arg().none());
}
