#include "formats/rows.h"

#include "formats/convert/canonical.h"
#include "runtime/memory.h"

xishu_status xs_rows_of(const struct xs_sparse *a, struct xs_rows *out)
{
    return xs_rows_on_threads(a, 1, out);
}

xishu_status xs_rows_on_threads(const struct xs_sparse *a, int threads, struct xs_rows *out)
{
    if (xs_is_stored_by_rows(a)) {
        *out = xs_rows_in_place(a);
        return XISHU_OK;
    }
    *out = (struct xs_rows){.rows = a->rows, .cols = a->cols};

    /* CSR is left here only if it has no offsets, and so no entries. */
    const struct xs_sparse empty = xs_sparse_draft(XISHU_FORMAT_COO, a, 0);
    struct xs_sparse csr;
    XS_TRY(xs_regroup(a->nnz ? a : &empty, XS_CARRY_POSITIONS, threads, &csr));
    *out = xs_rows_in_place(&csr);
    out->source = (struct xs_indices){csr.values, csr.type == ACL_INT64, 0};
    out->owns_arrays = true;
    return XISHU_OK;
}

void xs_rows_free(struct xs_rows *rows)
{
    if (rows->owns_arrays) {
        xs_free(rows->offsets.data);
        xs_free(rows->columns.data);
        xs_free(rows->source.data);
    }
    xs_free(rows->storage);
    rows->storage = NULL;
    rows->owns_arrays = false;
}
