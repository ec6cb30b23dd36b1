/* Tensors that gain and lose rows in place, against a plain array of every row. */
#include "support/block_case.h"

#define VALUE XISHU_ERROR_VALUE

enum { BATCH = 2, HEIGHT = 150, IDS = BATCH * HEIGHT, WIDTH = 5, CAPACITY = IDS };

struct model {
    xishu_block_tensor tensor;
    xishu_dense expected;
    int64_t slot[IDS]; /* As xishu_block_find gives it. */
};

static xishu_dense indices_of(const int64_t *ids, int64_t count)
{
    const xishu_dense indices = new_matrix(ACL_INT64, count, 2);
    for (int64_t q = 0; q < count; q++) {
        const int64_t batch = ids[q] / HEIGHT;
        set_element(&indices, q, 0, (double)batch);
        set_element(&indices, q, 1, (double)(ids[q] % HEIGHT));
    }
    return indices;
}

static void find_all(const xishu_block_tensor *tensor, int64_t *slots)
{
    int64_t ids[IDS];
    for (int64_t id = 0; id < IDS; id++)
        ids[id] = id;
    const xishu_dense indices = indices_of(ids, IDS),
                      out = xishu_row_major(slots, ACL_INT64, IDS, 1);
    assert_ok(xishu_block_find(tensor, &indices, &out));
}

static void reindex(xishu_block_tensor *tensor, int64_t room)
{
    int64_t bytes;
    assert_ok(xishu_block_reindex_bytes(tensor, room, &bytes));
    void *meta = (char *)buffer(bytes + 1, 1) + 1;
    assert_ok(xishu_block_reindex(tensor, room, meta, bytes));
    tensor->meta = meta;
    tensor->meta_bytes = bytes;
    assert_true(room ? described(tensor).room >= room : described(tensor).room == 0);
}

/* Moves the dense rows to memory for CAPACITY. */
static void adopt(struct model *m, xishu_block_tensor tensor)
{
    m->tensor = tensor;
    m->tensor.dense = new_matrix(tensor.dense.type, CAPACITY, WIDTH);
    m->tensor.dense.rows = tensor.dense.rows;
    assert_ok(xishu_dense_copy(&tensor.dense, &m->tensor.dense));
    find_all(&m->tensor, m->slot);
}

static void start(struct model *m, aclDataType type, int kind)
{
    const xishu_block_options options = {.block_size = 8, .density_threshold = kind == 2 ? 0.5 : 0};
    m->expected = kind ? mixed_rows(type, IDS, WIDTH) : new_matrix(type, IDS, WIDTH);
    adopt(m, compressed((xishu_block_shape){3, BATCH, HEIGHT, WIDTH}, &m->expected, &options));
}

static void verify(const struct model *m)
{
    int64_t slots[IDS], ids[IDS], stored = 0;
    assert_ok(xishu_block_check(&m->tensor));
    const xishu_dense whole = decompressed(&m->tensor);
    assert_same_matrix(&whole, &m->expected);
    find_all(&m->tensor, slots);
    assert_memory_equal(slots, m->slot, sizeof slots);
    for (int64_t id = 0; id < IDS; id++)
        if (slots[id] != XISHU_BLOCK_NO_SLOT)
            ids[stored++] = id;
    const xishu_block_info info = described(&m->tensor);
    assert_int_equal(info.dense_rows - info.free_slots + info.scattered_rows, stored);
    const xishu_dense listed = new_matrix(ACL_INT64, stored, 2), wanted = indices_of(ids, stored);
    assert_ok(xishu_block_stored_rows(&m->tensor, &listed));
    assert_same_matrix(&listed, &wanted);
}

enum action { ENSURE_ZEROS, ENSURE, ADD, REPLACE, REMOVE, ACTIONS };

struct change {
    enum action action;
    int64_t count, ids[40];
    xishu_dense indices, rows, slots;
};

