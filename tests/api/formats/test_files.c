/* Reading and writing matrix files, in a folder of the test's own. */
#include <errno.h>
#include <float.h>
#include <glob.h>
#include <locale.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <zlib.h>

#include "support/spmm_case.h"

#define COORDINATE "%%MatrixMarket matrix coordinate "
#define ARRAY "%%MatrixMarket matrix array "
#define REAL COORDINATE "real general\n"

static char folder[] = "files-XXXXXX";

__attribute__((constructor)) static void enter_folder(void)
{
    if (!mkdtemp(folder) || chdir(folder) != 0)
        abort();
}

static size_t remove_files(void)
{
    glob_t found;
    size_t count = 0;
    glob("*", GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += unlink(found.gl_pathv[i]) == 0;
    globfree(&found);
    return count;
}

__attribute__((destructor)) static void leave_folder(void)
{
    remove_files();
    if (chdir("..") == 0)
        rmdir(folder);
}

static const char *save(const char *path, const void *bytes, size_t count)
{
    gzFile file = gzopen(path, strstr(path, ".gz") ? "wb" : "wbT");
    assert_int_equal(gzwrite(file, bytes, (unsigned)count), count);
    assert_ok(gzclose(file));
    return path;
}

static const char *save_text(const char *text)
{
    return save("a.mtx", text, strlen(text));
}

static const char *contents(const char *path)
{
    char *text = buffer(4096, 1);
    gzFile file = gzopen(path, "rb");
    assert_true(gzread(file, text, 4095) >= 0);
    assert_ok(gzclose(file));
    return text;
}

static xishu_matrix *load(const char *path, aclDataType type)
{
    xishu_matrix *m;
    assert_ok(xishu_read_matrix(path, type, NULL, NULL, &m));
    return m;
}

static void assert_holds(const char *path, aclDataType type, const double *want)
{
    xishu_matrix *m = load(path, type);
    double got[8];
    const xishu_dense out = xishu_row_major(got, type, 2, 2);
    assert_ok(xishu_matrix_to_dense(m, &out));
    for (int i = 0; i < (type == ACL_DOUBLE ? 4 : 8); i++)
        if (got[i] != want[i])
            fail_msg("element %d is %g, not %g, in:\n%s", i, got[i], want[i], contents(path));
    xishu_matrix_free(m);
}

static void every_format_field_and_symmetry(void **state)
{
    static const struct {
        const char *text;
        double want[4];
    } cases[] = {
        {REAL "2 2 3\n2 1 7\n1 2 1\n2 1 1\n", {0, 1, 8, 0}},
        {COORDINATE "real symmetric\n2 2 2\n1 1 4\n2 1 7\n", {4, 7, 7, 0}},
        {COORDINATE "real symmetric\n2 2 1\n1 2 7\n", {0, 7, 7, 0}},
        {COORDINATE "integer skew-symmetric\n2 2 1\n2 1 7\n", {0, -7, 7, 0}},
        {COORDINATE "pattern symmetric\n2 2 2\n2 1\n2 2\n", {0, 1, 1, 1}},
        {COORDINATE "float general\n2 2 1\n1 1 .5\n", {0.5}},
        {COORDINATE "double general\n2 2 0\n", {0}},
        {ARRAY "real general\n2 2\n1\n2\n3\n4\n", {1, 3, 2, 4}},
        {ARRAY "integer symmetric\n2 2\n1\n2\n3\n", {1, 2, 2, 3}},
        {ARRAY "real skew-symmetric\n2 2\n5\n", {0, -5, 5, 0}},
        {"2, 2, 3\n0 1 3 \n1 1 0 \n", {0, 1, 1, 1}},
        {"2,2 ,1\r\n0 0\r\n1\r\n0", {0, 0, 1, 0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_holds(save_text(cases[i].text), ACL_DOUBLE, cases[i].want);
    const double hermitian[] = {1, 0, 2, -3, 2, 3, 0, 0};
    assert_holds(save_text(COORDINATE "complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 3\n"),
                 ACL_COMPLEX128, hermitian);
    assert_holds(save_text(ARRAY "complex hermitian\n2 2\n1 0\n2 3\n0 0\n"), ACL_COMPLEX128,
                 hermitian);
}

static void files_as_people_save_them_in_any_locale(void **state)
{
    static const char *const texts[] = {
        "%%MATRIXMARKET Matrix COORDINATE Real GENERAL\r\n\r\n% note\r\n  2 2 4\r\n1 1 .5\r\n\r\n1 "
        "2 +2\r\n 2 1 3.\r\n2 2 -1.5D+02",
        "\xEF\xBB\xBF\n" REAL "2\t2\t4\t\n1\t1\t5e-1\n1\xC2\xA0"
        "2 2 % why\n2.0 1e0 0.3+001\n% end\n02 +2 \xE2\x88\x92"
        "150\n\n\x1A",
        COORDINATE
        "real general\r2 2 4\r1 1 0.50000000000000000000000001\r1 2 2\r2 1 3\r2 2 -150\r",
    };
    const double want[] = {0.5, 2, 3, -150};
    for (int comma = 1; comma >= 0; comma--) {
        assert_non_null(setlocale(LC_NUMERIC, comma ? "de_DE" : "C"));
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            assert_holds(save_text(texts[i]), ACL_DOUBLE, want);
            assert_holds(save("a.mtx.gz", texts[i], strlen(texts[i])), ACL_DOUBLE, want);
        }
        for (size_t big = 0; big < 2; big++) {
            char wide[400] = {(char)(0xFF - big), (char)(0xFE + big)};
            for (size_t i = 0; texts[0][i]; i++)
                wide[2 + 2 * i + big] = texts[0][i];
            assert_holds(save("a.mtx", wide, 2 + 2 * strlen(texts[0])), ACL_DOUBLE, want);
        }
        assert_ok(xishu_write_dense(
            "b.mtx", &(xishu_dense){(double[]){0.1}, ACL_DOUBLE, 1, 1, 1, 1}, NULL, NULL));
        assert_string_equal(contents("b.mtx"), ARRAY "real general\n1 1\n0.1\n");
    }
}

static void anything_may_straddle_the_read_buffer(void **state)
{
    const char head[] = REAL "%",
               tail[] = "\r\n2 2 1\r\n2\xE2\x80\x82"
                        "1 12.5\r\n",
               bad_tail[] = "\r\n2 2 1\r\n2 1 x\r\n";
    for (size_t length = (1 << 18) - 24; length < (1 << 18) + 2; length++) {
        char *text = memset(buffer((int64_t)length + 32, 1), '-', length);
        xishu_matrix *m;
        memcpy(text, head, sizeof head - 1);
        memcpy(text + length, tail, sizeof tail);
        assert_holds(save_text(text), ACL_DOUBLE, (double[]){0, 0, 12.5, 0});
        memcpy(text + length, bad_tail, sizeof bad_tail);
        assert_fails(xishu_read_matrix(save_text(text), ACL_DOUBLE, NULL, NULL, &m),
                     XISHU_ERROR_PARSE, "a.mtx:4:");
    }
}

static void errors_name_the_line_and_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "a.mtx:1: the file is empty"},
        {"2 2 1\n1 1 1\n", ":1: the first word is '2'"},
        {COORDINATE "real", ":1: the banner's symmetry is missing"},
        {COORDINATE "text general\n", ":1: the banner's field is 'text'"},
        {REAL "% nothing\n", ":2: the file ends before its size line"},
        {REAL "2 2 3\n1 1 1\n", ":3: the file ends after 1 of its 3 entries"},
        {REAL "2 2 1\n1 1 1\n2 2 2\n", ":4: there are more than the 1 entries"},
        {REAL "2 2 18446744073709551615\n", ":2: the entry count is '18446744073709551615'"},
        {REAL "2 2 200000000000000\n", "after 0 of its 200000000000000"},
        {REAL "2 2 1\n0 1 5\n", ":3: the row index is '0', outside 1 to 2 (indices count from 1)"},
        {REAL "2 2 1\n1 3 5\n", ":3: the column index is '3'"},
        {REAL "2 2 1\n1.5 1 5\n", "'1.5', not a whole number"},
        {REAL "2 2 1\n1 1 1,5\n", ":3: the value is '1,5', not a number"},
        {REAL "2 2 1\n1 1 1e\n", "'1e', not a number"},
        {REAL "2 2 1\n1 1 0x10\n", "'0x10', not a number"},
        {REAL "2 2 1\n1 1 1e999\n", "too large for a double"},
        {REAL "2 2 1\n1 1\n", ":3: the value is missing"},
        {REAL "2 2 1\n1 1 1 2\n", ":3: the next word is '2'"},
        {COORDINATE "integer general\n2 2 1\n1 1 2.5\n", "not a whole number"},
        {COORDINATE "real symmetric\n2 3 0\n", ":2: a symmetric matrix must be square"},
        {COORDINATE "real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "both (2, 1) and its mirror image"},
        {COORDINATE "real skew-symmetric\n2 2 1\n1 1 1\n",
         ":3: a skew-symmetric matrix has a diagonal"},
        {ARRAY "pattern general\n1 1\n", "cannot have the field 'pattern'"},
        {ARRAY "real general\n99999999999 99999999999\n", "more than 2^48"},
        {"2, 2, 2\n0 3 2\n0 1\n", ":2: a row offset is '3'"},
        {"2, 2, 2\n0 1 2\n0 2\n", ":3: a column index is '2'"},
        {"2, 2, 2\n0 1 2\n0\n", "a column index is missing"},
        {"2, 2, 2\n0 1 2\n0 1 1\n", "more than the 2 entries"},
    };
    xishu_matrix *m;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(xishu_read_matrix(save_text(cases[i][0]), ACL_DT_UNDEFINED, NULL, NULL, &m),
                     XISHU_ERROR_PARSE, cases[i][1]);
    assert_fails(xishu_read_matrix(save_text(REAL "1 1 1\n1 1 300\n"), ACL_INT8, NULL, NULL, &m),
                 XISHU_ERROR_VALUE, ":3: ACL_INT8 cannot hold 300");
    assert_fails(
        xishu_read_matrix(save_text(REAL "1 1 2\n1 1 1\n1 1 -1e39\n"), ACL_FLOAT, NULL, NULL, &m),
        XISHU_ERROR_VALUE, ":4: ACL_FLOAT cannot hold");
    assert_fails(xishu_read_matrix(save_text(ARRAY "complex general\n2 1\n1 0\n1 2\n"), ACL_DOUBLE,
                                   NULL, NULL, &m),
                 XISHU_ERROR_TYPE, ":4: ACL_DOUBLE cannot hold the imaginary part");
    assert_fails(xishu_read_matrix("absent", ACL_FLOAT, NULL, NULL, &m), XISHU_ERROR_IO,
                 "absent: cannot open");
    assert_fails(xishu_read_matrix(".", ACL_FLOAT, NULL, NULL, &m), XISHU_ERROR_IO, "cannot read");
    assert_ok(truncate(save("a.mtx.gz", cases[5][0], strlen(cases[5][0])), 40));
    assert_fails(xishu_read_matrix("a.mtx.gz", ACL_FLOAT, NULL, NULL, &m), XISHU_ERROR_PARSE,
                 "cut short");
}

static void values_read_back_exactly(void **state)
{
    enum { COUNT = 3000 };
    const aclDataType types[] = {ACL_DOUBLE, ACL_FLOAT,  ACL_FLOAT16, ACL_BF16,
                                 ACL_INT64,  ACL_UINT64, ACL_INT8,    ACL_COMPLEX128};
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        const aclDataType type = types[t], part = type == ACL_COMPLEX128 ? ACL_DOUBLE : type;
        const int64_t bytes = COUNT * size_of(type);
        uint8_t *values = buffer(bytes, 1);
        for (int64_t i = 0; i < bytes; i++)
            values[i] = (uint8_t)random_between(0, 255);
        for (int64_t i = 0; !is_integer(part) && i < bytes / size_of(part); i++)
            if (i < 6 || isnan(get(values, part, i)))
                put(values, part, i,
                    (double[]){-0.0, INFINITY, -INFINITY, DBL_TRUE_MIN, 0.1, 1e15}[i % 6]);
        assert_ok(xishu_write_dense("b.mtx.gz", &(xishu_dense){values, type, COUNT, 1, 1, 1}, NULL,
                                    NULL));
        xishu_matrix *m = load("b.mtx.gz", type);
        assert_memory_equal(xishu_matrix_values(m), values, bytes);
        xishu_matrix_free(m);
    }
}

