#include "cpu/gemm/plan.h"

#include <string.h>

#include "runtime/settings.h"
#include "runtime/tuning.h"

enum { ROUNDINGS = XISHU_GEMM_ROUND_TO_FP16 | XISHU_GEMM_ROUND_TO_HF32 };

/* ---- orientation ---- */

/* The stride along a dimension of 1 is free, so call it contiguous. */
static void straighten(struct xs_operand *x, int64_t rows, int64_t cols)
{
    if (cols == 1)
        x->col_stride = 1;
    if (rows == 1)
        x->row_stride = 1;
}

/* By parts, since gcc copies the whole with a string instruction that is slow to start. */
static void copy_product(struct xs_gemm_product *to, const struct xs_gemm_product *from)
{
    enum { PART = sizeof *to / 2 };
    memcpy(to, from, PART);
    memcpy((char *)to + PART, (const char *)from + PART, sizeof *to - PART);
}

static void transpose(struct xs_gemm_product *product)
{
    const int64_t m = product->m;
    const struct xs_operand a = product->a;
    product->m = product->n;
    product->n = m;
    product->a = xs_operand_transposed(product->b);
    product->b = xs_operand_transposed(a);
    product->c = xs_operand_transposed(product->c);
    product->addend = xs_operand_transposed(product->addend);
    if (!(product->flags & XISHU_GEMM_CONJUGATE_A) != !(product->flags & XISHU_GEMM_CONJUGATE_B))
        product->flags ^= XISHU_GEMM_CONJUGATE_A | XISHU_GEMM_CONJUGATE_B;
}

/* In multiply-adds of one lane. Transposing an element costs about as much as 16 of them. */
static double orientation_cost(int64_t m, int64_t n, int64_t k, int64_t lanes, bool a_straight,
                               bool b_straight, bool c_straight)
{
    const double rows = (double)m, cols = (double)n, depth = (double)k;
    const double passes_of_a = 1 + cols / 256;
    return rows * (double)((n + lanes - 1) & -lanes) * depth +
           (a_straight ? 0 : 16 * rows * depth * passes_of_a) +
           (b_straight ? 4 : 16) * depth * cols + (c_straight ? 0 : 24 * rows * cols);
}

static bool is_faster_transposed(const struct xs_gemm_product *x, int64_t lanes)
{
    if (x->m == 1 || x->n == 1)
        return x->m > 1;
    return orientation_cost(x->n, x->m, x->k, lanes, xs_operand_has_contiguous_cols(&x->b),
                            xs_operand_has_contiguous_cols(&x->a),
                            xs_operand_has_contiguous_cols(&x->c)) <
           orientation_cost(x->m, x->n, x->k, lanes, xs_operand_has_contiguous_rows(&x->a),
                            xs_operand_has_contiguous_rows(&x->b),
                            xs_operand_has_contiguous_rows(&x->c));
}

/* ---- method ---- */

static unsigned changes_of(const struct xs_operand *x, unsigned flags, unsigned conjugate)
{
    if (x->type == ACL_FLOAT && flags & ROUNDINGS)
        return flags & XISHU_GEMM_ROUND_TO_FP16 ? XS_PACK_ROUND_TO_FP16 : XS_PACK_ROUND_TO_HF32;
    return flags & conjugate && xs_types[x->type].kind == XS_COMPLEX ? XS_PACK_CONJUGATE : 0;
}

static enum xs_gemm_method choose_method(const struct xs_gemm_plan *plan)
{
    const struct xs_gemm_product *product = &plan->product;
    if (product->m == 1) {
        const bool by_rows = xs_operand_has_contiguous_rows(&product->b);
        if (xs_operand_has_contiguous_cols(&product->b) && !(by_rows && product->k <= product->n))
            return XS_GEMV_BY_COLUMNS;
        if (by_rows)
            return XS_GEMV_BY_ROWS;
    }
    if (product->a.type == ACL_BF16 && product->b.type == ACL_BF16 &&
        xs_gemm_pairs_tables[plan->isa][ACL_FLOAT] && xs_cpu()->avx512_bf16)
        return XS_GEMM_PAIRS;
    return xs_types[product->c.type].kind == XS_COMPLEX ? XS_GEMM_COMPLEX : XS_GEMM_REAL;
}

