/* Finds the distances from a graph's busiest vertex. An edge's length is its entry's magnitude.
 * usage: shortest_paths [FILE]
 *
 * This is Bellman-Ford: over min_plus, one SpMV extends every path by an edge. */
#include <math.h>
#include <stdbool.h>

#include "graph.h"

static void relax_by_products(const struct graph *g, double *distances)
{
    const xishu_vector_options options = {.semiring.kind = XISHU_MIN_PLUS};
    double *extended = zeros(g->n, sizeof *extended);
    const xishu_dense x = xishu_row_major(distances, ACL_DOUBLE, g->n, 1),
                      y = xishu_row_major(extended, ACL_DOUBLE, g->n, 1);
    xishu_matrix *incoming;
    require(xishu_matrix_transpose(g->matrix, &incoming));

    for (bool improved = true; improved;) {
        require(xishu_semiring_spmv(incoming, &x, &options, &y));
        improved = false;
        for (int64_t v = 0; v < g->n; v++) {
            improved |= extended[v] < distances[v];
            distances[v] = fmin(distances[v], extended[v]);
        }
    }
    xishu_matrix_free(incoming);
    free(extended);
}

/* The textbook way: Dijkstra's, without a heap. */
static void settle_nearest_first(const struct graph *g, int64_t source, double *distances)
{
    int64_t *open = zeros(g->n, sizeof *open), count = 0;
    for (open[count++] = source; count > 0;) {
        int64_t nearest = 0;
        for (int64_t i = 1; i < count; i++)
            nearest = distances[open[i]] < distances[open[nearest]] ? i : nearest;
        const int64_t from = open[nearest];
        open[nearest] = open[--count];
        for (int32_t p = g->offsets[from]; p < g->offsets[from + 1]; p++) {
            const int32_t to = g->neighbours[p];
            const double distance = distances[from] + g->lengths[p];
            if (isinf(distances[to]) && distance < INFINITY)
                open[count++] = to;
            distances[to] = fmin(distances[to], distance);
        }
    }
    free(open);
}

/* Frees `g`. */
static struct graph with_magnitudes(struct graph g)
{
    double *lengths = zeros(g.offsets[g.n], sizeof *lengths);
    xishu_matrix *edges;
    for (int32_t p = 0; p < g.offsets[g.n]; p++)
        lengths[p] = isnan(g.lengths[p]) ? INFINITY : fabs(g.lengths[p]);
    require(xishu_matrix_with_values(g.matrix, lengths, ACL_DOUBLE, &edges));
    xishu_matrix_free(g.matrix);
    free(lengths);
    return graph_of(edges);
}

int main(int argc, char **argv)
{
    const struct graph g = with_magnitudes(load_graph(argc, argv));
    const int64_t source = busiest_vertex(&g);
    double *distances = zeros(g.n, sizeof *distances), *expected = zeros(g.n, sizeof *expected);
    for (int64_t v = 0; v < g.n; v++)
        distances[v] = expected[v] = v == source ? 0 : INFINITY;
    relax_by_products(&g, distances);
    settle_nearest_first(&g, source, expected);

    double farthest = 0;
    for (int64_t v = 0; v < g.n; v++) {
        if (distances[v] != expected[v])
            fail("the distances differ from the textbook algorithm's");
        farthest = isinf(distances[v]) ? farthest : fmax(farthest, distances[v]);
    }
    printf("the farthest that vertex %" PRId64 " reaches is %g away\n", source, farthest);
    free(distances);
    free(expected);
    xishu_matrix_free(g.matrix);
    return 0;
}