static void a_file_is_rewritten_under_its_own_banner(void **state)
{
    static const char *const texts[] = {
        COORDINATE "real symmetric\n3 3 4\n3 1 nan\n1 1 4\n2 1 7.5\n3 1 0\n",
        COORDINATE "pattern general\n5000000000 2 1\n4999999999 2\n",
        COORDINATE "complex hermitian\n2 2 1\n2 1 2 3\n",
        ARRAY "integer skew-symmetric\n3 3\n1\n0\n9007199254740993\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        xishu_matrix *m;
        xishu_banner banner;
        assert_ok(xishu_read_matrix(save_text(texts[i]), ACL_DT_UNDEFINED, &banner, NULL, &m));
        assert_ok(xishu_write_matrix("b.mtx", m, &banner, NULL));
        assert_string_equal(contents("b.mtx"), texts[i]);
        xishu_matrix_free(m);
    }
}

static int cancel(void *context, double done)
{
    return done >= 0;
}

static void a_failed_write_leaves_the_old_file(void **state)
{
    xishu_matrix *m = load(save_text(REAL "2 2 2\n2 1 0.5\n1 2 2\n"), ACL_FLOAT);
    struct stat about;
    remove_files();
    assert_ok(chmod(save_text("old"), 0640));
    assert_fails(
        xishu_write_matrix("a.mtx", m, &(xishu_banner){.symmetry = XISHU_SYMMETRY_SYMMETRIC}, NULL),
        XISHU_ERROR_VALUE, "not symmetric at (2, 1)");
    assert_fails(
        xishu_write_matrix("a.mtx", m, &(xishu_banner){.field = XISHU_FIELD_INTEGER}, NULL),
        XISHU_ERROR_VALUE, "cannot hold 0.5");
    assert_fails(xishu_write_matrix("a.mtx", m, NULL, &(xishu_progress){cancel, NULL}),
                 XISHU_ERROR_CANCELLED, "a.mtx: cancelled");
    assert_fails(xishu_write_matrix("absent/a.mtx", m, NULL, NULL), XISHU_ERROR_IO,
                 "cannot create");
    assert_string_equal(contents("a.mtx"), "old");

    assert_ok(symlink("a.mtx", "link.mtx"));
    assert_ok(xishu_write_matrix("link.mtx", m, NULL, NULL));
    assert_holds("a.mtx", ACL_DOUBLE, (double[]){0, 2, 0.5, 0});
    assert_true(stat("a.mtx", &about) == 0 && (about.st_mode & 0777) == 0640);
    assert_int_equal(remove_files(), 2);
    xishu_matrix_free(m);
}

