/* The C of each page of the manual, as it stands there; see snippets.cmake. No call may fail or
 * leak, and a page must print what its "Prints" comments say. */
#include <unistd.h>

#include "snippets/pages.h"
#include "support/support.h"

#define DECLARE(page, printed) void page(void);
EACH_PAGE(DECLARE)

struct page {
    void (*run)(void);
    const char *printed;
};

static void read_output(void (*run)(void), char *text, size_t size)
{
    FILE *output = tmpfile();
    const int terminal = dup(STDOUT_FILENO);
    assert_true(output && terminal >= 0);
    fflush(stdout);
    dup2(fileno(output), STDOUT_FILENO);
    run();
    fflush(stdout);
    dup2(terminal, STDOUT_FILENO);
    close(terminal);
    assert_ok(fseek(output, 0, SEEK_SET));
    text[fread(text, 1, size - 1, output)] = 0;
    fclose(output);
}

/* In a folder with the one file that the manual takes to be the reader's. */
static void run_page(void **state)
{
    const struct page *page = *state;
    char folder[] = "snippets-XXXXXX", printed[1000];
    xishu_matrix *graph;
    assert_ok(!mkdtemp(folder) || chdir(folder));
    assert_ok(xishu_matrix_from_coo(2, 3, 2, (int[]){0, 1}, (int[]){2, 1}, (float[]){1, 2},
                                    ACL_INT32, ACL_FLOAT, &graph));
    assert_ok(xishu_write_matrix("graph.mtx.gz", graph, NULL, NULL));
    xishu_matrix_free(graph);

    clear_message();
    read_output(page->run, printed, sizeof printed);
    assert_ok(unlink("graph.mtx.gz") || chdir("..") || rmdir(folder));
    assert_string_equal(xishu_last_error(), NO_MESSAGE);
    assert_string_equal(printed, page->printed);
}

int main(void)
{
#define PAGE_TEST(name, printed)                                                                   \
    {#name, run_page, set_up, tear_down, &(struct page){name, printed}},
    const struct CMUnitTest tests[] = {EACH_PAGE(PAGE_TEST)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