static struct change random_change(aclDataType type, enum action action)
{
    struct change c = {.action = action, .count = random_between(0, COUNT_OF(c.ids))};
    const int64_t first = random_between(0, IDS - 1), span = random_between(1, IDS);
    for (int64_t q = 0; q < c.count; q++)
        c.ids[q] = (first + random_between(0, span)) % IDS;
    c.indices = indices_of(c.ids, c.count);
    c.rows = random_matrix(type, c.count, WIDTH);
    c.slots = new_matrix(ACL_INT64, c.count, 1);
    return c;
}

static xishu_status edit(xishu_block_tensor *tensor, int64_t capacity, const struct change *c)
{
    if (c->action == REMOVE)
        return xishu_block_remove(tensor, &c->indices, &c->slots);
    if (c->action == ADD || c->action == REPLACE)
        return xishu_block_insert(tensor, capacity, &c->indices, &c->rows,
                                  c->action == REPLACE ? XISHU_BLOCK_REPLACE : 0, &c->slots);
    return xishu_block_ensure(tensor, capacity, &c->indices, c->action == ENSURE ? &c->rows : NULL,
                              &c->slots);
}

static void follow(struct model *m, const struct change *c)
{
    for (int64_t q = 0; q < c->count; q++) {
        const int64_t id = c->ids[q], before = m->slot[id], told = ((int64_t *)c->slots.data)[q];
        const bool ensures = c->action <= ENSURE;
        if (c->action == REMOVE) {
            assert_int_equal(told, before);
            m->slot[id] = XISHU_BLOCK_NO_SLOT;
        } else if (ensures ? before == XISHU_BLOCK_NO_SLOT : before < 0) {
            assert_in_range(told, 0, m->tensor.dense.rows - 1);
            m->slot[id] = told;
        } else {
            assert_int_equal(told, XISHU_BLOCK_NO_SLOT);
            if (ensures)
                continue;
        }
        for (int64_t j = 0; j < WIDTH; j++) {
            const bool is_zero = c->action == REMOVE || c->action == ENSURE_ZEROS;
            const double kept = c->action == ADD ? element(&m->expected, id, j) : 0;
            set_element(&m->expected, id, j, is_zero ? 0 : kept + element(&c->rows, q, j));
        }
    }
}

static void rebuild(struct model *m, int version)
{
    xishu_block_builder *builder;
    assert_ok(xishu_block_builder_from_tensor(&m->tensor, &builder));
    assert_ok(xishu_block_builder_set_version(builder, version));
    adopt(m, built(builder));
    const xishu_block_info info = described(&m->tensor);
    assert_true(info.version == version && info.free_slots == 0 && info.room == 0);
}

static void any_order_of_edits(void **state)
{
    for (int run = 0; run < 12; run++) {
        struct model m;
        const aclDataType type = block_types[run % 4];
        start(&m, type, run % 3);
        for (int step = 0; step < 120; step++) {
            const int64_t choice = random_between(0, 39);
            const struct change c = random_change(type, choice < 8 ? REMOVE : choice % ACTIONS);
            if (choice == 39) {
                rebuild(&m, (int)random_between(1, 2));
            } else if (choice > 36) {
                reindex(&m.tensor, 0);
            } else {
                const xishu_block_info before = described(&m.tensor);
                if (before.room < c.count)
                    reindex(&m.tensor, c.count + random_between(0, 50));
                assert_ok(edit(&m.tensor, CAPACITY, &c));
                follow(&m, &c);
                assert_true(m.tensor.dense.rows == before.dense_rows ||
                            described(&m.tensor).free_slots == 0);
            }
            verify(&m);
        }
        free_buffers();
    }
}

struct attempt {
    struct model model;
    struct change change;
};

