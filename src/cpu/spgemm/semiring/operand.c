#include "cpu/spgemm/semiring/operand.h"

#include "formats/convert/canonical.h"
#include "formats/rows.h"
#include "formats/values.h"
#include "runtime/memory.h"
#include "runtime/settings.h"

/* Widening comes before the sums of duplicates, which then neither round nor overflow early. */
static xishu_status convert_values(struct xs_sparse *a, const struct xs_csr_form *form,
                                   struct xs_csr_operand *out)
{
    const struct xs_algebra *algebra = form->algebra;
    const bool conjugate = form->conjugate && xs_types[a->type].kind == XS_COMPLEX;
    if (algebra->sum == a->type && !conjugate)
        return XISHU_OK;

    void *values = xs_alloc(a->nnz, (size_t)algebra->sum_size);
    if (!values)
        return XISHU_ERROR_MEMORY;
    xs_widen(algebra, a->values, 1, a->nnz, values);
    if (conjugate)
        xs_conjugate_values(values, a->nnz, a->type);
    a->values = out->owned.values = values;
    a->type = algebra->sum;
    return XISHU_OK;
}

/* Replaces the view by sorted CSR without duplicates, whose arrays `out` then owns. */
static xishu_status sort(struct xs_sparse *a, const struct xs_csr_form *form, bool has_values,
                         struct xs_csr_operand *out)
{
    struct xs_sparse renumbered = {0}, sorted;
    if (!has_values) { /* Sorting wants some, and these are the cheapest to move and to add. */
        a->type = ACL_BOOL;
        a->values = out->owned.values = xs_alloc_zeroed(a->nnz, 1);
        if (!a->values)
            return XISHU_ERROR_MEMORY;
    }
    if (form->rows.of || form->cols.of) {
        XS_TRY(xs_renumber(a, form->rows, form->cols, &renumbered));
        *a = renumbered;
    }
    /* Duplicates are terms of the same sum as any others, and so wrap where those do. */
    const bool wraps = has_values && form->algebra->kind == XISHU_PLUS_TIMES &&
                       xs_types[a->type].kind == XS_INTEGER && xs_size_of(a->type) >= 4;
    const xishu_status status = xs_sorted_csr(a, !wraps, form->threads, &sorted);
    xs_sparse_free(&renumbered);
    XS_TRY(status);
    if (wraps)
        XS_TRY(xs_sum_neighbours(&sorted, true));

    xs_free(out->owned.values);
    out->owned.offsets = sorted.outer.data;
    out->owned.columns = sorted.inner.data;
    out->owned.values = sorted.values;
    *a = sorted;
    return XISHU_OK;
}

/* Points *array at indices of this width that count from 0: x's own, or else a copy that replaces
 * *owned. */
static bool fit_indices(struct xs_indices x, int64_t count, bool wide, const void **owned,
                        const void **array)
{
    *array = x.data;
    if (x.data && x.wide == wide && x.base == 0)
        return true;

    void *copy = xs_alloc(count, (size_t)xs_index_size(wide));
    if (!copy)
        return false;
    if (!wide)
        xs_indices_tables[xs_isa()]->narrow(x, count, 0, copy);
    else
        for (int64_t i = 0; i < count; i++)
            ((int64_t *)copy)[i] = xs_index(x, i);
    xs_free(*owned);
    *array = *owned = copy;
    return true;
}

xishu_status xs_csr_operand_of(const struct xs_sparse *a, const struct xs_csr_form *form,
                               struct xs_csr_operand *out)
{
    const bool has_values = form->algebra && form->algebra->reads_values;
    struct xs_sparse view = *a;
    *out = (struct xs_csr_operand){
        .in_stored_order = !form->rows.of && !form->cols.of && xs_is_stored_by_rows(a) &&
                           xs_order_of(a, form->threads) == XS_CANONICAL};
    if (has_values)
        XS_TRY(convert_values(&view, form, out));
    if (!out->in_stored_order)
        XS_TRY(sort(&view, form, has_values, out));

    const void *offsets, *columns;
    if (!fit_indices(view.outer, view.rows + 1, true, &out->owned.offsets, &offsets) ||
        !fit_indices(view.inner, view.nnz, false, &out->owned.columns, &columns))
        return XISHU_ERROR_MEMORY;
    out->csr = (struct xs_csr){view.rows, view.cols, offsets, columns, NULL, 0};
    if (has_values) {
        out->csr.values = view.values;
        out->csr.value_size = form->algebra->sum_size;
    }
    return XISHU_OK;
}

void xs_csr_operand_free(struct xs_csr_operand *operand)
{
    xs_free(operand->owned.offsets);
    xs_free(operand->owned.columns);
    xs_free(operand->owned.values);
    *operand = (struct xs_csr_operand){0};
}
