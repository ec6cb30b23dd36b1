#include "harness.h"

#include "runtime/cpu.h"

enum { MOST_OBSERVED = 1 << 18, MOST_TABLE_WORDS = 32 };

static struct {
    char name[200]; /* Empty between trials. */
    bool comparing;
    double tolerance;
    int64_t observed, expected;
    int64_t portable_count;
    double portable[MOST_OBSERVED];
} current;

static void observe_real(double x)
{
    assert_true(current.observed < MOST_OBSERVED);
    double *portable = &current.portable[current.observed++];
    if (!current.comparing)
        *portable = x;
    else if (x != *portable && !(isnan(x) && isnan(*portable)) &&
             !(fabs(x - *portable) < current.tolerance * (1 + fabs(*portable))))
        fail_msg("result %" PRId64 " is %.17g; the portable kernel's is %.17g",
                 current.observed - 1, x, *portable);
}

void observe(const void *array, aclDataType type, int64_t count)
{
    const aclDataType part = part_of(type);
    for (int64_t i = 0; i < (part == type ? count : 2 * count); i++)
        observe_real(get(array, part, i));
}

void observe_count(int64_t count)
{
    observe_real((double)count);
}

void allow_rounding(aclDataType type)
{
    current.tolerance = type == ACL_BF16             ? 0x1p-7
                        : type == ACL_FLOAT16        ? 0x1p-10
                        : part_of(type) == ACL_FLOAT ? 0x1p-17
                                                     : 0x1p-46;
}

void expect(double complex found, double complex wanted)
{
    if (found != wanted)
        fail_msg("result %" PRId64 " is %g%+gi, not %g%+gi", current.expected, creal(found),
                 cimag(found), creal(wanted), cimag(wanted));
    current.expected++;
}

void report_unfinished_trial(void)
{
    if (current.name[0])
        print_error("In %s\n", current.name);
    current.name[0] = 0;
}

/* ---- Tables, as words: a table is its constants, and then nothing but kernels ---- */

static uintptr_t word_at(const void *start, size_t offset)
{
    uintptr_t word;
    memcpy(&word, (const char *)start + offset, sizeof word);
    return word;
}

static size_t types_in(const struct family *f)
{
    return f->table_count / (size_t)(f->kinds ? f->kinds : XS_ISA_COUNT);
}

static const void *table_at(const struct family *f, int row, size_t type)
{
    return (const void *)word_at(f->tables, ((size_t)row * types_in(f) + type) * sizeof(void *));
}

static const struct kernel_case *case_at(const struct family *f, size_t offset)
{
    for (size_t i = 0; i < f->case_count; i++)
        if (f->cases[i].offset == offset)
            return &f->cases[i];
    fail_msg("%s has no case for the entry at byte %zu of its table", f->name, offset);
    return NULL;
}

/* ---- Trials ---- */

static void run_trial(const struct family *f, const struct kernel_case *c, struct trial t, int seed)
{
    uintptr_t alone[MOST_TABLE_WORDS] = {0};
    assert_true(f->table_bytes <= sizeof alone);
    memcpy(alone, t.table, f->constant_bytes);
    alone[c->offset / sizeof *alone] = word_at(t.table, c->offset);
    t.table = buffer_of(alone, 1, (int64_t)f->table_bytes);

    snprintf(current.name, sizeof current.name, "%s.%s: %s, %s, kind %d, n %" PRId64 ", seed %d",
             f->name, c->name, xs_isa_name(t.isa), type_name(t.type), t.kind, t.n, seed);
    current.comparing = t.isa != XS_ISA_PORTABLE;
    current.tolerance = 0;
    current.observed = current.expected = 0;
    seed_random((uint64_t)seed * 0x9E3779B97F4A7C15U);
    guard_starts(seed % 2);
    c->run(&t);
    free_buffers();

    if (current.comparing)
        assert_int_equal(current.observed, current.portable_count);
    else
        current.portable_count = current.observed;
    current.name[0] = 0;
}

static bool runs(const struct family *f, enum xs_isa isa)
{
    return xs_cpu()->runs[isa] && (!f->variant_of || f->variant_runs());
}

/* Every n through the widest vectors' first tiles; then whole vectors, and a few others. */
static bool is_tried(int64_t n)
{
    return n <= 66 || n % 16 == 0 || n % 19 == 0;
}

static void sweep(const struct family *f, const struct kernel_case *c, struct trial portable)
{
    int64_t checked = 0;
    for (int64_t n = f->least; n <= f->most; n++)
        for (int seed = 2 * (int)n; is_tried(n) && seed < 2 * n + 2; seed++) {
            portable.n = n;
            run_trial(f, c, portable, seed);
            checked += current.expected + (f->portable_only ? 0 : current.observed);
            for (enum xs_isa isa = 1; !f->kinds && isa < XS_ISA_COUNT; isa++) {
                struct trial t = portable;
                t.table = table_at(f, (int)isa, (size_t)t.type);
                t.isa = isa;
                t.variant = f->variant_of != NULL;
                if (t.table && runs(f, isa))
                    run_trial(f, c, t, seed);
            }
        }
    if (checked == 0)
        fail_msg("the case for %s.%s checks nothing", f->name, c->name);
}

/* Whether there is a table to run. Each has just the portable one's entries. */
static bool has_like_tables(const struct family *f, const void *portable, size_t type,
                            size_t offset)
{
    bool any = false;
    for (enum xs_isa isa = 0; isa < XS_ISA_COUNT; isa++) {
        const void *table = table_at(f, (int)isa, type);
        if (table && (!portable || !word_at(table, offset) != !word_at(portable, offset)))
            fail_msg("%s.%s differs from portable in having or lacking a kernel for %s, %s",
                     f->name, case_at(f, offset)->name, xs_isa_name(isa),
                     type_name((aclDataType)type));
        any |= table && runs(f, isa);
    }
    return any;
}

static void report_skipped_isas(const struct family *f)
{
    for (enum xs_isa isa = 1; !f->portable_only && isa < XS_ISA_COUNT; isa++)
        if (!runs(f, isa) && (!f->variant_of || isa == XS_ISA_AVX512))
            print_message("Skipped %s on %s: this build or processor cannot run it.\n", f->name,
                          xs_isa_name(isa));
}

void check_family(const struct family *f)
{
    report_skipped_isas(f);
    for (size_t offset = f->constant_bytes; offset < f->table_bytes; offset += sizeof(void *)) {
        const struct kernel_case *c = case_at(f, offset);
        for (int kind = 0; kind < greater(f->kinds, 1); kind++)
            for (size_t type = 0; type < types_in(f); type++) {
                const void *portable = table_at(f->variant_of ? f->variant_of : f, kind, type);
                if ((f->kinds || has_like_tables(f, portable, type, offset)) && portable &&
                    word_at(portable, offset))
                    sweep(f, c,
                          (struct trial){.table = portable,
                                         .kind = kind,
                                         .type = (aclDataType)type,
                                         .sum = sum_type((aclDataType)type)});
            }
    }
}