static bool grow(void *context)
{
    struct attempt *a = context;
    xishu_block_tensor *t = &a->model.tensor;
    const xishu_block_tensor before = *t;
    const void *meta = buffer_of(t->meta, t->meta_bytes, 1),
               *dense = buffer_of(t->dense.data, (int64_t)CAPACITY * WIDTH, 4),
               *scattered = buffer_of(t->scattered, t->scattered_values, 4);
    int64_t bytes;
    if (xishu_block_reindex_bytes(t, 0, &bytes) == XISHU_OK &&
        xishu_block_reindex(t, 0, buffer(bytes, 1), bytes) == XISHU_OK &&
        edit(t, CAPACITY, &a->change) == XISHU_OK)
        return true;
    assert_int_equal(t->dense.rows, before.dense.rows);
    assert_memory_equal(t->meta, meta, t->meta_bytes);
    assert_memory_equal(t->dense.data, dense, sizeof(float[CAPACITY][WIDTH]));
    assert_true(!scattered || !memcmp(t->scattered, scattered, (size_t)t->scattered_values * 4));
    return false;
}

static void a_failed_allocation_changes_nothing(void **state)
{
    for (int kind = 0; kind < 3; kind++) {
        struct attempt a;
        start(&a.model, ACL_FLOAT, kind);
        for (enum action action = 0; action < ACTIONS; action++) {
            a.change = random_change(ACL_FLOAT, action);
            reindex(&a.model.tensor, a.change.count);
            fail_each_allocation(grow, &a);
            follow(&a.model, &a.change);
            verify(&a.model);
        }
    }
}

static void an_edit_without_room_is_refused(void **state)
{
    struct model m;
    start(&m, ACL_FLOAT, 0);
    struct change c = {ENSURE, .count = 3, .ids = {4, 9, 4}};
    c.indices = indices_of(c.ids, 3);
    c.rows = random_matrix(ACL_FLOAT, 3, WIDTH);
    c.slots = new_matrix(ACL_INT64, 3, 1);
    assert_fails(edit(&m.tensor, CAPACITY, &c), VALUE, "room for 0 edits, and 2 are needed");
    reindex(&m.tensor, 2);
    assert_fails(edit(&m.tensor, 1, &c), VALUE, "capacity is 1, and 2 rows");
    assert_fails(edit(&m.tensor, -1, &c), VALUE, "capacity is -1");
    assert_fails(xishu_block_insert(&m.tensor, 2, &c.indices, NULL, 0, NULL), VALUE, "rows");
    assert_fails(xishu_block_find(&m.tensor, &c.indices, &c.rows), XISHU_ERROR_TYPE, "slots");
    assert_fails(xishu_block_reindex(&m.tensor, 2, buffer(8, 1), 8), VALUE, "meta_bytes is 8");
    assert_fails(xishu_block_reindex(&m.tensor, -2, buffer(8, 1), 8), VALUE, "room is -2");
    const xishu_dense inside = xishu_row_major(m.tensor.dense.data, ACL_FLOAT, 3, WIDTH);
    assert_fails(xishu_block_ensure(&m.tensor, 2, &c.indices, &inside, NULL), VALUE, "overlap");
    set_element(&c.indices, 2, 1, HEIGHT);
    assert_fails(edit(&m.tensor, CAPACITY, &c), XISHU_ERROR_INDEX, "indices[2]");
    verify(&m);
}

static xishu_block_tensor spaced(int64_t count, int64_t gap, xishu_dense *ids, xishu_dense *rows)
{
    xishu_block_builder *builder;
    *ids = new_matrix(ACL_INT64, count, 1);
    *rows = random_matrix(ACL_FLOAT, count, 1);
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)ids->data)[i] = INT64_MAX - 1 - i * gap;
    assert_ok(xishu_block_builder_create(&(xishu_block_shape){2, 1, INT64_MAX, 1}, ACL_FLOAT, NULL,
                                         &builder));
    assert_ok(xishu_block_builder_add(builder, ids, rows, 0));
    return built(builder);
}

