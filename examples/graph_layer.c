/* One step of a graph network through xishu.h: every node takes the mean of its neighbours'
 * features. Generates a graph, multiplies, checks the result and prints the speed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "xishu.h"

enum { NODES = 20000, DEGREE = 16, EDGES = NODES * DEGREE, WIDTH = 128 };

static int32_t to[EDGES], from[EDGES];
static float weight[EDGES];
static _Alignas(64) float features[NODES][WIDTH], mean[NODES][WIDTH];

static double uniform(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (double)(state >> 11) * 0x1p-53;
}

static double seconds(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void require(xishu_status status)
{
    if (status != XISHU_OK) {
        fprintf(stderr, "%s\n", xishu_last_error());
        exit(EXIT_FAILURE);
    }
}

static double largest_error(void)
{
    double largest = 0;
    for (int node = 0; node < NODES; node++)
        for (int j = 0; j < WIDTH; j++) {
            double sum = 0;
            for (int edge = node * DEGREE; edge < (node + 1) * DEGREE; edge++)
                sum += features[from[edge]][j];
            const double error = fabs(mean[node][j] - sum / DEGREE);
            largest = error > largest || isnan(error) ? error : largest;
        }
    return largest;
}

int main(void)
{
    for (int edge = 0; edge < EDGES; edge++) {
        to[edge] = edge / DEGREE;
        from[edge] = (int32_t)(NODES * pow(uniform(), 4)); /* A few nodes are very popular. */
        weight[edge] = 1.0F / DEGREE;
    }
    for (int node = 0; node < NODES; node++)
        for (int j = 0; j < WIDTH; j++)
            features[node][j] = (float)uniform();

    xishu_matrix *graph;
    require(
        xishu_matrix_from_coo(NODES, NODES, EDGES, to, from, weight, ACL_INT32, ACL_FLOAT, &graph));
    const xishu_dense b = xishu_row_major(features, ACL_FLOAT, NODES, WIDTH);
    const xishu_dense c = xishu_row_major(mean, ACL_FLOAT, NODES, WIDTH);
    require(xishu_spmm(1, graph, &b, 0, &c)); /* The first product makes the plan. */

    int runs = 0;
    const double start = seconds();
    for (; runs == 0 || seconds() - start < 0.3; runs++)
        require(xishu_spmm(1, graph, &b, 0, &c));
    const double time = (seconds() - start) / runs, error = largest_error();
    xishu_matrix_free(graph);

    printf("SpMM: %d nodes, %d edges, %d features\n", NODES, EDGES, WIDTH);
    printf("%.3f ms, %.1f GFLOP/s (%s, %d threads)\n", 1e3 * time, 2e-9 * EDGES * WIDTH / time,
           xishu_get_isa(), xishu_get_num_threads());
    printf("check %s: the largest error is %.1e\n", error < 1e-5 ? "passed" : "FAILED", error);
    return error < 1e-5 ? EXIT_SUCCESS : EXIT_FAILURE;
}
