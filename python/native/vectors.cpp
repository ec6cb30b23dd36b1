/* The operators between a sparse vector, as indices and values, and a dense vector y. They are
 * part of aclsparse alone, so each call makes its own descriptors. */
#include <cstring>
#include <vector>

#include "array.hpp"
#include "cann_ops_sparse.h"

namespace
{

xishu_status translated(aclsparseStatus_t status)
{
    switch (status) {
    case ACL_SPARSE_STATUS_SUCCESS:
        return XISHU_OK;
    case ACL_SPARSE_STATUS_ALLOC_FAILED:
        return XISHU_ERROR_MEMORY;
    case ACL_SPARSE_STATUS_NOT_SUPPORTED:
        return XISHU_ERROR_TYPE;
    default:
        /* aclsparse has no status of its own for a bad index. */
        return strstr(xishu_last_error(), "indices[") ? XISHU_ERROR_INDEX : XISHU_ERROR_VALUE;
    }
}

class Vectors
{
  public:
    aclsparseHandle_t handle = nullptr;
    aclsparseSpVecDescr_t x = nullptr;
    aclsparseDnVecDescr_t y = nullptr;

    /* Delegating makes the destructor run even if the body throws. */
    Vectors(nb::handle index_array, const Array &values, const Array &dense) : Vectors()
    {
        const Array indices = Array::contiguous_input(index_array, 1, "indices");
        const bool is_narrow = indices.type == ACL_INT32;
        indices.with_type(is_narrow ? ACL_INT32 : ACL_INT64).with_length(values.shape[0]);
        owners = nb::make_tuple(indices.owner, values.owner, dense.owner);

        check(translated(aclsparseCreate(&handle)));
        check(translated(aclsparseCreateDnVec(&y, dense.shape[0], dense.data, dense.type)));
        check(translated(
            aclsparseCreateSpVec(&x, dense.shape[0], values.shape[0], indices.data, values.data,
                                 is_narrow ? ACL_SPARSE_INDEX_32I : ACL_SPARSE_INDEX_64I,
                                 ACL_SPARSE_INDEX_BASE_ZERO, values.type)));
    }

    Vectors(const Vectors &) = delete;

    ~Vectors()
    {
        aclsparseDestroySpVec(x);
        aclsparseDestroyDnVec(y);
        if (handle)
            aclsparseDestroy(handle);
    }

  private:
    nb::object owners;

    Vectors() = default;
};

/* The type of the scalars that go with vectors of `type`. */
aclDataType scalar_type(aclDataType type)
{
    return type == ACL_FLOAT16 || type == ACL_BF16 ? ACL_FLOAT : type;
}

void gather(nb::handle y, nb::handle indices, nb::handle out)
{
    const Vectors v(indices, Array::contiguous_output(out, 1, "out"),
                    Array::contiguous_input(y, 1, "y"));
    run([&] { return translated(aclsparseGather(v.handle, v.y, v.x)); });
}

void scatter(nb::handle y, nb::handle indices, nb::handle values)
{
    const Vectors v(indices, Array::contiguous_input(values, 1, "values"),
                    Array::contiguous_output(y, 1, "out"));
    run([&] { return translated(aclsparseScatter(v.handle, v.x, v.y)); });
}

void axpby(nb::handle y_array, nb::handle indices, nb::handle values, nb::handle alpha_and_beta)
{
    const Array y = Array::contiguous_output(y_array, 1, "out");
    const Array scalars = Array::contiguous_input(alpha_and_beta, 1, "the scalars");
    scalars.with_length(2).with_type(scalar_type(y.type));
    const char *alpha = static_cast<const char *>(scalars.data);
    const char *beta = alpha + aclDataTypeSize(scalars.type);
    const Vectors v(indices, Array::contiguous_input(values, 1, "values"), y);
    run([&] { return translated(aclsparseAxpby(v.handle, alpha, v.x, beta, v.y)); });
}

void spvv(nb::handle y_array, nb::handle indices, nb::handle values, nb::handle out)
{
    const Array y = Array::contiguous_input(y_array, 1, "y");
    const aclDataType type = scalar_type(y.type);
    void *result = Array::contiguous_output(out, 1, "out").with_length(1).with_type(type).data;
    const Vectors v(indices, Array::contiguous_input(values, 1, "values"), y);
    const aclsparseOperation_t plain = ACL_SPARSE_OP_NON_TRANSPOSE;

    size_t size = 0;
    check(translated(aclsparseSpVVGetBufferSize(v.handle, plain, v.x, v.y, result, type, &size)));
    std::vector<char> buffer(size);
    run([&] {
        return translated(aclsparseSpVV(v.handle, plain, v.x, v.y, result, type, buffer.data()));
    });
}

} // namespace

void bind_vectors(nb::module_ &module)
{
    module.def("gather", gather);
    module.def("scatter", scatter);
    module.def("axpby", axpby);
    module.def("spvv", spvv);
}
