/* Finds how many edges lie between a graph's busiest vertex and each other one.
 * usage: breadth_first [FILE]
 *
 * One SpMSpV takes the frontier a step further, and a mask keeps it from going back. */
#include <string.h>

#include "graph.h"

/* Levels count from 1, and 0 is out of reach. */
static void search_by_products(const struct graph *g, int64_t source, int32_t *levels)
{
    uint8_t *visited = zeros(g->n, 1);
    int64_t *vertices = zeros(g->n, sizeof *vertices), *unused = zeros(g->n, sizeof *unused);
    const xishu_vector_options options = {
        .semiring.kind = XISHU_OR_AND, .mask = visited, .flags = XISHU_COMPLEMENT_MASK};
    xishu_matrix *incoming, *frontier, *next;
    require(xishu_matrix_transpose(g->matrix, &incoming));
    require(xishu_matrix_from_coo(g->n, 1, 1, &source, &(int64_t){0}, &(double){1}, ACL_INT64,
                                  ACL_DOUBLE, &frontier));

    for (int32_t level = 1; xishu_matrix_nnz(frontier) > 0; level++, frontier = next) {
        require(xishu_matrix_coords(frontier, vertices, unused));
        for (int64_t p = 0; p < xishu_matrix_nnz(frontier); p++) {
            visited[vertices[p]] = 1;
            levels[vertices[p]] = level;
        }
        require(xishu_spmspv(incoming, frontier, &options, &next));
        xishu_matrix_free(frontier);
    }
    xishu_matrix_free(frontier);
    xishu_matrix_free(incoming);
    free(visited);
    free(vertices);
    free(unused);
}

/* The textbook way. */
static void search_by_queue(const struct graph *g, int64_t source, int32_t *levels)
{
    int64_t *queue = zeros(g->n, sizeof *queue), tail = 0;
    queue[tail++] = source;
    levels[source] = 1;
    for (int64_t head = 0; head < tail; head++)
        for (int32_t p = g->offsets[queue[head]]; p < g->offsets[queue[head] + 1]; p++)
            if (!levels[g->neighbours[p]]) {
                levels[g->neighbours[p]] = levels[queue[head]] + 1;
                queue[tail++] = g->neighbours[p];
            }
    free(queue);
}

int main(int argc, char **argv)
{
    const struct graph g = load_graph(argc, argv);
    const int64_t source = busiest_vertex(&g);
    int32_t *levels = zeros(g.n, sizeof *levels), *expected = zeros(g.n, sizeof *expected);
    search_by_products(&g, source, levels);
    search_by_queue(&g, source, expected);
    if (memcmp(levels, expected, (size_t)g.n * sizeof *levels) != 0)
        fail("the levels differ from the textbook algorithm's");

    int32_t reached = 0, deepest = 0;
    for (int64_t v = 0; v < g.n; v++) {
        reached += levels[v] > 0;
        deepest = levels[v] > deepest ? levels[v] : deepest;
    }
    printf("vertex %" PRId64 " reaches %d of %" PRId64 " vertices, within %d edges\n", source,
           reached, g.n, deepest - 1);
    free(levels);
    free(expected);
    xishu_matrix_free(g.matrix);
    return 0;
}
