/* How rows are cut into the chunks that threads take. */
#include "cpu/spmm/plan.h"
#include "support/patterns.h"

static void chunks_are_even_when_one_row_holds_most_entries(void **state)
{
    for (int64_t giant = 1; giant < 3000000; giant = 7 * giant + 1) {
        const struct pattern a =
            lopsided_pattern(random_between(1, 5000), 10, random_between(0, 30), giant);
        const struct xs_rows rows = {
            .rows = a.rows, .cols = a.cols, .nnz = a.nnz, .offsets = {a.offsets, true, 0}};
        const struct xs_sparse csr = {.format = XISHU_FORMAT_CSR, .rows = a.rows, .nnz = a.nnz};
        const struct xs_cut_counts most = xs_cut_bounds(a.rows, a.nnz);
        struct xs_chunk *chunks = buffer(most.chunks, sizeof *chunks);
        const struct xs_cut_counts cut =
            xs_cut(&csr, &rows, xs_chunk_work(rows.rows, rows.nnz), chunks,
                   buffer(most.split_rows, sizeof(struct xs_split_row)));
        int64_t entries = 0;
        for (int64_t b = 0; b < cut.chunks; entries += chunks[b++].entries)
            assert_true(chunks[b].entry_lo == entries &&
                        chunks[b].entries <= xs_max(2048, (a.nnz + 3 * a.rows) / 16));
        assert_true(entries == a.nnz && cut.slots <= most.slots);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(chunks_are_even_when_one_row_holds_most_entries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