static bool holds_rows_of(const struct xs_operand *x, aclDataType type)
{
    return x->type == type && xs_operand_has_contiguous_rows(x);
}

static void find_what_stays_in_place(struct xs_gemm_plan *plan, aclDataType sum)
{
    const struct xs_gemm_product *product = &plan->product;
    plan->a_in_place = !plan->a_changes &&
                       holds_rows_of(&product->a, plan->method == XS_GEMM_PAIRS ? ACL_BF16 : sum);
    plan->b_in_place = plan->method == XS_GEMM_REAL && !plan->b_changes &&
                       holds_rows_of(&product->b, sum) && !product->b.rows;
    const bool addend_in_place =
        xs_gemm_is_zero(product->beta) || holds_rows_of(&product->addend, sum);
    plan->c_in_place = !xs_gemm_is_gemv(plan) && product->k > 0 &&
                       holds_rows_of(&product->c, sum) && addend_in_place &&
                       product->alpha[1] == 0 && product->beta[1] == 0;
}

/* ---- slabs ---- */

/* They depend on the shape alone, so that the order of the sums in
 * a tile does not depend on the threads. */
static void choose_slabs(struct xs_gemm_plan *plan, int shift)
{
    const struct xs_gemm_product *product = &plan->product;
    const int64_t longest_line = XS_GEMM_MAX_LINE_BYTES >> shift;
    if (xs_gemm_is_gemv(plan)) {
        plan->kc = plan->nc = longest_line;
        return;
    }

    /* Where packing b counts, the next slab is on its way into L2 too. A streamed b is as many
     * streams from memory as the slab has rows. */
    const struct xs_cpu *cpu = xs_cpu();
    const bool few_rows = product->m <= XS_GEMM_FEW_ROWS;
    const int64_t slab_bytes = few_rows ? cpu->l2_bytes / 4 : cpu->l2_bytes / 2;
    /* Each slab's width transposes a anew, so those slabs are wider and shallower. */
    const bool transposes_a = !xs_operand_has_contiguous_rows(&product->a);
    const int64_t steps = plan->streams_b ? XS_STREAMED_DEPTH
                          : few_rows      ? XS_FEW_ROWS_DEPTH
                          : transposes_a  ? XS_TRANSPOSING_DEPTH
                                          : XS_SLAB_DEPTH;

    /* A packed value of b is two sums if complex. Pairs are half of one, once they are widened. */
    const int packed_shift =
        shift + (plan->method == XS_GEMM_COMPLEX) - (plan->method == XS_GEMM_PAIRS);
    const int64_t values =
        xs_min(slab_bytes, XS_GEMM_MAX_SLAB_BYTES >> (plan->method == XS_GEMM_PAIRS)) >>
        packed_shift;
    const int64_t usual_kc = plan->method == XS_GEMM_COMPLEX ? steps / 2 : steps;
    const int64_t depth = xs_clamp(product->k, 8, usual_kc);
    const int64_t n = (product->n + plan->panel_cols - 1) & -plan->panel_cols;
    plan->kc = usual_kc;
    plan->nc = xs_min(n, 4096 >> shift);
    if (plan->nc * depth > values)
        plan->nc = xs_max(values / depth & -plan->panel_cols, plan->panel_cols);
    if (product->k <= usual_kc)
        return;

    /* A narrow b leaves room for a deeper slab, as long as a packed group of a stays near L1. */
    const int64_t deepest =
        plan->a_in_place ? longest_line / 2 : cpu->l1_bytes / plan->group_rows >> shift;
    plan->kc = xs_max(xs_min(values / plan->nc, xs_min(deepest, longest_line / 2)) & -8, usual_kc);
}

