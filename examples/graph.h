/* What the graph examples share: a directed graph, from the file named on the command line or else
 * generated. Entry (i, j) is the length of the edge from i to j. */
#ifndef EXAMPLES_GRAPH_H
#define EXAMPLES_GRAPH_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "xishu.h"

struct graph {
    xishu_matrix *matrix;
    int64_t n;

    /* The same as CSR, for the textbook algorithms. */
    const int32_t *offsets, *neighbours;
    const double *lengths;
};

static inline void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static inline void require(xishu_status status)
{
    if (status != XISHU_OK)
        fail(xishu_last_error());
}

static inline void *zeros(int64_t count, size_t size)
{
    void *block = calloc((size_t)count + 1, size);
    if (!block)
        fail("out of memory");
    return block;
}

/* Low-numbered vertices get most of the edges, as in a social network. */
static inline xishu_matrix *generated_edges(void)
{
    enum { VERTICES = 3000, EDGES = 8 * VERTICES };
    static int32_t from[EDGES], to[EDGES];
    static double lengths[EDGES];
    uint64_t state = 1;
    for (int e = 0; e < EDGES; e++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        from[e] = (int32_t)((state >> 40) % VERTICES);
        to[e] = (int32_t)((state >> 20) % (1 + (state >> 8) % VERTICES));
        lengths[e] = (double)(1 + (state >> 60));
    }
    xishu_matrix *edges;
    require(xishu_matrix_from_coo(VERTICES, VERTICES, EDGES, from, to, lengths, ACL_INT32,
                                  ACL_DOUBLE, &edges));
    return edges;
}

/* Frees `edges`. */
static inline struct graph graph_of(xishu_matrix *edges)
{
    xishu_matrix *csr;
    xishu_arrays arrays;
    require(xishu_matrix_convert(edges, XISHU_FORMAT_CSR, NULL, &csr));
    require(xishu_matrix_arrays(csr, &arrays));
    xishu_matrix_free(edges);
    if (arrays.rows != arrays.cols || arrays.rows == 0 || arrays.outer_type != ACL_INT32)
        fail("a graph's matrix is square and not empty, with under 2^31 rows and entries here");
    return (struct graph){csr, arrays.rows, arrays.outer, arrays.inner, arrays.values};
}

static inline struct graph load_graph(int argc, char **argv)
{
    xishu_matrix *edges;
    if (argc > 2)
        fail("give one matrix file, or none");
    if (argc < 2)
        return graph_of(generated_edges());
    require(xishu_read_matrix(argv[1], ACL_DOUBLE, NULL, NULL, &edges));
    return graph_of(edges);
}

/* The vertex with the most edges, so that a search from it has somewhere to go. */
static inline int64_t busiest_vertex(const struct graph *g)
{
    int64_t best = 0;
    for (int64_t v = 1; v < g->n; v++)
        if (g->offsets[v + 1] - g->offsets[v] > g->offsets[best + 1] - g->offsets[best])
            best = v;
    return best;
}

#endif
