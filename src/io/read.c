#include "io/read.h"

#include <string.h>

#include "io/reader.h"

xishu_status xs_read_line(struct xs_reader *r)
{
    if (LIKELY(xs_input_step_to_number(r->in)))
        return xs_read_word(r);
    XS_TRY(xs_input_skip_comment(r->in));
    XS_TRY(xs_read_word(r));
    if (r->word.length > 0)
        return xs_bad_word(r->word, "the next word", "but the line should have ended");
    do {
        XS_TRY(xs_input_next_line(r->in));
        XS_TRY(xs_input_skip_comment(r->in));
        XS_TRY(xs_read_word(r));
    } while (r->word.length == 0 && !xs_input_ended(r->in));
    return XISHU_OK;
}

void xs_start_entries(struct xs_reader *r, int64_t rows, int64_t cols, int64_t count)
{
    aclDataType type = r->type;
    if (type == ACL_DT_UNDEFINED && r->banner.field == XISHU_FIELD_INTEGER)
        type = ACL_INT64;
    else if (type == ACL_DT_UNDEFINED)
        type = r->banner.field == XISHU_FIELD_COMPLEX ? ACL_COMPLEX128 : ACL_DOUBLE;
    const bool mirrored = r->banner.symmetry != XISHU_SYMMETRY_GENERAL;
    r->entries = xs_entries_start(rows, cols, mirrored ? 2 * count : count, type);
}

static bool is_text(struct xs_word word)
{
    for (int64_t i = 0; i < word.length; i++)
        if ((unsigned char)word.text[i] < ' ' || (unsigned char)word.text[i] >= 0xF5)
            return false;
    return true;
}

static bool has_separator(struct xs_word word)
{
    return memchr(word.text, ',', (size_t)word.length) ||
           memchr(word.text, ';', (size_t)word.length);
}

static xishu_status not_a_matrix_file(void)
{
    return XS_FAIL(
        XISHU_ERROR_PARSE,
        "this seems to be a CSV table, not Matrix Market or .smtx; read its columns, and give them "
        "to from_coo. In Python: i, j, v = np.loadtxt(path, delimiter=\",\", unpack=True); "
        "xishu.Matrix.from_coo(i.astype(int), j.astype(int), v, shape)");
}

static xishu_status read_either(struct xs_reader *r, const char *path)
{
    XS_TRY(xs_read_word(r));
    while (r->word.length == 0) {
        if (xs_input_ended(r->in))
            return XS_FAIL(XISHU_ERROR_PARSE, "the file is empty");
        XS_TRY(xs_input_next_line(r->in));
        XS_TRY(xs_read_word(r));
    }
    if (!is_text(r->word))
        return XS_FAIL(
            XISHU_ERROR_PARSE,
            "this is not UTF-8 text; if it is packed, unpack it, and if it is UTF-16 with "
            "no byte-order mark, convert it with iconv");
    /* Without commas or the name, three numbers are more likely a size line with no banner. */
    const char *last_part = strrchr(path, '/');
    const bool numeric = *r->word.text >= '0' && *r->word.text <= '9';
    const char *name = last_part ? last_part : path;
    const bool named_smtx = strcasestr(name, ".smtx"), banner = *r->word.text == '%';
    if (numeric && (memchr(r->word.text, ',', (size_t)r->word.length) || named_smtx)) {
        const xishu_status status = xs_read_smtx(r);
        /* A .smtx has three numbers on its first line, and commas on no other. */
        const bool is_csv =
            has_separator(r->word) || (r->word.length == 0 && xs_input_line_number(r->in) == 1);
        return status == XISHU_ERROR_PARSE && !named_smtx && is_csv ? not_a_matrix_file() : status;
    }
    if (!banner && (has_separator(r->word) || strcasestr(name, ".csv") || strcasestr(name, ".tsv")))
        return not_a_matrix_file();
    return xs_read_matrix_market(r);
}

xishu_status xs_read_matrix(const xishu_source *source, aclDataType type,
                            const xishu_progress *progress, xishu_banner *banner,
                            struct xs_sparse *out)
{
    const char *path = source->name;
    struct xs_reader r = {.type = type};
    xishu_status status = xs_input_open(source, progress, &r.in);
    if (status == XISHU_OK)
        status = read_either(&r, path);

    if (status == XISHU_OK) {
        *banner = r.banner;
        *out = r.entries.coo;
    } else {
        xs_entries_free(&r.entries);
        if (r.in)
            xs_prefix_message("%s:%" PRId64, path, xs_input_line_number(r.in));
        else
            xs_prefix_message("%s", path);
    }
    xs_input_close(r.in);
    return status;
}
