/* The cost model. It counts cycles of one core from A's traits and B's width, and times nothing. */
#ifndef XS_CPU_SPMM_MODEL_H
#define XS_CPU_SPMM_MODEL_H

#include "cpu/common/locality.h"
#include "cpu/spmm/fill.h"

struct xs_cache_room xs_room_for_b(const struct xs_spmm_product *product);

/* The columns of B that a stripe takes at a time. */
int64_t xs_stripe_width(const struct xs_spmm_product *product);

/* A rough figure for the whole call, to say if it is worth threads. */
double xs_cycles_of_product(const struct xs_spmm_product *product, const struct xs_traits *traits);

struct xs_costs xs_costs_of(const struct xs_spmm_product *product, const struct xs_traits *traits);

/* Sets the summary's estimates and strategy from its traits. `reorder` is only a proposal, which
 * stands if a new order brings the L2 misses under xs_misses_to_beat. */
void xs_choose_strategy(const struct xs_spmm_product *product, struct xs_spmm_summary *summary);
double xs_misses_to_beat(const struct xs_spmm_product *product, const struct xs_traits *traits);

struct xs_tactics xs_choose_tactics(const struct xs_spmm_product *product,
                                    const struct xs_spmm_summary *summary);

#endif