static void a_link_is_followed_to_a_file_that_is_not_there_yet(void **state)
{
    const xishu_dense d = {(double[]){7}, ACL_DOUBLE, 1, 1, 1, 1};
    remove_files();
    assert_ok(symlink("./second", "first") || symlink("new.mtx", "second") ||
              symlink("loop", "loop"));
    assert_ok(xishu_write_dense("first", &d, NULL, NULL));
    assert_string_equal(contents("new.mtx"), ARRAY "real general\n1 1\n7\n");
    assert_fails(xishu_write_dense("loop", &d, NULL, NULL), XISHU_ERROR_IO, "loop: cannot write");
    assert_fails(xishu_write_dense("", &d, NULL, NULL), XISHU_ERROR_IO, "cannot write");
    assert_int_equal(remove_files(), 4);
}

static void the_name_of_another_format_is_not_written(void **state)
{
    static const char *const names[] = {"a.smtx", "a.smtx.gz", "A.NPZ", "a.mtx.bz2", "a.tar.gz"};
    const xishu_dense d = {(double[]){7}, ACL_DOUBLE, 1, 1, 1, 1};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_fails(xishu_write_dense(save(names[i], "old", 3), &d, NULL, NULL), XISHU_ERROR_VALUE,
                     "is not written; name a .mtx or .mtx.gz file");
        assert_string_equal(contents(names[i]), "old");
    }
    assert_ok(xishu_write_dense("a.smtx.mtx", &d, NULL, NULL));
}

