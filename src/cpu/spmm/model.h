/* The cost model. It counts cycles of one core from A's traits and B's width, and times nothing. */
#ifndef XS_CPU_SPMM_MODEL_H
#define XS_CPU_SPMM_MODEL_H

#include "cpu/common/locality.h"
#include "cpu/spmm/fill.h"

/* In one pass. */
int64_t xs_bytes_of_b_row(const struct xs_spmm_product *product);

struct xs_cache_room xs_room_for_b(const struct xs_spmm_product *product);

/* The columns of B that a stripe takes at a time. */
int64_t xs_stripe_width(const struct xs_spmm_product *product);

/* A rough figure for the whole call, to say if it is worth threads. */
double xs_cycles_of_product(const struct xs_spmm_product *product, const struct xs_traits *traits);

struct xs_costs xs_costs_of(const struct xs_spmm_product *product, const struct xs_traits *traits);

/* Sets the summary's estimates and strategy from its traits. `reorder` is only a proposal, which
 * stands if a new order meets the goal. */
void xs_choose_strategy(const struct xs_spmm_product *product, struct xs_spmm_summary *summary);
struct xs_reordering_goal xs_goal_of_reordering(const struct xs_spmm_product *product,
                                                const struct xs_traits *traits);

/* The cycles of planning; and those that a product loses by another's plan, or for NULL by none. */
double xs_price_of_plan(const struct xs_spmm_product *product);
double xs_regret_of(const struct xs_spmm_product *product, const struct xs_spmm_summary *summary);

struct xs_tactics xs_choose_tactics(const struct xs_spmm_product *product,
                                    const struct xs_spmm_summary *summary);

#endif
