#include "matrices.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "race.h"
#include "xishu.h"

struct draft {
    int32_t rows, cols;
    int64_t count;
    int64_t *keys; /* row * cols + col */
};

static struct draft start_draft(int64_t rows, int64_t cols, int64_t most)
{
    return (struct draft){(int32_t)rows, (int32_t)cols, 0, allocate(most, sizeof(int64_t))};
}

static void add(struct draft *d, int64_t row, int64_t col)
{
    d->keys[d->count++] = row * d->cols + col;
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* By row first, since one sort of millions of keys takes seconds. */
static void sort_keys(struct draft *d)
{
    int64_t *ends = allocate(d->rows + 1, sizeof *ends), *keys = allocate(d->count, sizeof *keys);
    for (int64_t p = 0; p < d->count; p++)
        ends[d->keys[p] / d->cols + 1]++;
    for (int32_t i = 0; i < d->rows; i++)
        ends[i + 1] += ends[i];
    for (int64_t p = 0; p < d->count; p++)
        keys[ends[d->keys[p] / d->cols]++] = d->keys[p];
    for (int64_t i = 0, start = 0; i < d->rows; start = ends[i++])
        qsort(keys + start, (size_t)(ends[i] - start), sizeof *keys, compare);
    release(ends);
    release(d->keys);
    d->keys = keys;
}

static void visit_draft(const char *name, struct draft d, void (*visit)(const struct pattern *))
{
    struct pattern a = {name,
                        d.rows,
                        d.cols,
                        0,
                        allocate(d.rows + 1, sizeof(int32_t)),
                        allocate(d.count, sizeof(int32_t))};
    sort_keys(&d);
    for (int64_t p = 0; p < d.count; p++)
        if (p == 0 || d.keys[p] != d.keys[p - 1]) {
            a.offsets[d.keys[p] / d.cols + 1]++;
            a.columns[a.nnz++] = (int32_t)(d.keys[p] % d.cols);
        }
    for (int32_t i = 0; i < a.rows; i++)
        a.offsets[i + 1] += a.offsets[i];
    release(d.keys);
    visit(&a);
    release(a.offsets);
    release(a.columns);
}

static struct draft read_file(const char *path)
{
    xishu_matrix *matrix;
    require(xishu_read_matrix(path, ACL_DT_UNDEFINED, NULL, NULL, &matrix));
    const int64_t nnz = xishu_matrix_nnz(matrix);
    struct draft d = start_draft(xishu_matrix_rows(matrix), xishu_matrix_cols(matrix), nnz);
    int64_t *coords = allocate(2 * nnz, sizeof *coords);
    require(xishu_matrix_coords(matrix, coords, coords + nnz));
    for (int64_t p = 0; p < nnz; p++)
        add(&d, coords[p], coords[nnz + p]);
    release(coords);
    xishu_matrix_free(matrix);
    return d;
}

static int64_t *shuffled_labels(int64_t n)
{
    int64_t *label = allocate(n, sizeof *label);
    for (int64_t i = 0; i < n; i++) {
        const int64_t j = (int64_t)(random_unit() * (double)(i + 1));
        label[i] = label[j];
        label[j] = i;
    }
    return label;
}

/* Undirected, with shuffled vertices. The sizes of the communities follow a power law of exponent 2
 * from 50 to 20,000, and 15% of the edges join any two vertices. */
static struct draft communities(int64_t n, int degree)
{
    struct draft d = start_draft(n, n, n * degree);
    int64_t *label = shuffled_labels(n);
    for (int64_t first = 0, size; first < n; first += size) {
        size = (int64_t)(50 / (1 - random_unit() * (1 - 50 / 20000.0)));
        size = size < n - first ? size : n - first;
        for (int64_t e = 0; e < size * (degree / 2); e++) {
            const bool inside = random_unit() >= 0.15;
            const int64_t from = first + (int64_t)(random_unit() * (double)size),
                          to = (inside ? first : 0) +
                               (int64_t)(random_unit() * (double)(inside ? size : n));
            add(&d, label[from], label[to]);
            add(&d, label[to], label[from]);
        }
    }
    release(label);
    return d;
}

/* Graph500's R-MAT parameters, with the vertices shuffled. */
static struct draft rmat(int scale, int degree)
{
    const int64_t n = (int64_t)1 << scale;
    struct draft d = start_draft(n, n, n * degree);
    int64_t *label = shuffled_labels(n);
    while (d.count < n * degree) {
        int64_t row = 0, col = 0;
        for (int bit = 0; bit < scale; bit++) {
            const double x = random_unit();
            row = 2 * row + (x >= 0.76);
            col = 2 * col + ((x >= 0.57 && x < 0.76) || x >= 0.95);
        }
        add(&d, label[row], label[col]);
    }
    release(label);
    return d;
}

/* A 27-point stencil on a cube, with several unknowns at each point. */
static struct draft stencil(int64_t side, int64_t unknowns)
{
    const int64_t n = side * side * side * unknowns;
    struct draft d = start_draft(n, n, n * 27 * unknowns);
    for (int64_t row = 0; row < n; row++)
        for (int64_t step = 0; step < 27; step++) {
            const int64_t point = row / unknowns;
            const int64_t x = point % side + step % 3 - 1,
                          y = point / side % side + step / 3 % 3 - 1,
                          z = point / side / side + step / 9 - 1;
            if (x >= 0 && x < side && y >= 0 && y < side && z >= 0 && z < side)
                for (int64_t u = 0; u < unknowns; u++)
                    add(&d, row, ((z * side + y) * side + x) * unknowns + u);
        }
    return d;
}

static struct draft pruned(int64_t rows, int64_t cols, double density)
{
    struct draft d = start_draft(rows, cols, rows * cols);
    for (int64_t e = 0; e < rows * cols; e++)
        if (random_unit() < density)
            add(&d, e / cols, e % cols);
    return d;
}

static void visit_folder(const char *folder, void (*visit)(const struct pattern *))
{
    char text[4096];
    glob_t found;
    snprintf(text, sizeof text, "%s/*.*mtx*", folder);
    if (glob(text, 0, NULL, &found) != 0)
        die("%s holds no matrix files", folder);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        snprintf(text, sizeof text, "%s", strrchr(found.gl_pathv[i], '/') + 1);
        text[strcspn(text, ".")] = '\0';
        if (wants_case(text))
            visit_draft(text, read_file(found.gl_pathv[i]), visit);
    }
    globfree(&found);
}

void for_each_matrix(void (*visit)(const struct pattern *a))
{
#define GENERATE(name, draft) (wants_case(name) ? visit_draft(name, draft, visit) : (void)0)
    if (matrices_folder()) {
        visit_folder(matrices_folder(), visit);
    } else {
        GENERATE("rmat-12", rmat(12, 5));
        GENERATE("rmat-15", rmat(15, 12));
        GENERATE("mesh-3-unknowns", stencil(14, 3));
        GENERATE("pruned-70", pruned(2048, 512, 0.3));
        GENERATE("pruned-90", pruned(768, 3072, 0.1));
    }
    GENERATE("rmat-17", rmat(17, 16));
    GENERATE("stencil-27", stencil(50, 1));
#undef GENERATE
}

void visit_communities(void (*visit)(const struct pattern *a))
{
    if (wants_case("communities-1M"))
        visit_draft("communities-1M", communities(1000000, 14), visit);
}

bool is_pruned_weights(const struct pattern *a)
{
    return a->nnz >= 0.02 * a->rows * a->cols;
}