static void what_is_not_text_is_named_as_such(void **state)
{
    char tar[512] = "m/m.mtx";
    xishu_matrix *m;
    assert_fails(xishu_read_matrix(save("m.tar.gz", tar, sizeof tar), ACL_FLOAT, NULL, NULL, &m),
                 XISHU_ERROR_PARSE, "m.tar.gz:1: this is not UTF-8 text; if it is packed");
    assert_fails(xishu_read_matrix(save("a.mtx", "%\0%\0M\0", 6), ACL_FLOAT, NULL, NULL, &m),
                 XISHU_ERROR_PARSE, "convert it with iconv");
    assert_fails(
        xishu_read_matrix(save("a.mtx", "\xFF\xFE\0\xDC%\0", 6), ACL_FLOAT, NULL, NULL, &m),
        XISHU_ERROR_PARSE, "UTF-16 text is damaged");
}

struct trickle {
    char bytes[400], comments[32];
    size_t count, position;
    bool interrupted;
    int error_at_end;
};

/* One byte at a time, with a signal before each. */
static int64_t read_trickle(void *context, void *to, int64_t capacity)
{
    struct trickle *t = context;
    t->interrupted = !t->interrupted;
    errno = t->interrupted ? EINTR : t->error_at_end;
    if (t->interrupted || t->position == t->count)
        return errno ? -1 : 0;
    *(char *)to = t->bytes[t->position++];
    return 1;
}

