/* Matrix files. A banner is its three enumerators, and a path is bytes. */
#include <nanobind/stl/array.h>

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

template <typename Work> void run_reporting(nb::handle callback, Work work)
{
    const xishu_progress progress = {report, callback.ptr()};
    xishu_status status = XISHU_OK;
    run([&] {
        status = work(&progress);
        return XISHU_OK;
    });
    if (PyErr_Occurred())
        throw nb::python_error();
    check(status);
}

Matrix read_matrix(const nb::bytes &path, nb::handle dtype, nb::handle callback)
{
    const char *name = path.c_str();
    const aclDataType type = dtype.is_none() ? ACL_DT_UNDEFINED : type_of_dtype(dtype);
    Matrix result;
    run_reporting(callback, [&](const xishu_progress *progress) {
        xishu_matrix *made = nullptr;
        const xishu_status status = xishu_read_matrix(name, type, nullptr, progress, &made);
        result.handle.reset(made);
        return status;
    });
    return result;
}

void write_matrix(const nb::bytes &path, const Matrix &matrix, Words words, nb::handle callback)
{
    const char *name = path.c_str();
    const xishu_banner banner = banner_of(words);
    run_reporting(callback, [&](const xishu_progress *progress) {
        return xishu_write_matrix(name, matrix, &banner, progress);
    });
}

void write_dense(const nb::bytes &path, nb::handle values, Words words, nb::handle callback)
{
    const char *name = path.c_str();
    const xishu_banner banner = banner_of(words);
    const Array array = Array::input(values, 2, "the matrix");
    const xishu_dense dense = array.dense();
    run_reporting(callback, [&](const xishu_progress *progress) {
        return xishu_write_dense(name, &dense, &banner, progress);
    });
}

} // namespace

void bind_files(nb::module_ &module)
{
    module.def("read_matrix", read_matrix, nb::arg(), nb::arg().none(), nb::arg().none());
    module.def("write_matrix", write_matrix, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
    module.def("write_dense", write_dense, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}
