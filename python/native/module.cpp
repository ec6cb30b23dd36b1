/* xishu._core: the C library on arrays and tensors. Its functions are listed in _core.pyi. */
#include <cstring>

#include "array.hpp"

void throw_status(xishu_status status)
{
    PyObject *type = PyExc_ValueError;
    if (status == XISHU_ERROR_TYPE)
        type = PyExc_TypeError;
    else if (status == XISHU_ERROR_INDEX)
        type = PyExc_IndexError;
    else if (status == XISHU_ERROR_MEMORY)
        type = PyExc_MemoryError;
    else if (status == XISHU_ERROR_IO)
        type = PyExc_OSError;

    /* The name of a C function would mean nothing to the caller. */
    const char *message = xishu_last_error();
    const size_t name = strspn(message, "abcdefghijklmnopqrstuvwxyz_ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    const bool named = strncmp(message, "xishu_", 6) == 0 || strncmp(message, "acl", 3) == 0;
    fail(type, "%s", named && message[name] == ':' ? message + name + 2 : message);
}

nb::handle export_words(nb::module_ &module, const char *name,
                        std::initializer_list<std::pair<const char *, int>> words)
{
    nb::dict enumerators;
    for (const auto &[word, enumerator] : words)
        enumerators[word] = enumerator;
    module.attr(name) = enumerators;
    return enumerators.release();
}

NB_MODULE(_core, module)
{
    /* PyTorch keeps tensors, and so matrices, alive past the interpreter's end. */
    nb::set_leak_warnings(false);

    module.def("version", xishu_version);
    module.def("get_isa", xishu_get_isa);
    module.def("view", view);
    module.def("brief_view", brief_view);
    module.def("as_tensor", as_tensor);

    bind_threads(module);
    bind_results(module);
    bind_matrix(module);
    bind_files(module);
    bind_operators(module);
    bind_attention(module);
    bind_compact(module);
    bind_semirings(module);
    bind_dense(module);
    bind_direct(module);
    bind_block(module);
}