static int keep_comment(void *context, const char *text, int64_t bytes)
{
    strncat(((struct trickle *)context)->comments, text, (size_t)bytes);
    return 0;
}

static void append_member(struct trickle *t, const char *text)
{
    FILE *member = fopen(save("member.gz", text, strlen(text)), "rb");
    t->count += fread(t->bytes + t->count, 1, sizeof t->bytes - t->count, member);
    assert_ok(fclose(member));
}

static void a_callback_gives_the_bytes_and_takes_the_comments(void **state)
{
    struct trickle t = {0};
    const xishu_source source = {"pipe", read_trickle, keep_comment, &t};
    xishu_matrix *m;
    append_member(&t, REAL "% \xE2\x88\x92 a\r\n#b\n2 2 1\n2 2 2");
    const size_t last_member = t.count;
    append_member(&t, "5\n");
    assert_ok(xishu_read_matrix_from(&source, ACL_DOUBLE, NULL, NULL, &m));
    assert_ok(xishu_write_matrix_to(&(xishu_destination){.name = "b.mtx", .comments = t.comments},
                                    m, NULL, NULL));
    assert_string_equal(contents("b.mtx"), REAL "% \xE2\x88\x92 a\n%b\n2 2 1\n2 2 25\n");
    xishu_matrix_free(m);

    t.position = 0;
    t.error_at_end = ECONNRESET;
    assert_int_equal(xishu_read_matrix_from(&source, ACL_DOUBLE, NULL, NULL, &m), XISHU_ERROR_IO);
    assert_int_equal(errno, ECONNRESET);
    for (size_t i = last_member; i < last_member + 2; i++) {
        t.bytes[i] ^= 1;
        assert_fails(xishu_read_matrix(save("a.mtx", t.bytes, t.count), ACL_DOUBLE, NULL, NULL, &m),
                     XISHU_ERROR_PARSE, "the gzip data is damaged");
        t.bytes[i] ^= 1;
    }
}

#define SEVEN ARRAY "real general\n1 1\n7\n"
enum { OTHER_USER = 4321 };

static xishu_status write_seven(const char *path)
{
    return xishu_write_dense(path, &(xishu_dense){(double[]){7}, ACL_DOUBLE, 1, 1, 1, 1}, NULL,
                             NULL);
}