/* Transposing wants long runs. Otherwise a smaller group leaves more of the caches to b. */
static int64_t group_rows_of(const struct xs_gemm_plan *plan)
{
    const struct xs_gemm_product *product = &plan->product;
    /* Short rows that need no buffers go many at a time, or starting a group would be the work. */
    if (plan->a_in_place && plan->c_in_place && product->m > XS_GEMM_FEW_ROWS &&
        product->k <= 128 && product->n <= 32)
        return (product->k <= 32 ? 8 : 2) * (int64_t)XS_GEMM_MAX_GROUP;
    const bool straight =
        xs_operand_has_contiguous_rows(&product->a) && xs_operand_has_contiguous_rows(&product->c);
    const bool large = product->m > XS_GEMM_FEW_ROWS && product->k >= 512;
    return XS_GEMM_MAX_GROUP / (!straight ? 1 : large ? 4 : 2);
}

void xs_gemm_plan(const struct xs_gemm_product *product, struct xs_gemm_plan *plan)
{
    const aclDataType sum = xs_types[product->c.type].sum;
    const bool is_fp32 = sum == ACL_FLOAT || sum == ACL_COMPLEX64;
    struct xs_gemm_product *x = &plan->product;
    copy_product(x, product);
    plan->isa = xs_isa();
    plan->kernels = xs_gemm_tables[plan->isa][is_fp32 ? ACL_FLOAT : ACL_DOUBLE];
    plan->sum_size = xs_size_of(sum);
    const int shift = __builtin_ctzll((uint64_t)plan->sum_size);
    plan->lanes = plan->kernels->vector_bytes >> shift;
    plan->panel_cols = plan->kernels->tile_bytes >> shift;

    for (int part = 0; part < 2 && is_fp32; part++) {
        x->alpha[part] = (float)x->alpha[part];
        x->beta[part] = (float)x->beta[part];
    }
    if (xs_gemm_is_zero(x->alpha) || x->k == 0) {
        x->k = 0;
        x->alpha[0] = 1; /* Even an infinite alpha adds nothing. */
        x->alpha[1] = 0;
    }
    straighten(&x->a, x->m, x->k);
    straighten(&x->b, x->k, x->n);
    straighten(&x->c, x->m, x->n);
    straighten(&x->addend, x->m, x->n);
    if (is_faster_transposed(x, plan->lanes))
        transpose(x);

    plan->a_changes = changes_of(&x->a, x->flags, XISHU_GEMM_CONJUGATE_A);
    plan->b_changes = changes_of(&x->b, x->flags, XISHU_GEMM_CONJUGATE_B);
    plan->method = choose_method(plan);
    if (plan->method == XS_GEMM_PAIRS)
        plan->kernels = xs_gemm_pairs_tables[plan->isa][ACL_FLOAT];
    find_what_stays_in_place(plan, sum);
    plan->group_rows = group_rows_of(plan);
    plan->streams_b = x->m <= XS_GEMM_MAX_GROUP / 2;
    choose_slabs(plan, shift);
    /* Such a c is visited every few steps of k, and would share its sets of the cache with b. */
    if (plan->streams_b && x->k > plan->kc &&
        xs_crowds_the_cache(x->c.row_stride * plan->sum_size) && x->n >= 256)
        plan->c_in_place = false;
}

double xs_gemm_cycles(const struct xs_gemm_plan *plan, int64_t rows, int64_t cols, int64_t depth)
{
    /* A matrix that is used once arrives at about 24 bytes a cycle, and each run of it starts
     * slowly. */
    if (xs_gemm_is_gemv(plan)) {
        const double runs = (double)(plan->method == XS_GEMV_BY_ROWS ? depth : cols);
        return (double)cols * (double)depth * (double)xs_size_of(plan->product.b.type) *
                   (1.0 / 24) +
               4 * runs;
    }

    /* In multiply-adds of a vector, two a cycle. Fetching a vector of a or b costs about four. */
    const double per_lane = 1.0F / (float)plan->lanes;
    const double across = (double)((cols + plan->lanes - 1) & -plan->lanes) * per_lane;
    const double products = (double)rows * across * (plan->method == XS_GEMM_COMPLEX ? 2 : 1);
    const double fetches = across + (double)rows * per_lane;
    return ((products + 4 * fetches) * (double)depth + 4 * (double)rows * across) / 2;
}