static void far_ids_are_hashed_and_near_ones_keep_their_bitmap(void **state)
{
    enum { COUNT = 20000 };
    const int64_t gaps[] = {1, 64, (int64_t)1 << 32, 461168601842738};
    const xishu_dense out = new_matrix(ACL_FLOAT, COUNT, 1);
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        xishu_dense ids, rows;
        xishu_block_tensor t = spaced(COUNT, gaps[i], &ids, &rows);
        assert_int_equal(described(&t).version, i ? 2 : 1);
        for (int64_t room = 0; room <= 10; room += 10) {
            reindex(&t, room);
            assert_true(t.meta_bytes < (i ? 16 * COUNT : COUNT) + 512);
            FOR_EACH_ISA(isa) {
                assert_ok(xishu_block_retrieve(&t, &ids, &out));
                assert_same_matrix(&out, &rows);
            }
        }
    }
}

/* Pages with no gaps between them are found without a search, and one run without them. */
static void runs_of_ids_are_found_to_their_ends(void **state)
{
    for (int trial = 0; trial < 40; trial++) {
        const int64_t first = random_between(0, 130), end = random_between(first + 1, IDS - 1),
                      hole = trial % 2 ? random_between(first, end - 1) : -1;
        const xishu_dense whole = new_matrix(ACL_FLOAT, IDS, WIDTH), extra = indices_of(&end, 1);
        struct model m;
        for (int64_t id = first; id < end; id++)
            set_element(&whole, id, 0, id != hole);
        adopt(&m, compressed((xishu_block_shape){3, BATCH, HEIGHT, WIDTH}, &whole, NULL));
        if (trial % 4 > 1) { /* A free slot, which must not pass for the hole. */
            reindex(&m.tensor, 2);
            assert_ok(xishu_block_ensure(&m.tensor, CAPACITY, &extra, NULL, NULL));
            assert_ok(xishu_block_remove(&m.tensor, &extra, NULL));
        }
        FOR_EACH_ISA(isa) {
            find_all(&m.tensor, m.slot);
            for (int64_t id = 0, next = 0; id < IDS; id++)
                assert_int_equal(m.slot[id],
                                 element(&whole, id, 0) != 0 ? next++ : XISHU_BLOCK_NO_SLOT);
        }
    }
}

/* Each half word of an edited index takes each kind of damage. Guard pages catch stray accesses. */
static void damage_gives_an_error_or_other_rows(void **state)
{
    struct model m;
    struct change changes[ACTIONS];
    int64_t noticed = 0, tried = 0, bytes;
    start(&m, ACL_FLOAT, 2);
    reindex(&m.tensor, 120);
    for (enum action action = ADD; action < ACTIONS; action++) {
        const struct change c = random_change(ACL_FLOAT, action);
        assert_ok(edit(&m.tensor, CAPACITY, &c));
    }
    reindex(&m.tensor, 40);
    for (enum action action = 0; action < ACTIONS; action++)
        changes[action] = random_change(ACL_FLOAT, action);
    uint32_t *words = buffer(m.tensor.meta_bytes, 1);
    for (int64_t i = 0; i < m.tensor.meta_bytes; i++, tried++) {
        xishu_block_tensor t = m.tensor;
        const struct change *c = &changes[random_between(0, ACTIONS - 1)];
        t.meta = memcpy(words, m.tensor.meta, (size_t)t.meta_bytes);
        const uint32_t good = words[i / 4], bad[] = {good + 1, good - 1, UINT32_MAX, 1U << 31};
        words[i / 4] = bad[i % 4];
        const bool intact = xishu_block_check(&t) == XISHU_OK;
        assert_int_equal(xishu_block_reindex_bytes(&t, 9, &bytes) == XISHU_OK, intact);
        xishu_block_retrieve(&t, &c->indices, &c->rows);
        assert_false(edit(&t, CAPACITY, c) == XISHU_ERROR_PARSE && intact);
        noticed += !intact;
    }
    assert_true(2 * noticed > tried);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_order_of_edits),
        TEST(a_failed_allocation_changes_nothing),
        TEST(an_edit_without_room_is_refused),
        TEST(far_ids_are_hashed_and_near_ones_keep_their_bitmap),
        TEST(runs_of_ids_are_found_to_their_ends),
        TEST(damage_gives_an_error_or_other_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