static void overwriting_changes_only_the_contents(void **state)
{
    struct stat before, after;
    char note[8] = "";
    remove_files();
    save_text(SEVEN "% and more");
    if (geteuid() == 0)
        assert_ok(chown("a.mtx", OTHER_USER, OTHER_USER));
    const bool noted = setxattr("a.mtx", "user.note", "kept", 4, 0) == 0;
    assert_ok(chmod("a.mtx", 02660) || stat("a.mtx", &before) || write_seven("a.mtx") ||
              stat("a.mtx", &after));
    assert_true(after.st_uid == before.st_uid && after.st_gid == before.st_gid &&
                after.st_mode == before.st_mode);
    assert_int_not_equal(after.st_ino, before.st_ino); /* It was renamed. */
    assert_int_equal(getxattr("a.mtx", "user.note", note, sizeof note) == 4, noted);

    assert_ok(link(save_text(SEVEN "% and more"), "twin.mtx") || write_seven("a.mtx"));
    assert_string_equal(contents("twin.mtx"), SEVEN);
    assert_int_equal(remove_files(), 2);
}

/* `steps` may change its user or its mounts. It gives 0, or the number of the step that failed. */
static void run_in_child(int (*steps)(void))
{
    int outcome;
    const pid_t child = fork();
    if (child == 0)
        _exit(steps());
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_true(WIFEXITED(outcome));
    assert_int_equal(WEXITSTATUS(outcome), 0);
}

static int write_as_a_user(void)
{
    if (geteuid() == 0 && (setegid(OTHER_USER) != 0 || seteuid(OTHER_USER) != 0))
        return 1;
    if (write_seven("a.mtx") != XISHU_OK)
        return 2;
    return write_seven("locked.mtx") == XISHU_ERROR_IO && errno == EACCES ? 0 : 3;
}

static void a_writable_file_is_written_whatever_its_folder_and_owner(void **state)
{
    static const mode_t folder_modes[] = {0555, 01777, 0777};
    for (size_t i = 0; i < COUNT_OF(folder_modes); i++) {
        struct stat about;
        remove_files();
        assert_ok(chmod(save_text("old"), 0666) || chmod(save("locked.mtx", "old", 3), 0444) ||
                  chmod(".", folder_modes[i]));
        run_in_child(write_as_a_user);
        assert_ok(chmod(".", 0700) || stat("a.mtx", &about));
        assert_int_equal(about.st_uid, geteuid());
        assert_string_equal(contents("a.mtx"), SEVEN);
        assert_string_equal(contents("locked.mtx"), "old");
        assert_int_equal(remove_files(), 2);
    }
}

static bool may_mount(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("none", "disk", "tmpfs", 0, "size=64k") == 0;
}

static int write_through_a_mount(void)
{
    static double zeros[1 << 17];
    if (!may_mount()) {
        fputs("Not tested: this user may not mount.\n", stderr);
        return 0;
    }
    if (mount(save("disk/a.mtx", "old", 3), "a.mtx", NULL, MS_BIND, NULL) != 0 ||
        write_seven("a.mtx") != XISHU_OK || strcmp(contents("disk/a.mtx"), SEVEN) != 0)
        return 1;
    const xishu_dense large = xishu_row_major(zeros, ACL_DOUBLE, COUNT_OF(zeros), 1);
    struct stat about;
    if (xishu_write_dense("a.mtx", &large, NULL, NULL) != XISHU_ERROR_IO || errno != ENOSPC)
        return 2;
    return stat("a.mtx", &about) == 0 && about.st_size == sizeof SEVEN - 1 &&
                   strcmp(contents("a.mtx"), SEVEN) == 0
               ? 0
               : 3;
}

static void a_bind_mounted_file_is_written_unless_its_disk_is_full(void **state)
{
    remove_files();
    save_text("covered");
    assert_ok(mkdir("disk", 0700));
    run_in_child(write_through_a_mount);
    assert_ok(rmdir("disk"));
    assert_int_equal(remove_files(), 1);
}

