/* Finds the matrix in a file that may be an archive, by the rules of python/xishu/_archives.py. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "stream.h"

enum { NAMES_SHOWN = 4, MESSAGE_BYTES = 1024 };

/* SuiteSparse ships NAME/NAME.mtx, the principal, with companions such as NAME/NAME_b.mtx. */
enum role { IGNORED, OTHER, COMPANION, MATRIX, PRINCIPAL, ROLE_COUNT };

struct reading {
    const char *path;
    aclDataType type;
    int descriptor;
    int64_t file_bytes;
    struct stream *text;
    FILE *comments;
    struct matrix_file result;
};

static int64_t read_text(void *context, void *to, int64_t capacity)
{
    const struct reading *r = context;
    const double position = r->file_bytes > 0 ? (double)lseek(r->descriptor, 0, SEEK_CUR) : 0;
    show_progress(position > 0 ? position / (double)r->file_bytes : 0);
    return (int64_t)read_stream(r->text, to, (size_t)capacity);
}

static int keep_comment(void *context, const char *text, int64_t bytes)
{
    const struct reading *r = context;
    for (int64_t i = 0; i < bytes; i++)
        if (text[i] && putc(text[i], r->comments) == EOF)
            fail(EXIT_FAILURE, "out of memory");
    return 0;
}

/* Replaces any earlier result, and closes `text`. */
static xishu_status parse(struct reading *r, const char *name, struct stream *text)
{
    size_t comment_bytes;
    xishu_matrix_free(r->result.matrix);
    free(r->result.comments);
    r->text = text;
    r->comments = open_memstream(&r->result.comments, &comment_bytes);
    if (!r->comments)
        fail(EXIT_FAILURE, "out of memory");
    const xishu_status status =
        xishu_read_matrix_from(&(xishu_source){name, read_text, keep_comment, r}, r->type,
                               &r->result.banner, NULL, &r->result.matrix);
    fclose(r->comments);
    close_stream(text);
    return status;
}

/* Shortens *length by the first of the endings that the name has. */
static bool drop_ending(const char *name, size_t *length, const char *const *endings)
{
    for (; *endings; endings++) {
        const size_t size = strlen(*endings);
        if (*length >= size && strncasecmp(name + *length - size, *endings, size) == 0) {
            *length -= size;
            return true;
        }
    }
    return false;
}

/* Where the part of `path` that ends at `end` begins. */
static const char *last_part(const char *path, const char *end)
{
    while (end > path && end[-1] != '/')
        end--;
    return end;
}

static enum role role_of(const char *member, const char *archive)
{
    static const char *const packings[] = {".gz", ".bz2", ".xz", ".zst", NULL},
                             *const matrices[] = {".mtx", ".smtx", ".mm", NULL};
    member += strncmp(member, "./", 2) == 0 ? 2 : 0;
    const char *name = last_part(member, strchr(member, '\0'));
    if (strncmp(name, "._", 2) == 0 || strstr(member, "__MACOSX/"))
        return IGNORED;
    size_t length = strlen(name);
    drop_ending(name, &length, packings);
    if (!drop_ending(name, &length, matrices))
        return OTHER;

    const bool in_folder = name > member;
    const char *title =
        in_folder ? last_part(member, name - 1) : last_part(archive, strchr(archive, '\0'));
    const size_t title_length = strcspn(title, in_folder ? "/" : ".");
    if (length < title_length || strncmp(name, title, title_length) != 0)
        return MATRIX;
    return length == title_length ? PRINCIPAL : name[title_length] == '_' ? COMPANION : MATRIX;
}

/* A right-hand side, a solution or coordinates: alone, a sign that the matrix has been lost. */
static bool is_attachment(const char *member)
{
    static const char *const endings[] = {"_b.mtx", "_x.mtx", "_coord.mtx", NULL};
    size_t length = strlen(member);
    return drop_ending(member, &length, endings);
}

/* A member's name may hold anything, and a message is one line. */
static void make_printable(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            *text = '?';
}

/* In one pass, as a pipe allows no more: parses each member that outranks those before it. */
static void choose_member(struct reading *r, struct stream *archive)
{
    char names[MESSAGE_BYTES] = "", complaint[MESSAGE_BYTES] = "", name[PATH_MAX];
    int64_t counts[ROLE_COUNT] = {0}, matrices = 0;
    enum role best = IGNORED;
    xishu_status status = XISHU_OK;
    for (const char *member; (member = next_member(archive));) {
        const enum role role = role_of(member, r->path);
        counts[role]++;
        if (role > OTHER && ++matrices <= NAMES_SHOWN + 1)
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                     matrices > 1 ? ", " : "", matrices > NAMES_SHOWN ? "..." : member);
        if (role <= best)
            continue;
        best = role;
        snprintf(name, sizeof name, "%s(%s)", r->path, member);
        make_printable(name);
        status = parse(r, name, decompressed(stream_of_member(archive, name)));
        if (role >= MATRIX)
            check(status);
        snprintf(complaint, sizeof complaint, "%s", xishu_last_error());
    }
    close_stream(archive);

    make_printable(names);
    if (matrices == 0 && (counts[OTHER] != 1 || status == XISHU_ERROR_PARSE))
        fail(EXIT_FAILURE, "%s: the archive holds no .mtx or .smtx file", r->path);
    if (matrices > 1 && (counts[PRINCIPAL] != 1 || counts[MATRIX] > 0))
        fail(EXIT_FAILURE,
             "%s: the archive holds %" PRId64 " matrices (%s); unpack the one you want", r->path,
             matrices, names);
    if (best == COMPANION && is_attachment(names))
        fail(EXIT_FAILURE, "%s: the archive holds %s, but not the matrix that it goes with",
             r->path, names);
    if (status != XISHU_OK)
        fail(EXIT_FAILURE, "%s", complaint);
}

struct matrix_file read_file(const char *name, aclDataType type)
{
    const bool standard = strcmp(name, "-") == 0;
    struct reading r = {.path = standard ? "/dev/stdin" : name, .type = type};
    struct stat file;
    r.descriptor = standard ? dup(STDIN_FILENO) : open(name, O_RDONLY);
    if (r.descriptor < 0 || fstat(r.descriptor, &file) != 0)
        fail(EXIT_FAILURE, "%s: cannot open: %s", r.path, strerror(errno));
    r.file_bytes = file.st_size;

    /* libarchive gives no name for a member that the locale cannot spell. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    start_progress("reading", r.path);
    struct stream *contents = unarchived(decompressed(stream_of_file(r.descriptor, r.path)));
    if (is_archive(contents))
        choose_member(&r, contents);
    else
        check(parse(&r, r.path, contents));
    end_progress();
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    close(r.descriptor);
    return r.result;
}

xishu_matrix *read_matrix(const char *name, aclDataType type, xishu_banner *banner)
{
    const struct matrix_file file = read_file(name, type);
    free(file.comments);
    if (banner)
        *banner = file.banner;
    return file.matrix;
}
