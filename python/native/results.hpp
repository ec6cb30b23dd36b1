#ifndef XISHU_PYTHON_RESULTS_HPP
#define XISHU_PYTHON_RESULTS_HPP

#include "array.hpp"

/* The type of a product of `dtype` over a semiring, which is plus_times for None. */
nb::object result_type(nb::handle dtype, nb::handle description = Py_None);

/* An array for a result. A large or `aligned` one is on 128 bytes, in memory likely in use. */
nb::object empty(const Sizes &shape, nb::handle dtype, bool aligned = false);

/* Where to compute a result: in `out` if that will do, else in a new array. Inputs may be None. */
nb::object destination(const Sizes &shape, nb::handle dtype, nb::handle out,
                       const std::vector<nb::handle> &inputs, bool contiguous = false);

/* The result, which is in `out` if there is one of its type. A narrower type is the caller's job.
 */
nb::object deliver(nb::object result, nb::handle out);

#endif