/* Gzip members may follow one another, so this packs one mebibyte of `unit` and repeats it. */
static const char *save_bomb(const char *head, const char *unit, int mebibytes, const char *tail)
{
    enum { BYTES = 1 << 20 };
    char *text = buffer(BYTES, 1);
    for (size_t i = 0, length = strlen(unit); i < BYTES; i++)
        text[i] = unit[i % length];
    FILE *member = fopen(save("unit.gz", text, BYTES), "rb");
    const size_t packed = fread(text, 1, BYTES, member);
    FILE *bomb = fopen(save("bomb.gz", head, strlen(head)), "ab");
    while (mebibytes-- > 0)
        assert_int_equal(fwrite(text, 1, packed, bomb), packed);
    assert_ok(fclose(member) | fclose(bomb));
    gzFile end = gzopen("bomb.gz", "ab");
    gzputs(end, tail);
    assert_ok(gzclose(end));
    return "bomb.gz";
}

static void a_file_cannot_unpack_without_end(void **state)
{
    static const struct {
        const char *head, *unit;
        xishu_status status;
        const char *message;
    } cases[] = {
        {REAL "%", "x", XISHU_ERROR_PARSE, ":2: there are over 64 MiB of comments"},
        {REAL "2 2 1\n1 1", " ", XISHU_ERROR_PARSE, ":3: there are over 64 MiB"},
        {REAL "2 2 1\n1 1 ", "1", XISHU_ERROR_PARSE, ":3: a word is longer than 1100"},
        {ARRAY "real general\n9000000 9000000\n", "0\n", XISHU_ERROR_MEMORY,
         ":1048579: out of memory: 81000000000000 entries need 1.3e+06 GB"},
        {"90000000000000, 1, 0\n", "0 ", XISHU_ERROR_MEMORY, ":2: out of memory"},
    };
    xishu_matrix *m;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(xishu_read_matrix(save_bomb(cases[i].head, cases[i].unit, 65, ""), ACL_DOUBLE,
                                       NULL, NULL, &m),
                     cases[i].status, cases[i].message);
    assert_holds(save_bomb(REAL "%", "x", 63, "\n2 2 1\n1 1 5\n"), ACL_DOUBLE,
                 (double[]){5, 0, 0, 0});
    assert_holds(save_bomb(COORDINATE "pattern symmetric\n2 2 786432\n", "2 1\n", 3, ""),
                 ACL_DOUBLE, (double[]){0, 786432, 786432, 0});
}

static bool read_and_write(void *path)
{
    xishu_matrix *m;
    xishu_banner banner;
    const bool done = !xishu_read_matrix(path, ACL_FLOAT, &banner, NULL, &m) &&
                      !xishu_write_matrix("b.mtx", m, &banner, NULL);
    xishu_matrix_free(m);
    return done;
}

static void every_allocation_may_fail(void **state)
{
    fail_each_allocation(read_and_write,
                         (void *)save_text(COORDINATE "real symmetric\n3 3 2\n2 1 1\n1 3 1\n"));
    fail_each_allocation(read_and_write, (void *)save_text(ARRAY "real general\n1 1\n1\n"));
    fail_each_allocation(read_and_write, (void *)save_text("1, 1, 1\n0 1\n0\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_format_field_and_symmetry),
        TEST(files_as_people_save_them_in_any_locale),
        TEST(anything_may_straddle_the_read_buffer),
        TEST(errors_name_the_line_and_the_cause),
        TEST(values_read_back_exactly),
        TEST(a_file_is_rewritten_under_its_own_banner),
        TEST(a_failed_write_leaves_the_old_file),
        TEST(a_link_is_followed_to_a_file_that_is_not_there_yet),
        TEST(the_name_of_another_format_is_not_written),
        TEST(what_is_not_text_is_named_as_such),
        TEST(a_callback_gives_the_bytes_and_takes_the_comments),
        TEST(overwriting_changes_only_the_contents),
        TEST(a_writable_file_is_written_whatever_its_folder_and_owner),
        TEST(a_bind_mounted_file_is_written_unless_its_disk_is_full),
        TEST(a_file_cannot_unpack_without_end),
        TEST(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
