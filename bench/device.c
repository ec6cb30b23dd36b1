/* The OpenCL back end, on the device that XISHU_DEVICE names, or else the preferred one.
 *
 * SpMM races ViennaCL, and GEMM the faster of CLBlast and ViennaCL, on that same device. Both peers
 * take their parameters from the tables that they come with. If it is an NVIDIA GPU and CUDA is
 * installed, SpMM also races the fastest of cuSPARSE's algorithms, Gather races cuSPARSE, and GEMM
 * races cuBLAS. Operands and plans are on the device beforehand, each call waits for its result,
 * and all results must be equal.
 *
 * Last, accelerator/traffic.c counts the kernels' traffic under Oclgrind. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "accelerator/entrants.h"
#include "accelerator/traffic.h"
#include "xishu.h"

enum { MOST_ENTRANTS = 2 + CUSPARSE_ALGORITHMS };

/* Each operator has a race against OpenCL's peers, and one against NVIDIA's. */
enum { OPENCL, NVIDIA, FIELDS };
static const struct race spmm_races[FIELDS] = {{"SpMM against ViennaCL", 1, 0, true},
                                               {"SpMM against cuSPARSE", 1.3, 0, true}},
                         gemm_races[FIELDS] = {{"GEMM against CLBlast and ViennaCL", 1, 0, true},
                                               {"GEMM against cuBLAS", 0.7, 0, true}},
                         gather_races[FIELDS] = {[NVIDIA] = {"Gather against cuSPARSE", 1, 0,
                                                             true}},
                         traffic = {"Traffic", 0, 0, false};

static xishu_device_info device;
static bool has_nvidia;

/* Xishu comes first, and then each field's peers. */
struct heat {
    struct entrant entrants[MOST_ENTRANTS];
    size_t count, peers[FIELDS];
};

static struct heat start_heat(struct entrant xishu)
{
    struct heat heat = {.count = 1};
    heat.entrants[0] = xishu;
    return heat;
}

static void add_peer(struct heat *heat, int field, struct entrant peer)
{
    heat->entrants[heat->count++] = peer;
    heat->peers[field]++;
}

static bool wants_any(const struct race races[FIELDS])
{
    return (races[OPENCL].name && wants_race(&races[OPENCL])) ||
           (has_nvidia && wants_race(&races[NVIDIA]));
}

static void finish_and_compare(const struct heat *heat, int64_t count, const char *name)
{
    float *ours = allocate(count, sizeof *ours), *theirs = allocate(count, sizeof *theirs);
    for (size_t e = 0; e < heat->count; e++) {
        const struct entrant *entrant = &heat->entrants[e];
        entrant->finish(entrant->side.context, e ? theirs : ours);
        for (int64_t i = 0; e > 0 && i < count; i++)
            if (ours[i] != theirs[i])
                die("%s: element %" PRId64 " is %g, but %s gives %g", name, i, ours[i],
                    entrant->side.name, theirs[i]);
    }
    release(ours);
    release(theirs);
}

static void run_heat(const struct heat *heat, const struct race races[FIELDS],
                     const struct problem *p, struct outcome outcome)
{
    struct side sides[MOST_ENTRANTS];
    for (size_t e = 0; e < heat->count; e++)
        sides[e] = heat->entrants[e].side;
    time_sides(sides, heat->count);
    finish_and_compare(heat, p->m * p->n, outcome.name);
    outcome.seconds = sides[0].seconds;
    for (size_t field = 0, first = 1; field < FIELDS; first += heat->peers[field++])
        if (heat->peers[field]) {
            outcome.peer = fastest(sides + first, heat->peers[field]);
            record(&races[field], outcome);
        }
}

