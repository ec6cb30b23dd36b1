/* The two passes, in two forms: whole.c has those for no mask or a complemented one, and masked.c
 * those for a plain mask. */
#ifndef XS_CPU_SPGEMM_PASSES_H
#define XS_CPU_SPGEMM_PASSES_H

#include "cpu/spgemm/output.h"

/* Readies an open product for either pass. */
xishu_status xs_start_whole(struct xs_spgemm_run *product);
xishu_status xs_count_whole(struct xs_spgemm_run *product, int64_t *counts);
xishu_status xs_fill_whole(struct xs_spgemm_run *product, const struct xs_output *out);

/* The mask bounds the result, so this computes every sum at once, into product->sampled, and the
 * passes only pick those that have a term. */
xishu_status xs_start_masked(struct xs_spgemm_run *product);
xishu_status xs_count_masked(struct xs_spgemm_run *product, int64_t *counts);
xishu_status xs_fill_masked(struct xs_spgemm_run *product, const struct xs_output *out);

#endif
