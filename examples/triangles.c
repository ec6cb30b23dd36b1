/* Counts a graph's triangles, ignoring the direction of its edges. usage: triangles [FILE]
 *
 * With L holding each edge once, from its higher vertex to its lower, L * L counts the paths of two
 * edges, and masking by L keeps those that a third edge closes. */
#include "graph.h"

static struct graph lower_triangle(const struct graph *g)
{
    const int64_t edges = g->offsets[g->n];
    int32_t *high = zeros(edges, sizeof *high), *low = zeros(edges, sizeof *low), count = 0;
    double *unused = zeros(edges, sizeof *unused);
    for (int32_t i = 0; i < g->n; i++)
        for (int32_t p = g->offsets[i]; p < g->offsets[i + 1]; p++) {
            const int32_t j = g->neighbours[p];
            high[count] = i > j ? i : j;
            low[count] = i > j ? j : i;
            count += i != j;
        }
    xishu_matrix *lower;
    require(
        xishu_matrix_from_coo(g->n, g->n, count, high, low, unused, ACL_INT32, ACL_DOUBLE, &lower));
    free(high);
    free(low);
    free(unused);
    return graph_of(lower);
}

static int64_t count_by_product(const xishu_matrix *l)
{
    const xishu_spgemm_options options = {.semiring.kind = XISHU_PLUS_PAIR, .mask = l};
    xishu_matrix *closed;
    require(xishu_spgemm(l, l, &options, &closed));

    const double *paths = xishu_matrix_values(closed);
    int64_t count = 0;
    for (int64_t p = 0; p < xishu_matrix_nnz(closed); p++)
        count += (int64_t)paths[p];
    xishu_matrix_free(closed);
    return count;
}

/* The textbook way: intersects the neighbours of each edge's ends. */
static int64_t count_by_intersection(const struct graph *l)
{
    int64_t count = 0;
    for (int32_t i = 0; i < l->n; i++)
        for (int32_t e = l->offsets[i]; e < l->offsets[i + 1]; e++) {
            const int32_t j = l->neighbours[e];
            for (int32_t p = l->offsets[i], q = l->offsets[j]; p < e && q < l->offsets[j + 1];) {
                const int32_t mine = l->neighbours[p], theirs = l->neighbours[q];
                count += mine == theirs;
                p += mine <= theirs;
                q += theirs <= mine;
            }
        }
    return count;
}

int main(int argc, char **argv)
{
    const struct graph g = load_graph(argc, argv), lower = lower_triangle(&g);
    const int64_t count = count_by_product(lower.matrix);
    if (count != count_by_intersection(&lower))
        fail("the count differs from the textbook algorithm's");
    printf("%" PRId64 " triangles\n", count);
    xishu_matrix_free(lower.matrix);
    xishu_matrix_free(g.matrix);
    return 0;
}