static void race_spmm(const struct pattern *a)
{
    static const int64_t widths[] = {8, 32, 100, 128, 256};
    const size_t count = COUNT_OF(widths);
    float *values = small_integers(a->nnz), *b = small_integers(a->cols * widths[count - 1]);
    for (size_t w = 0; w < count; w++) {
        const struct problem p = {a->rows, widths[w], a->cols, values, b, .pattern = a};
        char column[24];
        snprintf(column, sizeof column, "%" PRId64, p.n);
        if (!wants_column(column))
            continue;
        struct heat heat = start_heat(enter_xishu_spmm(&p));
        add_peer(&heat, OPENCL, enter_viennacl_spmm(&p));
#ifdef WITH_CUDA
        for (int algorithm = 0; has_nvidia && algorithm < CUSPARSE_ALGORITHMS; algorithm++)
            add_peer(&heat, NVIDIA, enter_cusparse_spmm(&p, algorithm));
#endif
        run_heat(&heat, spmm_races, &p,
                 (struct outcome){a->name, column, .operations = 2.0 * a->nnz * (double)p.n});
    }
    release(values);
    release(b);
}

static void race_gemm(int64_t m, int64_t n, int64_t k)
{
    char name[80];
    snprintf(name, sizeof name, "%" PRId64 " × %" PRId64 " × %" PRId64, m, n, k);
    if (!wants_case(name))
        return;
    float *a = small_integers(m * k), *b = small_integers(k * n);
    const struct problem p = {m, n, k, .left = a, .right = b};
    struct heat heat = start_heat(enter_xishu_gemm(&p));
    add_peer(&heat, OPENCL, enter_clblast_gemm(&p));
    add_peer(&heat, OPENCL, enter_viennacl_gemm(&p));
#ifdef WITH_CUDA
    if (has_nvidia)
        add_peer(&heat, NVIDIA, enter_cublas_gemm(&p));
#endif
    run_heat(&heat, gemm_races, &p,
             (struct outcome){name, "fp32", .operations = 2 * (double)(m * n * k)});
    release(a);
    release(b);
}

#ifdef WITH_CUDA
static void race_gather(int log_size)
{
    enum { COUNT = 1 << 24 };
    const int64_t size = (int64_t)1 << log_size;
    float *table = small_integers(size);
    int32_t *indices = allocate(COUNT, sizeof *indices);
    for (int64_t i = 0; i < COUNT; i++)
        indices[i] = (int32_t)(random_unit() * (double)size);
    const struct problem p = {COUNT, 1, size, .right = table, .indices = indices};
    struct heat heat = start_heat(enter_xishu_gather(&p));
    char column[16];
    snprintf(column, sizeof column, "2^%d", log_size);
    add_peer(&heat, NVIDIA, enter_cusparse_gather(&p));
    run_heat(&heat, gather_races, &p, (struct outcome){"from a table of", .column = column});
    release(table);
    release(indices);
}
#endif

int main(int argc, char **argv)
{
    /* m, n and k. Square; ragged; a layer on few tokens; a tall product; and few tiles, but deep.
     */
    static const int64_t shapes[][3] = {{256, 256, 256}, {512, 512, 512},  {1024, 1024, 1024},
                                        {700, 500, 300}, {32, 1024, 1024}, {4096, 128, 128},
                                        {64, 64, 8192}};
    start_suite(argc, argv);
    require(xishu_get_device(&device));
    if (strcmp(device.name, "cpu") == 0)
        require(xishu_set_device("opencl"));
    require(xishu_get_device(&device));
    start_opencl_peers();
#ifdef WITH_CUDA
    has_nvidia = start_nvidia_peers();
#endif
    printf("note\tThe device is %s (%s), with %d compute units.%s\n", device.model, device.platform,
           device.compute_units, has_nvidia ? "" : " cuSPARSE and cuBLAS did not run.");

    if (wants_any(spmm_races))
        for_each_matrix(race_spmm);
    const int64_t scale = device.is_gpu ? 4 : 1;
    for (size_t s = 0; wants_any(gemm_races) && s < COUNT_OF(shapes); s++)
        race_gemm(shapes[s][0] * scale, shapes[s][1] * scale, shapes[s][2] * scale);
#ifdef WITH_CUDA
    for (int log_size = 12; wants_any(gather_races) && log_size <= 28; log_size += 4)
        race_gather(log_size);
#endif
    if (wants_race(&traffic))
        report_traffic();
    return 0;
}
