/* A treap: a search tree by `lo`, kept shallow by also being a heap of scrambled addresses. */
#include "core/strict/intervals.h"

/* NOLINTBEGIN(misc-no-recursion): the depth is logarithmic */

static uint64_t priority(const struct xs_interval *node)
{
    const uint64_t mixed = (uintptr_t)node * 0x9E3779B97F4A7C15;
    return (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15;
}

static bool precedes(const struct xs_interval *a, const struct xs_interval *b)
{
    return a->lo != b->lo ? a->lo < b->lo : (uintptr_t)a < (uintptr_t)b;
}

static struct xs_interval *refreshed(struct xs_interval *node)
{
    node->highest = node->hi;
    if (node->left && node->left->highest > node->highest)
        node->highest = node->left->highest;
    if (node->right && node->right->highest > node->highest)
        node->highest = node->right->highest;
    return node;
}

/* All of `a` precedes all of `b`. */
static struct xs_interval *joined(struct xs_interval *a, struct xs_interval *b)
{
    if (!a || !b)
        return a ? a : b;
    if (priority(a) > priority(b)) {
        a->right = joined(a->right, b);
        return refreshed(a);
    }
    b->left = joined(a, b->left);
    return refreshed(b);
}

struct halves {
    struct xs_interval *before, *after;
};

/* `key` itself goes to neither half. */
static struct halves split(struct xs_interval *tree, const struct xs_interval *key)
{
    if (!tree || tree == key)
        return tree ? (struct halves){tree->left, tree->right} : (struct halves){NULL, NULL};
    if (precedes(tree, key)) {
        const struct halves below = split(tree->right, key);
        tree->right = below.before;
        return (struct halves){refreshed(tree), below.after};
    }
    const struct halves below = split(tree->left, key);
    tree->left = below.after;
    return (struct halves){below.before, refreshed(tree)};
}

void xs_add_interval(struct xs_interval **root, struct xs_interval *node)
{
    const struct halves others = split(*root, node);
    node->left = node->right = NULL;
    *root = joined(joined(others.before, refreshed(node)), others.after);
}

void xs_remove_interval(struct xs_interval **root, const struct xs_interval *node)
{
    const struct halves others = split(*root, node);
    *root = joined(others.before, others.after);
}

void *xs_find_interval(struct xs_interval *root, uintptr_t lo, uintptr_t hi,
                       xs_interval_test *wanted, const void *context)
{
    if (!root || root->highest <= lo)
        return NULL;
    void *found = xs_find_interval(root->left, lo, hi, wanted, context);
    if (found || root->lo >= hi)
        return found;
    if (root->hi > lo && (!wanted || wanted(root, context)))
        return root;
    return xs_find_interval(root->right, lo, hi, wanted, context);
}

/* NOLINTEND(misc-no-recursion) */
